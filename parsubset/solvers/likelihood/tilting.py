"""Multipliers on a node's coefficients, which choose the point at which it is linearised.

Without ranges they are the parent's relaxed z. The chords then lose a share only of the distance
from there to a subset, and not of all that from the full model.

With ranges they keep the fit to the coefficients' signs.
A multiplier of the forbidden sign times its coefficient is never positive in an allowed model. So
with those terms added, the least deviance is still no higher than any of theirs.
"""

import math

from parsubset.compiled.native import compiled, inlined
from parsubset.compiled.rows import dot, fill, row_at
from parsubset.fitting.dual import ROUNDING
from parsubset.fitting.newton import ITERATIONS, descend, penalty_at, solve_for_step, start
from parsubset.fitting.state import NEAR, Regression
from parsubset.solvers.likelihood.state import LikelihoodSearch
from parsubset.solvers.offers import keep_as_guess, use_columns
from parsubset.solvers.perspective.state import Node

CENTRING_STEPS = 8
# The centre goes this share of the way, and the second times the mean damping: where rows are
# heavily damped, the full model would be out of range from the relaxed solution.
LEAST_CENTRING, CENTRING = 0.5, 0.6
WORTH_A_FIT = 1.0  # of the deviance
SEPARATING = 1e3  # a variance counts as this at most, or Wald's measure would miss such a column


@compiled
def start_node(search: LikelihoodSearch, node: Node) -> None:
    """Begin the fit of all a node's columns from the guess, with their multipliers."""
    fit = search.fit
    use_columns(search, search.members, node.fixed + node.free)
    fit.given = fit.intercepts + node.fixed
    start(fit, False)
    fit.objective -= penalty_at(fit, fit.beta)
    fill(fit.tilt, fit.size, 0.0)
    for slot in range(node.free):
        fit.tilt[fit.given + slot] = search.tilt[int(node.columns[slot])]
        fit.tilted |= fit.tilt[fit.given + slot] != 0
    fit.objective += penalty_at(fit, fit.beta)
    search.centred = fit.tilted and not search.ranged


@compiled
def untilt(fit: Regression) -> None:
    """Stay at this point, with the gradient and the step of the objective itself."""
    for j in range(fit.size):
        term = 2 * fit.tilt[j] * fit.beta[j]
        fit.objective -= term + ROUNDING * abs(term)
    fit.tilted = fit.has_gradient = False
    solve_for_step(fit)


@compiled
def fit_at_centre(search: LikelihoodSearch) -> bool:
    """Returns whether a fit came near to where the parent's relaxed z is the gradient."""
    fit = search.fit
    if descend(fit, math.inf, search.damping, search.close_enough, CENTRING_STEPS) != NEAR:
        return False
    untilt(fit)
    return True


@compiled
def keep_centre(search: LikelihoodSearch, node: Node, is_priced: bool) -> None:
    """Make the relaxed solution the children's centre, or else the full model."""
    share = min(LEAST_CENTRING + CENTRING * search.mean_damping, 1.0)
    for slot in range(node.free):
        z = search.heading[slot] * node.dual[search.leader_of[slot]]
        search.tilt[int(node.columns[slot])] = share * z if is_priced else 0.0


@inlined
def is_forbidden(search: LikelihoodSearch, column: int, value: float) -> bool:
    return value != 0 and (search.most[column] if value > 0 else search.least[column]) == 0


@compiled
def retilt(search: LikelihoodSearch, node: Node) -> bool:
    """If that would gain enough, fit without the columns of the wrong sign. Their slopes there are
    multipliers under which the fit with them is the same."""
    fit, side, gain, count = search.fit, node.backward, 0.0, node.fixed
    for place in range(node.fixed):
        search.order[place] = search.members[place]
    for slot in range(node.free):
        column, slope, variance = int(node.columns[slot]), side.rhs[slot], side.diagonal[slot]
        search.order[count] = column
        is_pinned = is_forbidden(search, column, slope + variance * search.tilt[column])
        search.verdict[slot], count = is_pinned, count + (not is_pinned)
        if is_pinned or search.tilt[column]:
            gain += slope**2 / min(variance, SEPARATING)
    if not gain > WORTH_A_FIT:
        return False
    keep_as_guess(search, search.members, node.fixed + node.free, fit.beta)
    use_columns(search, search.order, count)
    start(fit, False)
    descend(fit, math.inf, fit.ones, search.close_enough, ITERATIONS)
    keep_as_guess(search, search.order, count, fit.beta)
    for slot in range(node.free):
        column = int(node.columns[slot])
        search.tilt[column] = 0.0
        if search.verdict[slot]:
            slope = dot(row_at(search.x[column]), fit.residual, fit.length)
            search.guess[column] = 0.0
            search.tilt[column] = slope if is_forbidden(search, column, slope) else 0.0
    start_node(search, node)
    return True
