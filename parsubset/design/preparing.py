"""From the arguments of any method to a checked design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Ints
from parsubset.data import reduce
from parsubset.data.blocks import Block, Complete, Roles, Source, blame
from parsubset.data.encoding import Encoding
from parsubset.data.expand import expand
from parsubset.data.fingerprint import fingerprint
from parsubset.data.fit_rules import with_fit_rules
from parsubset.data.gap_codes import Codes, gap_codes, warn_of_gap_codes
from parsubset.data.gaps import Gaps
from parsubset.data.landmarks import landmarks_of
from parsubset.data.response import Response, combinations, inputs_of
from parsubset.data.rules import FIT_RULES, Rules
from parsubset.data.sample import Sample
from parsubset.data.survey import learn_transforms, survey
from parsubset.data.table import Table, leave_out
from parsubset.data.terms import MAX_DENSE_COLUMNS, Choices
from parsubset.data.variables import Variable
from parsubset.design.arguments import Arguments, parse_arguments, source_of
from parsubset.design.design import MOST_COPIED_CELLS, Design
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.gaussian import Gaussian
from parsubset.io.frames import is_whole
from parsubset.io.messages import listed, warn

# An expansion too wide for a dense search is built only up to this size: 8 GB.
MAX_WIDE_CELLS = 1_000_000_000


def prepare(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    family: Family = Gaussian(),  # noqa: B008  (it is immutable)
    positive: Any = None,
    weights_are: str | None = None,
    own_coding: bool = True,
    client: Any = None,
    reserved: Mapping[str, str] | None = None,
    needs_rows: bool = False,
    absorb: Any = None,
    cluster_by: Any = None,
    **choices: Any,
) -> Design:
    """Check the input, drop the rows with gaps, and expand the terms.

    `choices` are the constraints and rules. With `own_coding` a term has all the columns that it
    would have in any model's own formula. A column that an option has `reserved` is no candidate,
    unless a formula names it. Dask data and files in blocks are reduced where that is enough, and
    gathered otherwise.

    >>> design = prepare({"a": [1, 2, None, 4], "f": list("uvuv")}, [3, 1, 4, 1])
    >>> design.encoding.names, design.dropped
    (('a', 'f[T.v]'), 1)
    """
    given = parse_arguments(
        X, y, data, weights, offset, intercept, family, client, reserved, absorb, cluster_by
    )
    family, needs_rows = given.family, needs_rows or bool(given.response.groups or cluster_by)
    if weights_are and weights is None:
        raise InputError("weights_are says how to take the weights, and there are none")
    sampling = None if weights_are is None else weights_are == "sampling"
    if sampling and given.response.random:
        raise InputError("sampling weights cannot go with a random intercept; use cluster_by")
    on_fit = {name: choices.pop(name, None) for name in FIT_RULES}
    needs_rows |= not given.intercept and bool(on_fit["max_vif"] or on_fit["max_correlation"])
    if needs_rows or sampling or not family.reduces or len(given.inputs) > MAX_DENSE_COLUMNS:
        given = given._replace(source=given.source.in_memory())
    roles, encoding, rules = _learn(given, own_coding, choices)
    if any(rule is not None for rule in on_fit.values()):
        rules = with_fit_rules(rules, given.terms, encoding, **on_fit)
    is_grouped = given.response.groups or given.response.clusters
    if is_grouped and not given.source.head.x.labelled:  # new rows have that column too
        encoding = replace(encoding, inputs=tuple(given.source.head.x.names))
    outcome = replace(given.response, event=positive, sampling=sampling)
    design = Design(family, bool(given.intercept), encoding, rules, outcome)
    if type(given.source) is Source:
        block = given.source.head
        rows = block.complete(roles)
        _check(design, rows.x.size, rows.dropped, rows.gaps, roles)
        warn_of_gap_codes(gap_codes(rows, roles))
        names = {option: block.x.find(option, name) for option, name in (reserved or {}).items()}
        cells = {option: block.x.cells(name) for option, name in names.items()}
        return replace(_checked_clusters(_with_landmarks(design, rows)), reserved=cells)
    total = given.source.fold(partial(_reduce_block, design, roles), _merge)
    _check(design, total.triangle.n if total.triangle else 0, total.dropped, total.gaps, roles)
    warn_of_gap_codes(total.codes)
    reduced = design.reduced(reduce.standardise(total.triangle, design.intercept))
    return replace(
        reduced, is_whole=True, dropped=total.dropped, gaps=total.gaps, known_sums=total.sums
    )


def block_of(data: Any, design: Design) -> Block:
    """A frame or a pair (X, y), under the names that a design knows."""
    if isinstance(data, Block):
        return data
    x, y = data if isinstance(data, tuple) else (data, None)
    block = source_of(x, y).in_memory().head
    inputs, responses = design.encoding.inputs, inputs_of(design.response.variables)
    if not block.x.labelled and len(block.x.names) == len(inputs):
        block.x.rename(inputs)
    is_named = set(responses) <= set(block.y.names)
    if y is not None and not is_named and len(block.y.names) == len(responses):
        block.y.rename(responses)
    return block


def read_again(data: Any, design: Design) -> Design:
    """The design of a frame, or of a pair (X, y), with what an earlier one learnt."""
    encoding, response, block = design.encoding, design.response, block_of(data, design)
    response = replace(response, offsets=response.all_offsets, separate_offset=None)
    roles = _roles(encoding.plain, response, list(encoding.variables.values()))
    beside_y = [*roles.predictors, *filter(None, [roles.weights])]
    absent = [name for name in beside_y if name not in block.x.position]
    absent += [name for name in roles.responses if name not in block.y.position]
    if absent:
        text = f"data lacks {listed(absent)}; its columns are {listed(block.x.names)}"
        if design.response.separate_offset in absent:
            text += ". The offset was given as values, so give a frame that has it under that name"
        raise InputError(text)
    design = Design(design.family, design.intercept, encoding, design.rules, response)
    rows = block.complete(roles)
    if not rows.x.size:
        _check_rows(0, rows.dropped, rows.gaps, roles)
    return _with_landmarks(design, rows)


def read_other_rows(data: Any, design: Design, columns: Ints) -> Design:
    """With just these predictors. The rows may lack their weights, or a random intercept."""
    block, response = block_of(data, design), replace(design.response, clusters=())
    if response.weights not in block.x.position:
        response = replace(response, weights=None)
    if response.random and not block.x.position.keys() >= set(inputs_of(response.groups)):
        response = replace(response, groups=())
    encoding = design.encoding.only(columns)
    found = read_again(block, replace(design, encoding=encoding, response=response))
    return replace(found, rows=replace(found.sample, held=columns))


def with_data(design: Design, data: Any) -> Design:
    """With its rows, read again from any frame or pair (X, y), and checked."""
    if data is None:
        return design
    again = read_again(data, design)
    if again.n != design.n:
        raise InputError(f"data has {again.n:,} complete rows, but the fit had {design.n:,}")
    if other := again.differs_from(design.sums):
        raise InputError(f"data has other values than the rows that were fitted, first in {other}")
    again = again.snapshot(np.arange(len(design.encoding.names)), np.inf)
    return replace(
        design,
        rows=again.rows,
        index=again.index,
        given=again.given,
        landmarks=again.landmarks,
        response=replace(design.response, stratum_labels=again.response.stratum_labels),
    )


def _with_landmarks(design: Design, rows: Complete) -> Design:
    encoding = design.encoding
    design = _with_rows(design, rows)
    return replace(design, landmarks=landmarks_of(rows.x, encoding.needs(encoding.recipes)))


def _checked_clusters(design: Design) -> Design:
    sample, response = design.sample, design.response
    if sample.clusters is None:
        return design
    name = response.clusters[0].label
    if not np.ptp(sample.clusters):
        raise InputError(
            f"cluster_by needs several clusters, but {name!r} has one in the rows used"
        )
    if response.random and sample.groups is not None:
        pairs = np.unique(np.column_stack([sample.groups, sample.clusters]), axis=0)
        if len(pairs) > len(np.unique(sample.groups)):
            raise InputError(
                f"a group of the random intercept {response.groups[0].label!r} is in several "
                f"clusters of {name!r}; cluster by the groups, or by sets of them"
            )
    return design


def _with_rows(design: Design, rows: Complete) -> Design:
    response, fields = design.family.read(design.response, rows)
    if response.event is not None and not design.family.has_event(response):
        raise InputError(
            f"positive names which of two labels counts as 1, but {response.name!r} is not read "
            "as two labels"
        )
    matrix, borrowed = _predictors(design.encoding, rows.x, bool(response.groups))
    response = response.with_levels(rows.x)
    strata = None
    if response.strata:
        strata, labels = combinations(response.strata, rows.x)
        response = replace(response, stratum_labels=labels)
    found = Sample(
        matrix,
        kept=np.flatnonzero(rows.keep),
        weights=rows.weights,
        offset=response.read_offset(rows.x, rows.offset),
        strata=strata,
        clusters=combinations(response.clusters, rows.x)[0] if response.clusters else None,
        groups=response.groups_of(rows.x),
        borrowed=borrowed,
        **fields,
    )
    if found.trials is not None and not found.trials.all():
        if not found.trials.any():
            raise InputError(f"{response.name!r} has no trials in any row")
        found = found.take(np.flatnonzero(found.trials))
    if (weights := found.weights) is not None:
        if response.sampling is None:
            are_counts = is_whole(weights) or design.family.single_events(found) is None
            response = replace(response, sampling=not are_counts)
        found = replace(found, weights=weights / weights.mean()) if response.sampling else found
    return replace(
        design,
        rows=found,
        response=response,
        dropped=rows.dropped,
        gaps=rows.gaps,
        given=len(rows.keep),
        index=rows.x.index,
    )


def _predictors(encoding: Encoding, table: Table, own: bool) -> tuple[Any, bool]:
    """The matrix, and whether it may be the caller's memory."""
    made = len(encoding.recipes)
    if made > MAX_DENSE_COLUMNS and made * table.size > MAX_WIDE_CELLS:
        raise InputError(
            f"the terms expand to {made:,} columns of {table.size:,} rows; past "
            f"{MAX_DENSE_COLUMNS:,} columns the limit is {MAX_WIDE_CELLS:,} cells"
        )
    if made:
        return encoding.encode(table, encoding.names, optional=True), False
    matrix = table.matrix(encoding.names, optional=True)
    if matrix.size > MOST_COPIED_CELLS and not own:
        return matrix, True
    return matrix.copy("F") if isinstance(matrix, np.ndarray) else matrix.copy(), False


def _learn(
    given: Arguments, own_coding: bool, choices: dict[str, Any]
) -> tuple[Roles, Encoding, Rules]:
    source, response = given.source, given.response
    non_numeric = source.head.x.non_numeric
    constrained = any(choices[name] is not None for name in choices.keys() - {"hierarchy"})
    has_text = bool(non_numeric) and not non_numeric.isdisjoint(given.inputs)
    if given.formula is None and not constrained and not has_text:
        names = tuple(given.inputs)  # plain columns, of which there may be a million
        return _roles(names, response), Encoding(names, names), Rules()

    terms = given.terms()
    chosen = Choices(terms, **choices)
    labels = dict.fromkeys(label for term in chosen.kept for label in term)
    unsure = non_numeric | terms.expressions.keys()
    variables = [Variable(label, terms.inputs(label)) for label in labels if label in unsure]
    roles = _roles([label for label in labels if label not in unsure], response, variables)
    others = [*response.variables, *response.beside]
    learn_transforms([*variables, *others], source, roles)
    fields = survey(variables, source, roles)
    margins = chosen.margins if own_coding else None
    encoding = expand(chosen.kept, terms.terms, fields, given.inputs, given.intercept, margins)
    return roles, encoding, chosen.rules(encoding.terms)


def _roles(plain: Sequence[str], response: Response, variables: Sequence[Variable] = ()) -> Roles:
    variables = [*variables, *response.beside]
    predictors = [*plain, *inputs_of(variables)] if variables else plain
    roles = Roles(predictors, inputs_of(response.variables), response.weights)
    variables += response.variables
    if any((expression := one.expression) and expression.handles_gaps for one in variables):
        return roles._replace(variables=[*map(Variable.of_column, plain), *variables])
    return roles


class _Total(NamedTuple):
    triangle: Any  # None until there is a complete row
    dropped: int
    gaps: Gaps
    sums: Any  # the fingerprint
    codes: Codes


def _reduce_block(design: Design, roles: Roles, block: Block) -> _Total:
    rows, triangle, sums = block.complete(roles), None, np.zeros(1)
    if rows.x.size:
        part = _with_rows(design, rows)
        triangle, sums = part.triangulate(), fingerprint(part.sample)
    return _Total(triangle, rows.dropped, rows.gaps, sums, gap_codes(rows, roles))


def _merge(one: _Total, other: _Total) -> _Total:
    triangle = one.triangle or other.triangle
    if one.triangle and other.triangle:
        triangle = reduce.merge(one.triangle, other.triangle)
    return _Total(
        triangle,
        one.dropped + other.dropped,
        one.gaps + other.gaps,
        one.sums + other.sums,
        one.codes | other.codes,
    )


def _check(design: Design, n: int, dropped: int, gaps: Gaps, roles: Roles) -> None:
    _check_rows(n, dropped, gaps, roles)
    _check_columns(design.encoding, design.intercept)


def _check_rows(n: int, dropped: int, gaps: Gaps, roles: Roles) -> None:
    if dropped > n:
        cause = blame(gaps, roles.predictors)
        if not n:
            raise InputError(f"no rows are left, since each has a missing value: {cause}")
        message = f"{dropped:,} of {dropped + n:,} rows have a missing value and are dropped"
        warn(f"{message}: {cause}")
    elif not n:
        raise InputError("the data has no rows" + (" of positive weight" if roles.weights else ""))


def _check_columns(encoding: Encoding, intercept: bool) -> None:
    if not encoding.names:
        cause = f": {listed(encoding.terms)} has one level" if encoding.terms else ""
        raise InputError(f"there are no predictors to choose from{cause}")
    if intercept and "Intercept" in (encoding.terms if encoding.recipes else encoding.names):
        raise InputError(
            f"a column is named 'Intercept', as the model's own intercept is; rename it, or "
            f"{leave_out('Intercept')}"
        )
