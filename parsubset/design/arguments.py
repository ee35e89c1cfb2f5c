"""Sort a call's arguments into a source of rows, terms, a response and weights."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from parsubset.data.blocks import Block, FileSource, Source
from parsubset.data.response import Response
from parsubset.data.table import Table, is_lazy
from parsubset.data.terms import Terms
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.grouped import Absorbed, RandomIntercept
from parsubset.families.named import FAMILIES
from parsubset.io.files import FileBlocks

MAX_COLUMNS = 2_000_000


class Arguments(NamedTuple):
    """What a call asks for, before any row is read."""

    source: Source
    formula: Terms | None
    inputs: Sequence[str]  # the raw columns that an array of new rows has
    response: Response
    intercept: bool
    family: Family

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
    family: Family,
    client: Any = None,
    reserved: Mapping[str, str] | None = None,
    absorb: Any = None,
    cluster_by: Any = None,
) -> Arguments:
    """Text in place of `y`, `weights` or `offset` names a column, which is then no predictor.

    Nor is a column that an option has `reserved`. Dask data is computed on any `client`.
    """
    has_formula = isinstance(x, str)
    if has_formula and (data is None or y is not None):
        raise InputError("a formula takes its columns from data=, and no y: ('y ~ .', data=frame)")
    if not has_formula and (data is not None or y is None):
        raise InputError("give X and the response y, or else a formula and data=")
    named = _response_columns(y, family)
    source = source_of(
        data if has_formula else x,
        None if named else y,
        None if isinstance(weights, str) else weights,
        None if isinstance(offset, str) else offset,
        client,
    )
    head = source.head
    if len(head.x.names) > MAX_COLUMNS:
        raise InputError(f"X has {len(head.x.names):,} columns, and the limit is {MAX_COLUMNS:,}")

    named = [head.x.find("the response", name) for name in named]
    taken = {*named, *(head.x.find(option, name) for option, name in (reserved or {}).items())}
    responses = named if named or has_formula else head.y.names
    response = Response(tuple(map(Variable.of_column, responses)))
    if isinstance(weights, str):
        weights = head.x.find("the weights column", weights)
        taken.add(weights)
    elif weights is not None:
        weights = _only_name(head.weights, "weights")
    if isinstance(offset, str):
        offset = head.x.find("the offset column", offset)
        taken.add(offset)
        response = replace(response, offsets=(Variable.of_column(offset),))
    elif head.offset is not None:
        response = replace(response, separate_offset=_only_name(head.offset, "offset"))

    if cluster_by is not None:
        if not isinstance(cluster_by, str):
            raise InputError("cluster_by takes the name of one column; add the labels to the data")
        taken.add(cluster_by := head.x.find("the cluster_by column", cluster_by))
        response = replace(response, clusters=(Variable.of_column(cluster_by),))

    if absorb is not None:
        every = Terms([(name,) for name in head.x.names], head.x.position, head.x.names)
        absorbed = [name for (name,) in every.find("absorb", absorb)]
        taken.update(absorbed)
        response = replace(response, groups=tuple(map(Variable.of_column, absorbed)))

    free = [name for name in head.x.names if name not in taken] if taken else head.x.names
    found = Arguments(source, None, free, replace(response, weights=weights), intercept, family)
    return _checked(_with_formula(found, x, family) if has_formula else found, family)


def _response_columns(y: Any, family: Family) -> list[str]:
    """The names that y gives, or none if it holds values."""
    if isinstance(y, str):
        return [y]
    may_be_names = isinstance(y, list | tuple) and len(y) <= family.widths[1]
    return list(y) if may_be_names and all(isinstance(name, str) for name in y) else []


def _with_formula(given: Arguments, formula: str, family: Family) -> Arguments:
    from parsubset.data.formula import parse

    columns, response = given.source.head.x.position, given.response
    parsed = parse(formula, given.source.head.x, given.inputs, family.widths[1] > 3)
    if parsed.random and response.groups:
        raise InputError("absorb cannot go with a random intercept; force the factor with include=")
    terms = parsed.terms
    if parsed.pairing not in (None, family.pairing):
        other = _first(lambda one: one.pairing == parsed.pairing and not one.linear)
        raise InputError(f"{parsed.pairing}(...) needs family={other!r} (--family {other})")

    def variables(labels: list[str]) -> tuple[Variable, ...]:
        return tuple(Variable(label, terms.inputs(label)) for label in labels)

    response = replace(
        response,
        variables=variables(parsed.responses),
        pairing=parsed.pairing,
        offsets=response.offsets + variables(parsed.offsets),
        strata=variables(parsed.strata),
        groups=response.groups or variables(parsed.random),
        random=bool(parsed.random),
    )
    used = {name for term in terms.terms for label in term for name in terms.inputs(label)}
    inputs = [name for name in columns if name in used]
    return Arguments(
        given.source, terms, inputs, response, given.intercept and parsed.intercept, family
    )


def _checked(given: Arguments, family: Family) -> Arguments:
    response, count = given.response, len(given.response.variables)
    if not family.widths[0] <= count <= family.widths[1]:
        raise InputError(f"the response must be {family.wanted}, but it has {count}")
    if response.strata and not family.takes_strata:
        other = _first(lambda one: one.takes_strata)
        raise InputError(f"strata(...) needs family={other!r}; for another, include the factor")
    if response.all_offsets and not family.takes_offset:
        raise InputError("an offset needs a response with one linear predictor")
    if family.needs_intercept and not given.intercept:
        raise InputError(f"family={family.name!r} cannot go without its intercepts")
    if response.groups:
        family = _grouped(family, response)
    if count > 1:
        response = replace(response, pairing=family.pairing)
    # A model that can have no intercept is blind to a shift, so its columns are always centred.
    intercept = given.intercept or not family.has_intercept
    return given._replace(response=response, intercept=intercept, family=family)


def _grouped(family: Family, response: Response) -> Family:
    name = response.groups[0].label
    if family.reduces:
        return RandomIntercept() if response.random else Absorbed()
    if response.random:
        raise InputError(
            f"a random intercept is for least squares, since no bound is known with family="
            f"{family.name!r}; use cluster_by={name!r} for errors that allow for the groups, "
            + "family='negbinomial' for counts that vary more, " * bool(family.if_overdispersed)
            + "or force the factor with include="
        )
    raise InputError(
        f"absorb is for least squares; with family={family.name!r}, force {name!r} with include="
    )


def _first(suits: Callable[[type[Family]], bool]) -> str:
    return next(name for name, family in FAMILIES.items() if suits(family))


def _only_name(table: Table, role: str) -> str:
    if len(table.names) != 1:
        raise InputError(f"{role} must be one value for each row")
    return table.names[0]


def source_of(
    x: Any, y: Any = None, weights: Any = None, offset: Any = None, client: Any = None
) -> Source:
    """The rows of these values, kept paired wherever they are."""
    lazy = any(map(is_lazy, (x, y, weights, offset)))
    if offset is not None and (lazy or isinstance(x, FileBlocks)):
        raise InputError("with Dask data or a file read in blocks, give offset as a column's name")
    if isinstance(x, FileBlocks):
        if y is not None or weights is not None:
            raise InputError("with a file read in blocks, give y and weights as column names")
        return FileSource(Block(x.head), x)
    if lazy:
        from parsubset.data.tall import dask_source

        return dask_source(x, y, weights, client)
    return Source(Block(x, y, weights, offset))
