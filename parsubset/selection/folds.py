"""Who is held out when."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from parsubset.arrays import Ints
from parsubset.data.table import is_lazy
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.options.selection import Compare, CrossValidate

Folded = TypeVar("Folded", Compare, CrossValidate)


class Fold(NamedTuple):
    """The positions of the rows to fit, and of those held out."""

    train: Ints
    test: Ints


class Arrangement(NamedTuple):
    """How rows are shared out among a number of folds: by group, by time, or at random."""

    seed: int = 0
    groups: Ints | None = None  # a code for each row of the design
    times: Ints | None = None  # likewise, in order of time

    @classmethod
    def of(cls, design: Design, options: Folded) -> "Arrangement":
        groups = design.reserved.get("fold_groups", options.fold_groups)
        times = design.reserved.get("fold_time", options.fold_time)
        if groups is not None and times is not None:
            raise InputError("give fold_groups or fold_time, not both")
        if groups is not None:
            groups = design.codes_of("fold_groups", groups)
        if times is not None:
            times = design.codes_of("fold_time", _as_times(times))
        return cls(options.seed, groups, times)

    def take(self, rows: Ints) -> "Arrangement":
        """The same for some of the rows."""

        def recoded(codes: Ints | None) -> Ints | None:
            return None if codes is None else np.unique(codes[rows], return_inverse=True)[1]

        return Arrangement(self.seed, recoded(self.groups), recoded(self.times))

    def most_folds(self, design: Design) -> int:
        if self.times is not None:
            return int(self.times.max())
        return design.sample.cluster_count if self.groups is None else int(self.groups.max()) + 1

    def folds(self, design: Design, count: int) -> list[Fold]:
        if self.groups is None and self.times is None:
            return at_random(design, count, self.seed)
        if count > (most := self.most_folds(design)):
            name = "fold_time" if self.groups is None else "fold_groups"
            raise InputError(f"folds is {count}, but {name} has values for at most {most}")
        if self.groups is not None:
            return _by_group(self.groups, count, self.seed)
        return _by_time(np.asarray(self.times), count)


def with_splitter_groups(options: Folded) -> Folded:
    """As in scikit-learn, `groups` are those of the rows if the splitter needs such."""
    routing = getattr(options.folds, "get_metadata_routing", None)
    if options.fold_groups is None and routing and routing().consumes("split", ["groups"]):
        return replace(options, fold_groups=options.groups, groups=None)
    return options


def reserved_columns(options: Folded) -> dict[str, str]:
    """The options that name a column, which then only arranges the folds."""
    given = {name: getattr(options, name) for name in ("folds", "fold_groups", "fold_time")}
    for name, value in given.items():
        # Dask may compute the rows in another order than such labels have.
        is_array = getattr(value, "ndim", 0) == 1 or (name != "folds" and isinstance(value, list))
        if is_array and any(map(is_lazy, (options.X, options.data, value))):
            raise InputError(f"with Dask data, give {name} as a column's name")
    return {name: value for name, value in given.items() if isinstance(value, str)}


def make_folds(design: Design, folds: Any, arrangement: Arrangement) -> list[Fold]:
    """From their number, a label for each row given, a splitter, or splits of the rows given."""
    found = _folds(design, design.reserved.get("folds", folds), arrangement)
    clusters = design.sample.clusters
    if clusters is None or arrangement.times is not None:  # a forecast may know a cluster's past
        return found
    if any(np.isin(clusters[test], clusters[train]).any() for train, test in found):
        raise InputError(
            f"these folds split a cluster of {design.response.clusters[0].label!r}; give a number "
            "of folds alone, or groups that hold whole clusters"
        )
    return found


def _folds(design: Design, folds: Any, arrangement: Arrangement) -> list[Fold]:
    if isinstance(folds, int | np.integer):
        return arrangement.folds(design, int(folds))
    is_splitter = hasattr(type(folds), "split")
    if arrangement.times is not None or (arrangement.groups is not None and not is_splitter):
        raise InputError(
            "fold_groups or fold_time goes with a number of folds; a splitter takes fold_groups"
        )
    if is_splitter:
        groups = design.sample.clusters if arrangement.groups is None else arrangement.groups
        return _from_splits(design, _splits_of(folds, design, groups))
    folds = folds if hasattr(folds, "__len__") else list(folds)
    if isinstance(folds, list | tuple) and all(map(pd.api.types.is_list_like, folds)):
        return _from_splits(design, folds)
    if not (codes := design.codes_of("folds", folds)).any():
        raise InputError("folds has only one label, so no rows would be left to fit")
    return _from_labels(codes)


def at_random(design: Design, count: int, seed: Any) -> list[Fold]:
    """Folds of equal sizes, with any classes or events spread evenly; or of whole clusters."""
    if (clusters := design.sample.clusters) is not None:
        codes = np.unique(clusters, return_inverse=True)[1]
        if count > codes.max() + 1:
            raise InputError(f"folds is {count}, but there are only {codes.max() + 1} clusters")
        labels = np.random.default_rng(seed).permutation(codes.max() + 1) % count
        return _from_labels(labels[codes])
    if count > design.n:
        raise InputError(f"folds is {count}, but there are only {design.n} rows to share out")
    order = np.random.default_rng(seed).permutation(design.n)
    if (events := design.family.single_events(design.sample)) is not None:
        order = order[np.argsort(events[order], kind="stable")]
    return _from_labels(np.argsort(order) % count)


def _from_labels(labels: Ints) -> list[Fold]:
    """The folds of rows labelled 0, 1, 2, ..."""
    held = (labels == label for label in range(labels.max() + 1))
    return [Fold(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def _by_group(codes: Ints, count: int, seed: int) -> list[Fold]:
    """Each group, the largest first, joins the fold that is smallest so far."""
    sizes = np.bincount(codes)
    order = np.random.default_rng(seed).permutation(len(sizes))
    totals = np.zeros(count)
    labels = np.zeros(len(sizes), int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        labels[group] = totals.argmin()
        totals[labels[group]] += sizes[group]
    return _from_labels(labels[codes])


def _by_time(codes: Ints, count: int) -> list[Fold]:
    """The times are cut into one more block than folds, and each is predicted from all before."""
    block = codes * (count + 1) // (codes.max() + 1)
    return [
        Fold(np.flatnonzero(block < last), np.flatnonzero(block == last))
        for last in range(1, count + 1)
    ]


def _as_times(values: Any) -> Any:
    """Text would sort by its spelling, and not by its time."""
    if np.ndim(values) != 1 or pd.api.types.infer_dtype(values) != "string":
        return values
    times = pd.to_datetime(values, format="ISO8601", utc=True, errors="coerce")
    if (unread := np.asarray(pd.isna(times) & pd.notna(values))).any():
        row = int(unread.argmax())
        raise InputError(
            f"fold_time has {np.asarray(values, object)[row]!r} in row {row + 1}; it must hold "
            "numbers, or dates written as 2024-01-31"
        )
    return times


def _splits_of(splitter: Any, design: Design, groups: Ints | None) -> list[Any]:
    """The splitter sees all the rows given, since one that is predefined counts them all."""
    # A dropped row is in no fold, so any kept row's response and group can stand in for its own.
    stand_ins = np.searchsorted(design.sample.kept, np.arange(design.given)).clip(max=design.n - 1)
    events = design.family.single_events(design.sample)
    y = design.sample.y if events is None else events
    extra = {} if groups is None else {"groups": groups[stand_ins]}
    try:
        return list(splitter.split(np.zeros((design.given, 1)), y[stand_ins], **extra))
    except ValueError as error:
        raise InputError(f"the splitter cannot split these rows: {error}") from error


def _from_splits(design: Design, splits: Iterable[Any]) -> list[Fold]:
    folds = []
    for number, split in enumerate(splits, 1):
        train, test = _rows_given(design, split, number)
        train, test = (_among_kept(design, rows) for rows in (train, test))
        if not len(train):
            raise InputError(f"split {number} has no complete rows to fit")
        if len(test):  # or else all that it holds out was dropped
            folds.append(Fold(train, test))
    if not folds:
        raise InputError("folds has no split that holds out a complete row")
    return folds


def _rows_given(design: Design, split: Any, number: int) -> tuple[Ints, Ints]:
    """A split's positions or masks as positions."""
    try:
        train, test = (np.arange(design.given)[np.asarray(rows)] for rows in split)
    except (IndexError, ValueError):
        train = test = np.arange(0)
    if train.ndim != 1 or test.ndim != 1 or not len(test) or np.isin(test, train).any():
        raise InputError(
            f"split {number} must be a pair: positions among the {design.given:,} rows to fit, "
            "and those of other rows to hold out"
        )
    return train, test


def _among_kept(design: Design, rows: Ints) -> Ints:
    return np.searchsorted(design.sample.kept, rows[np.isin(rows, design.sample.kept)])
