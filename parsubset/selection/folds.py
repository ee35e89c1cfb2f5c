"""Who is held out when."""

import inspect
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.data.design import Design
from parsubset.data.table import Table, as_spelled, unknown
from parsubset.errors import InputError
from parsubset.options.selection import Folding
from parsubset.options.subsets import Rows


class Fold(NamedTuple):
    """The positions of the rows to fit, and of those held out."""

    train: Ints
    test: Ints


def reserved_columns(options: Folding) -> list[str]:
    """Those that only arrange the folds."""
    return [name for name in (options.fold_groups, options.fold_time) if isinstance(name, str)]


def takes_groups(folds: Any) -> bool:
    """Whether this is a splitter that needs a group for each row."""
    if not hasattr(folds, "get_metadata_routing"):
        return False
    return bool(folds.get_metadata_routing().consumes("split", ["groups"]))


def make_folds(design: Design, folds: Any, options: Folding) -> list[Fold]:
    """From their number, a label for each row given, a splitter, or splits of the rows given."""
    groups, time = (_per_row(options, name) for name in ("fold_groups", "fold_time"))
    is_splitter, is_number = (
        hasattr(folds, "split") and not isinstance(folds, str | pd.Series),
        np.ndim(folds) == 0 if isinstance(folds, int | np.integer) else False,
    )
    if (time is not None and (groups is not None or not is_number)) or (
        groups is not None and not (is_number or is_splitter)
    ):
        raise InputError(
            "fold_groups or fold_time goes with a number of folds; a splitter takes fold_groups"
        )
    codes = None if groups is None else design.codes_of("fold_groups", groups)
    if is_splitter:
        strata = design.y if design.events is None else design.events
        extra = (
            {"groups": codes}
            if "groups" in inspect.signature(folds.split).parameters and codes is not None
            else {}
        )
        try:
            return _checked(
                [Fold(*pair) for pair in folds.split(np.zeros((design.n, 1)), strata, **extra)]
            )
        except ValueError as error:
            raise InputError(f"the splitter cannot split these rows: {error}") from error
    if is_number:
        if time is not None:
            return _by_time(design.codes_of("fold_time", _as_times(time)), folds)
        return (
            at_random(design, folds, options.seed)
            if codes is None
            else _by_group(codes, folds, options.seed)
        )
    if isinstance(folds, str):
        folds = _column(options, "folds", folds)
    folds = folds if hasattr(folds, "__len__") else list(folds)
    if len(folds) and isinstance(folds, list | tuple) and pd.api.types.is_list_like(folds[0]):
        return _checked([Fold(*(_kept(design, rows) for rows in pair)) for pair in folds])
    if not (codes := design.codes_of("folds", folds)).any():
        raise InputError("folds has only one label, so no rows would be left to fit")
    return split(codes)


def at_random(design: Design, count: int, seed: Any) -> list[Fold]:
    """Folds of equal sizes, with any classes or events spread evenly."""
    if count > design.n:
        raise InputError(f"folds is {count}, but there are only {design.n} rows to share out")
    order = np.random.default_rng(seed).permutation(design.n)
    if design.events is not None:
        order = order[np.argsort(design.events[order], kind="stable")]
    return split(np.argsort(order) % count)


def split(labels: Ints) -> list[Fold]:
    """The folds of rows labelled 0, 1, 2, ..."""
    held = (labels == label for label in range(labels.max() + 1))
    return [Fold(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def _by_group(codes: Ints, count: int, seed: int) -> list[Fold]:
    """Each group, the largest first, joins the fold that is smallest so far."""
    sizes = np.bincount(codes)
    if len(sizes) < count:
        raise InputError(f"folds is {count}, but fold_groups has only {len(sizes)} groups")
    order, totals, labels = (
        np.random.default_rng(seed).permutation(len(sizes)),
        np.zeros(count),
        np.zeros(len(sizes), int),
    )
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        labels[group] = totals.argmin()
        totals[labels[group]] += sizes[group]
    return split(labels[codes])


def _by_time(codes: Ints, count: int) -> list[Fold]:
    """The times are cut into one more block than folds, and each is predicted from all before."""
    if codes.max() < count:
        raise InputError(
            f"folds is {count}, but fold_time has only {codes.max() + 1} distinct times"
        )
    block = codes * (count + 1) // (codes.max() + 1)
    return [
        Fold(np.flatnonzero(block < last), np.flatnonzero(block == last))
        for last in range(1, count + 1)
    ]


def _as_times(values: Any) -> pd.Series:
    times = pd.Series(values)
    if pd.api.types.infer_dtype(times) != "string":
        return times
    try:
        return pd.to_datetime(times, format="ISO8601", utc=True)
    except ValueError as error:
        raise InputError(
            f"fold_time must hold numbers, or dates written as 2024-01-31: {str(error).splitlines()[0]}"
        ) from None


def _per_row(options: Any, name: str) -> Any:
    value = getattr(options, name)
    return _column(options, name, value) if isinstance(value, str) else value


def _column(options: Rows | Any, option: str, name: str) -> pd.Series:
    table = Table(options.X if options.data is None else options.data)
    if (name := as_spelled(name, table.position)) not in table.position:
        raise unknown(option, name, table.position)
    return table.cells(name)


def _kept(design: Design, rows: Any) -> Ints:
    """Positions among the rows given, as positions among those that were kept."""
    try:
        chosen = np.arange(design.given)[np.asarray(rows)]
    except IndexError as error:
        raise InputError(
            f"a split must hold positions of the {design.given:,} rows: {error}"
        ) from None
    return np.searchsorted(design.kept, chosen[np.isin(chosen, design.kept)])


def _checked(folds: list[Fold]) -> list[Fold]:
    for number, (train, test) in enumerate(folds, 1):
        if not len(train) or not len(test) or np.isin(test, train).any():
            raise InputError(f"split {number} needs rows to fit, and other rows to hold out")
    if not folds:
        raise InputError("folds has no splits")
    return folds
