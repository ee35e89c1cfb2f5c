"""Sort a call's arguments into a source of rows, terms, a response and weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from parsubset.data.blocks import Block, FileSource, Source
from parsubset.data.response import WIDTHS, Response
from parsubset.data.table import Table, as_spelled, unknown
from parsubset.data.terms import Terms
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.io.files import FileBlocks

MAX_COLUMNS = 2_000_000


class Arguments(NamedTuple):
    """What a call asks for, before any row is read."""

    source: Source
    formula: Terms | None
    inputs: Sequence[str]  # the raw columns that an array of new rows has
    response: Response
    intercept: bool

    def terms(self) -> Terms:
        head = self.source.head.x
        return self.formula or Terms([(name,) for name in self.inputs], head.position, head.names)


def parse_arguments(
    x: Any,
    y: Any,
    data: Any,
    weights: Any,
    offset: Any,
    intercept: bool,
    kind: str,
    client: Any = None,
    reserved: Sequence[str] = (),
) -> Arguments:
    """Text in place of `y`, `weights` or `offset` names a column, which is then no predictor.

    `kind` is that of the response. Dask data is computed on `client`, if there is one.
    """
    formula = x if isinstance(x, str) else None
    if formula is not None and (data is None or y is not None):
        raise InputError("a formula takes its columns from data=, and no y: ('y ~ .', data=frame)")
    if formula is None and (data is not None or y is None):
        raise InputError("give X and the response y, or else a formula and data=")
    named = [y] if isinstance(y, str) else []
    if (
        isinstance(y, list | tuple)
        and 1 < len(y) <= WIDTHS[kind][1]
        and all(isinstance(name, str) for name in y)
    ):
        named = list(y)
    values = (None if isinstance(given, str) else given for given in (weights, offset))
    source = _source(x if formula is None else data, None if named else y, *values, client=client)
    head = source.head
    if len(head.x.names) > MAX_COLUMNS:
        raise InputError(f"X has {len(head.x.names):,} columns, and the limit is {MAX_COLUMNS:,}")

    named = [_column(head.x, "the response", name) for name in named]
    taken = {*named, *(_column(head.x, "the column", name) for name in reserved)}
    response = Response(
        kind, tuple(Variable(name, (name,)) for name in named or head.y.names * (formula is None))
    )
    if isinstance(weights, str):
        taken.add(weights := _column(head.x, "the weights column", weights))
    elif weights is not None:
        weights = _only_name(head.weights, "weights")
    if isinstance(offset, str):
        taken.add(offset := _column(head.x, "the offset column", offset))
        response = replace(response, offsets=(Variable(offset, (offset,)),))
    elif head.offset is not None:
        response = replace(response, separate_offset=_only_name(head.offset, "offset"))
    free = [name for name in head.x.names if name not in taken] if taken else head.x.names
    found = Arguments(source, None, free, replace(response, weights=weights), intercept)
    return _checked(found if formula is None else _with_formula(found, formula))


def _with_formula(given: Arguments, formula: str) -> Arguments:
    from parsubset.data.formula import parse

    columns, response = given.source.head.x.position, given.response
    parsed = parse(formula, columns, given.inputs)
    terms, wanted = (
        parsed.terms,
        {"survival": "Surv", "binary": "cbind", "share": "cbind", "multiple": "cbind"},
    )
    if parsed.pairing not in (None, wanted.get(response.kind)):
        raise InputError(
            f"{parsed.pairing}(...) needs family={'cox' if parsed.pairing == 'Surv' else 'binomial'!r} (--family)"
        )
    variables, offsets, strata = (
        tuple(Variable(label, terms.inputs(label)) for label in labels)
        for labels in (parsed.responses, parsed.offsets, parsed.strata)
    )
    response = replace(
        response, variables=variables, offsets=response.offsets + offsets, strata=strata
    )
    used = {name for term in terms.terms for label in term for name in terms.inputs(label)}
    inputs = [name for name in columns if name in used]
    return Arguments(given.source, terms, inputs, response, given.intercept and parsed.intercept)


def _checked(given: Arguments) -> Arguments:
    response, (least, most) = given.response, WIDTHS[given.response.kind]
    if not least <= len(response.variables) <= most:
        wanted = (
            "a time and an event, as in Surv(time, event)"
            if least == 2
            else "one column" + ", or successes and failures" * (most == 2)
        )
        raise InputError(f"the response must be {wanted}, but it has {len(response.variables)}")
    if response.strata and response.kind != "survival":
        raise InputError("strata(...) needs family='cox'; for another family, include the factor")
    if response.kind in ("classes", "multiple") and (response.offsets or response.separate_offset):
        raise InputError("an offset needs a response with one linear predictor")
    return given._replace(intercept=given.intercept or response.kind == "survival")


def _column(table: Table, role: str, name: str) -> str:
    if (name := as_spelled(name, table.position)) not in table.position:
        raise unknown(role, name, table.position)
    return name


def _only_name(table: Table, role: str) -> str:
    if len(table.names) != 1:
        raise InputError(f"{role} must be one value for each row")
    return table.names[0]


def _source(x: Any, y: Any, weights: Any, offset: Any, client: Any) -> Source:
    lazy = any(hasattr(type(data), "__dask_graph__") for data in (x, y, weights, offset))
    if offset is not None and (lazy or isinstance(x, FileBlocks | Source)):
        raise InputError("with Dask data or a file read in blocks, give offset as a column's name")
    if isinstance(x, FileBlocks | Source):
        if y is not None or weights is not None:
            raise InputError("with a file read in blocks, give y and weights as column names")
        return x if isinstance(x, Source) else FileSource(Block(x.head), x)
    if lazy:
        from parsubset.data.tall import dask_source

        return dask_source(x, y, weights, client)
    return Source(Block(x, y, weights, offset))
