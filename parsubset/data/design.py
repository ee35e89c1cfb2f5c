"""The checked design that every method starts from."""

import warnings
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from parsubset.arrays import Floats, Ints
from parsubset.data import reduce
from parsubset.data.arguments import Arguments, parse_arguments
from parsubset.data.blocks import Block, Complete, Roles, Source
from parsubset.data.encoding import Encoding
from parsubset.data.expand import expand
from parsubset.data.survey import learn_transforms, survey
from parsubset.data.table import leave_out, listed
from parsubset.data.terms import MAX_SEARCH_COLUMNS, Choices, Rules, Term, check_search_limit
from parsubset.data.variables import Variable
from parsubset.errors import InputError
from parsubset.search.constraints import Constraints

# A smaller X is copied, so that a result does not change if the user later edits the data.
MAX_COPIED_CELLS = 2**24
# An expansion too wide for a search is built only up to this size, so that a refusal is quick.
MAX_WIDE_CELLS = 100_000_000
# The response's length is squared in every RSS, which must be a float with digits to spare.
RESPONSE_RANGE = (1e-140, 1e150)
ROW_FIELDS = ("x", "y", "weights", "kept")


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Complete, finite rows of positive weight, with factors expanded and exclusions gone."""

    x: Floats
    y: Floats
    weights: Floats | None
    kept: Ints  # the rows' positions among those given
    intercept: bool
    encoding: Encoding
    rules: Rules
    dropped: int  # rows with a gap
    response_names: tuple[str, ...]
    classes: tuple[Any, ...] = ()  # the labels that a response of codes stands for

    in_memory = True

    @cached_property
    def constraints(self) -> Constraints:
        return self.rules.constraints(self.encoding.names)

    @cached_property
    def reduction(self) -> reduce.Reduction:
        reduction, name = self._reduce(), self.response_names[0]
        if not reduction.r[:, -1].any():
            value = "constant" if self.intercept else "constant at zero"
            rows = "1 row" if reduction.n == 1 else f"{reduction.n:,} rows"
            raise InputError(f"the response {name!r} is {value} in the {rows} used: nothing to fit")
        if not RESPONSE_RANGE[0] < reduction.scales[-1] < RESPONSE_RANGE[1]:
            raise InputError(f"the response {name!r} is too large or small to square; rescale it")
        return reduction

    def take(self, rows: Ints) -> "Design":
        """The same problem on these rows, which may repeat."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, x=self.x[rows], y=self.y[rows], weights=weights, kept=self.kept[rows])

    def _reduce(self) -> reduce.Reduction:
        return reduce.reduce(self.x, self.y, self.weights, self.intercept)


class TallDesign(Design):
    """A design whose rows were reduced in blocks, and not kept."""

    in_memory = False

    def __init__(self, triangle: reduce.Triangle, *described: Any) -> None:
        names = [field.name for field in fields(Design) if field.name not in ROW_FIELDS]
        vars(self).update(zip(names, described, strict=False), triangle=triangle)

    def __getattr__(self, name: str) -> Any:
        raise _needs_rows() if name in ROW_FIELDS else AttributeError(name)

    def _reduce(self) -> reduce.Reduction:
        return reduce.standardise(self.triangle, self.intercept)


def prepare(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    include: Any = None,
    exclude: Any = None,
    intercept: bool = True,
    weights: Any = None,
    groups: Any = None,
    exclusive: Any = None,
    hierarchy: bool = True,
    response: str = "numeric",
    client: Any = None,
) -> Design:
    """Check the input of any method, drop the rows with gaps, and expand the terms.

    `response` is "numeric" (one column), "multiple" (several) or "classes" (labels, which become
    the codes 0, 1, ...). The other arguments are those of `best_subsets`.

    >>> design = prepare({"a": [1, 2, None, 4], "f": list("uvuv")}, [3, 1, 4, 1])
    >>> design.encoding.names, design.dropped
    (('a', 'f[T.v]'), 1)
    """
    for name, flag in ("intercept", intercept), ("hierarchy", hierarchy):
        if not isinstance(flag, int | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r}")
    problem = parse_arguments(X, y, data, weights, bool(intercept), response == "multiple", client)
    source, intercept = problem.source, problem.intercept
    in_memory = type(source) is Source
    if not in_memory and response != "numeric":
        raise _needs_rows()
    choices = Choices(problem.terms, include, exclude, groups, exclusive, hierarchy)
    roles, encoding = _learn(problem, choices.kept)
    described = (intercept, encoding, choices.rules(encoding.terms))
    names = tuple(variable.label for variable in problem.responses)
    if not in_memory:
        check_search_limit(len(encoding.names))  # only a search takes such a design
        total = source.fold(partial(_reduce_block, problem.responses, roles, described), _merge)
        _check_rows(total.triangle.n if total.triangle else 0, total.dropped, total.gaps, roles)
        _check_columns(encoding, intercept)
        return TallDesign(total.triangle, *described, total.dropped, names)
    rows = source.head.complete(roles)
    _check_rows(rows.x.size, rows.dropped, rows.gaps, roles)
    _check_columns(encoding, intercept)
    made = len(encoding.recipes)
    if made > MAX_SEARCH_COLUMNS and made * rows.x.size > MAX_WIDE_CELLS:
        raise InputError(
            f"the terms expand to {made:,} columns of {rows.x.size:,} rows; past "
            f"{MAX_SEARCH_COLUMNS:,} columns the limit is {MAX_WIDE_CELLS:,} cells"
        )
    x = encoding.encode(rows.x, encoding.names, optional=True)
    if x.size <= MAX_COPIED_CELLS:
        x = np.array(x)
    if response == "classes":
        y, classes = _classes(problem.responses[0], rows)
    else:
        y, classes = _responses(problem.responses, rows), ()
        y = y if response == "multiple" else y[:, 0]
    kept = np.flatnonzero(rows.keep)
    return Design(x, y, rows.weights, kept, *described, rows.dropped, names, classes)


def _learn(problem: Arguments, kept: list[Term]) -> tuple[Roles, Encoding]:
    source, terms = problem.source, problem.terms
    labels = dict.fromkeys(label for term in kept for label in term)
    roles = Roles(
        [name for label in labels for name in terms.inputs(label)],
        [name for variable in problem.responses for name in variable.inputs],
        problem.weights,
    )
    unsure = source.head.x.non_numeric | terms.expressions.keys()
    variables = [Variable(label, terms.inputs(label)) for label in labels if label in unsure]
    learn_transforms([*variables, *problem.responses], source, roles)
    found = survey(variables, source, roles)
    return roles, expand(kept, terms.terms, found, problem.inputs, problem.intercept)


def _responses(variables: list[Variable], rows: Complete) -> Floats:
    columns = []
    for variable in variables:
        if expression := variable.expression:
            columns.append(expression.numbers(rows.y, variable.state).values)
            if columns[-1].shape[1] > 1:
                raise InputError(f"the response {variable.label!r} must be one column")
        else:
            columns.append(rows.y.numbers(variable.inputs))
    return np.concatenate(columns, axis=1)


def _classes(variable: Variable, rows: Complete) -> tuple[Floats, tuple[Any, ...]]:
    cells = variable.cells(rows.y).astype("category").cat.remove_unused_categories()
    if cells.cat.categories.dtype.kind == "f" and not variable.expression:
        rows.y.numbers(variable.inputs)  # refuses infinity
    return cells.cat.codes.to_numpy(float), tuple(cells.cat.categories.tolist())


class _Total(NamedTuple):
    triangle: Any  # None until there is a complete row
    dropped: int
    gaps: Counter[str]


def _reduce_block(responses: list[Variable], roles: Roles, described: Any, block: Block) -> _Total:
    intercept, encoding, _ = described
    rows, triangle = block.complete(roles), None
    if rows.x.size:
        x, y = encoding.encode(rows.x, encoding.names, optional=True), _responses(responses, rows)
        triangle = reduce.triangulate(x, y[:, 0], rows.weights, intercept)
    return _Total(triangle, rows.dropped, rows.gaps)


def _merge(one: _Total, other: _Total) -> _Total:
    both = one.triangle and other.triangle
    triangle = (
        reduce.merge(one.triangle, other.triangle) if both else one.triangle or other.triangle
    )
    return _Total(triangle, one.dropped + other.dropped, one.gaps + other.gaps)


def _check_rows(n: int, dropped: int, gaps: Counter[str], roles: Roles) -> None:
    if dropped > n:
        worst = sorted(gaps, key=lambda name: (-gaps[name], name))[:5]
        blame = "the most gaps are in " + ", ".join(f"{x!r} ({gaps[x]:,})" for x in worst)
        if worst[0] in roles.predictors:
            blame += f"; to keep those rows, {leave_out(worst[0])}"
        if not n:
            raise InputError(f"no rows are left, since each has a missing value: {blame}")
        message = f"{dropped:,} of {dropped + n:,} rows have a missing value and are dropped"
        warnings.warn(f"{message}: {blame}", stacklevel=4)
    elif not n:
        raise InputError("the data has no rows" + (" of positive weight" if roles.weights else ""))


def _check_columns(encoding: Encoding, intercept: bool) -> None:
    if not encoding.names:
        cause = f": {listed(encoding.terms)} has one level" if encoding.terms else ""
        raise InputError(f"there are no predictors to choose from{cause}")
    if intercept and "Intercept" in encoding.terms:
        raise InputError(
            f"a column is named 'Intercept', as the model's own intercept is; rename it, or "
            f"{leave_out('Intercept')}"
        )


def _needs_rows() -> InputError:
    return InputError(
        "this needs the rows in memory, but Dask input and large files are reduced in blocks; "
        "pass a NumPy array or a pandas frame, such as X.compute()"
    )
