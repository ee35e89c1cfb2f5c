"""Sort a call's arguments into a source of rows, terms, a response and weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from parsubset.data.blocks import Block, FileSource, Source
from parsubset.data.table import as_spelled, unknown
from parsubset.data.terms import Terms
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.io.files import FileBlocks

MAX_COLUMNS = 1_000_000


class Arguments(NamedTuple):
    """What a call asks for, before any row is read."""

    source: Source
    terms: Terms
    inputs: Sequence[str]  # the raw columns that an array of new rows has
    responses: list[Variable]
    weights: str | None
    intercept: bool


def parse_arguments(
    x: Any, y: Any, data: Any, weights: Any, intercept: bool, several: bool, client: Any = None
) -> Arguments:
    """Text in place of `y` or `weights` names a column, which is then no predictor.

    `several` allows more than one response. Dask data is computed on `client`, if there is one.
    """
    formula = x if isinstance(x, str) else None
    if formula is not None and (data is None or y is not None):
        raise InputError("a formula takes its columns from data=, and no y: ('y ~ .', data=frame)")
    if formula is None and (data is not None or y is None):
        raise InputError("give X and the response y, or else a formula and data=")
    named = [y] if isinstance(y, str) else []
    if several and isinstance(y, list | tuple) and all(isinstance(name, str) for name in y):
        named = list(y)
    source = _source(
        x if formula is None else data,
        None if named else y,
        None if isinstance(weights, str) else weights,
        client,
    )
    head = source.head
    columns = head.x.position
    if len(columns) > MAX_COLUMNS:
        raise InputError(f"X has {len(columns):,} columns, and the limit is {MAX_COLUMNS:,}")
    named = [as_spelled(name, columns) for name in named]
    taken = dict.fromkeys(named, "the response")
    if isinstance(weights, str):
        weights = as_spelled(weights, columns)
        taken[weights] = "the weights column"
    elif weights is not None:
        weights, *others = head.weights.names or [None]
        if others or weights is None:
            raise InputError("weights must be one value for each row")
    for name, role in taken.items():
        if name not in columns:
            raise unknown(role, name, columns)
    free = [name for name in columns if name not in taken]
    if formula is None:
        terms = Terms([(name,) for name in free], columns, head.x.names)
        responses = [Variable(name, (name,)) for name in named or head.y.names]
    else:
        from parsubset.data.formula import parse

        labels, terms, has_intercept = parse(formula, columns, free)
        responses = [Variable(label, terms.inputs(label)) for label in labels]
        used = {name for term in terms.terms for label in term for name in terms.inputs(label)}
        free, intercept = [name for name in columns if name in used], intercept and has_intercept
    if not responses or (len(responses) > 1 and not several):
        raise InputError(f"the response must be one column, but it has {len(responses)}")
    return Arguments(source, terms, free, responses, weights, intercept)


def _source(x: Any, y: Any, weights: Any, client: Any) -> Source:
    if isinstance(x, FileBlocks | Source):
        if y is not None or weights is not None:
            raise InputError("with a file read in blocks, give y and weights as column names")
        return x if isinstance(x, Source) else FileSource(Block(x.head), x)
    if any(hasattr(type(data), "__dask_graph__") for data in (x, y, weights)):
        from parsubset.data.tall import dask_source

        return dask_source(x, y, weights, client)
    return Source(Block(x, y, weights))
