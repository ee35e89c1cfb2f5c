"""Newton's method with a line search: the one step control, and the one test of convergence."""

import math

from parsubset.compiled.columns import multiply
from parsubset.compiled.native import Row, call_at, compiled, inlined
from parsubset.compiled.rows import add_multiple, combine, copy, dot, fill
from parsubset.compiled.simd import LANES, load, splat, store, total
from parsubset.fitting.dual import ROUNDING, raise_floor, share_of_step
from parsubset.fitting.hessian import NEGLIGIBLE, find_gradient, form_hessian, peak_of
from parsubset.fitting.loss import INFORMATION, LOSS, deviance_at_trial, find_chords
from parsubset.fitting.rows import EPSILON
from parsubset.fitting.state import ABOVE, BELOW, CONVERGED, FAILED, NEAR, Regression

ITERATIONS = 400  # a fit needs about six, and a separated one a few dozen
PATIENCE = 100  # a fit with more may be chasing the rounding of its own columns
ATTEMPTS, HALVINGS = 4, 40
SHORT_STEP, LONGEST_STEP = 0.5, 20.0  # in η; the second is beyond the size that η has already
BEND = 1.0  # the range of η in which a row's loss has most of its curvature
# A light row can leap its bend at every step, and so cut each short. Small steps land it there.
WARY_STEP, WARY_STEPS = 4.0, 25
VAST = 1e6  # steps to a greater η leave their rounding in the other rows
# Below this deviance the classes may be separated, and doubling every coefficient then squares it.
NEARLY_EXACT = 4.0
# A step that gains this much more than predicted is doubled, which hurries past separated rows.
UNDERSHOT, DOUBLINGS = 1.1, 20
# A Hessian serves until η has drifted this far; in a rough fit further, but for only a few steps.
STALE, ROUGHLY_STALE, ROUGH_STEPS = 0.1, 1.5, 4
FRESH = 0.3  # the drift of the one with which a rough fit ends; among risk sets, none
# As shares of the objective: the decrement at which a fit stops, and the gap to its dual point.
SETTLED, CERTAIN = 1e-14, 1e-10
# The step to a rough fit's dual point may use this share of any mean's room.
REPAIR_SHARE = 0.3
# Along a direction that separates, a finished fit's curvature is far below this share of its loss.
FLAT = 1e-11


@compiled
def penalty_of(fit: Regression, left: Row, right: Row) -> float:
    first = fit.intercepts
    return fit.ridge * dot(left + first, right + first, fit.size - first)


@compiled
def penalty_at(fit: Regression, beta: Row) -> float:
    """All that the objective has beside the deviance."""
    tilt = 2 * dot(fit.tilt, beta, fit.size) if fit.tilted else 0.0
    return penalty_of(fit, beta, beta) + tilt


@compiled
def to_raw(fit: Regression, target: Row, coefficients: Row) -> None:
    """The raw columns' coefficients, from those of the fitted ones."""
    if not fit.rebased:
        return copy(target, coefficients, fit.size)
    for j in range(fit.size):
        target[j] = dot(fit.reading + j * fit.stride, coefficients, fit.size)


@compiled
def move_to_beta(fit: Regression) -> None:
    """Begin a fit of the `raw` columns at `beta`."""
    for j in range(fit.size):
        fit.columns[j], fit.rounding[j] = fit.raw[j], fit.tolerance[j]
        fit.squares[j], fit.rebased_at[j] = 1.0, math.inf
    multiply(fit.trial, fit.raw, fit.size, fit.beta, fit.length)
    add_multiple(fit.trial, 1.0, fit.offset, fit.length)
    fit.objective = deviance_at_trial(fit, LOSS) + penalty_at(fit, fit.beta)
    fit.eta, fit.trial = fit.trial, fit.eta
    fit.rebased, fit.drift, fit.floor = False, math.inf, 0.0


@compiled
def start(fit: Regression, cold: bool) -> None:
    """As `move_to_beta`; but at the null model if `cold`, or if that is better."""
    if not cold:
        move_to_beta(fit)
    if cold or not fit.objective < fit.null_objective:
        fill(fit.beta, fit.size, 0.0)
        for j in range(fit.intercepts):
            fit.beta[j] = fit.null_beta[j]
        move_to_beta(fit)
        fit.null_objective = fit.objective


@inlined
def solve_for_step(fit: Regression) -> None:
    find_gradient(fit)
    combine(fit.step, fit.gradient, fit.inverse, fit.stride, fit.size, fit.size)
    to_raw(fit, fit.change, fit.step)
    fit.decrement = dot(fit.gradient, fit.step, fit.size)


@compiled
def find_step(fit: Regression) -> None:
    solve_for_step(fit)
    multiply(fit.direction, fit.columns, fit.size, fit.step, fit.length)
    fit.reach = 0.0 if fit.quadratic else peak_of(fit, fit.direction, fit.ones)
    fit.meter.work += fit.length * fit.size // 8


@compiled
def objective_along(fit: Regression, length: float) -> float:
    for row in range(0, fit.length, LANES):
        move = length * load(fit.direction + row) if length else splat(0.0)
        store(fit.trial + row, load(fit.eta + row) + move)
    for c in range(0, fit.size, LANES):
        store(fit.trial_beta + c, load(fit.beta + c) + length * load(fit.change + c))
    penalty = penalty_at(fit, fit.trial_beta) + length * fit.toll
    return deviance_at_trial(fit, LOSS) + penalty


@compiled
def is_rising(fit: Regression) -> bool:
    """Whether the objective rises along the step, at the latest trial."""
    tilt = dot(fit.tilt, fit.change, fit.size) if fit.tilted else 0.0
    penalty = penalty_of(fit, fit.trial_beta, fit.change) + tilt + fit.toll / 2
    return not dot(fit.residual, fit.direction, fit.length) >= penalty


@inlined
def back_to_bend(fit: Regression, length: float) -> float:
    """Far from its bend an outlier has no curvature, and whole steps would cross it to and fro."""
    short = 0.0
    for _ in range(HALVINGS):
        if (length - short) * fit.reach < BEND:
            break
        tried = (short + length) / 2
        objective_along(fit, tried)
        short, length = (short, tried) if is_rising(fit) else (tried, length)
    return length


@compiled
def take_step(fit: Regression, asked: float) -> float:
    """Move about so far along the step. Returns how far, or 0 if no move lowers the objective."""
    longest = 1.0 if fit.toll else math.inf  # a convex penalty is below its chord only that far
    if not fit.reach < SHORT_STEP:
        longest = min((LONGEST_STEP + peak_of(fit, fit.eta, fit.ones)) / fit.reach, longest)
    allowed = fit.objective + ROUNDING * abs(fit.objective) + 0.1 * fit.exact_level
    length = asked = min(asked, longest)
    reached = objective_along(fit, length)
    if length * fit.reach > LONGEST_STEP and is_rising(fit):
        length = back_to_bend(fit, length)
        reached = objective_along(fit, length)
    for _ in range(HALVINGS):
        if reached <= allowed:
            break
        length /= 2
        reached = objective_along(fit, length)
    if not (reached <= allowed and length > 0):
        objective_along(fit, 0.0)
        return 0.0
    undershot = (
        fit.reach * length > SHORT_STEP and fit.objective - reached > UNDERSHOT * fit.decrement
    )
    for _ in range(DOUBLINGS if undershot and length == asked else 0):
        if length == longest:
            break
        further = objective_along(fit, min(2 * length, longest))
        if not further < reached:
            objective_along(fit, length)
            break
        length, reached = min(2 * length, longest), further
    copy(fit.beta, fit.trial_beta, fit.size)
    fit.eta, fit.trial = fit.trial, fit.eta
    fit.objective, fit.drift = reached - length * fit.toll, fit.drift + length * fit.reach
    return length


@inlined
def try_doubling(fit: Regression) -> bool:
    """Newton's steps crawl along a narrow margin, where risk sets lose the Hessian's digits too."""
    copy(fit.change, fit.beta, fit.size)
    for row in range(0, fit.length, LANES):
        store(fit.direction + row, load(fit.eta + row) - load(fit.offset + row))
    reached = objective_along(fit, 1.0)
    if reached < fit.objective / 2:
        fit.objective, fit.drift = reached, math.inf
        copy(fit.beta, fit.trial_beta, fit.size)
        fit.eta, fit.trial = fit.trial, fit.eta
        return True
    objective_along(fit, 0.0)
    return False


@inlined
def damped_length(fit: Regression) -> float:
    """A damped Hessian overshoots, so the step's length comes from the true curvature."""
    bends = splat(0.0)
    for row in range(0, fit.length, LANES):
        bends += load(fit.variance + row) * load(fit.direction + row) * load(fit.direction + row)
    bend = total(bends) + penalty_of(fit, fit.change, fit.change) + NEGLIGIBLE
    return min(max(fit.decrement / bend, 0.05), 1.0)


@inlined
def blur_of(fit: Regression) -> float:
    squares = dot(fit.beta, fit.beta, fit.size) * dot(fit.residual, fit.residual, fit.length)
    return EPSILON * math.sqrt(squares)


@inlined
def is_abandoned(fit: Regression) -> bool:
    """A separated fit of many rows can take hundreds of steps, where most take six."""
    meter = fit.meter
    if meter.ask and meter.work > meter.ask_at:
        call_at(meter.ask, 0, 0)
    return meter.abandoned


@compiled
def descend(fit: Regression, cutoff: float, damping: Row, enough: float, steps: int) -> int:
    """Take up to so many steps, and say how the fit ended.

    If the decrement `enough` is not 0, the fit is rough: it ends as soon as a dual point is near,
    or the classes look separated. Otherwise it ends at its least objective, or below a cutoff.
    """
    before, age = math.inf, 0
    for taken in range(steps):
        fit.dual, fit.distance = -math.inf, math.inf
        fit.blur = blur_of(fit) if taken > PATIENCE else 0.0
        if fit.objective < fit.exact_level / 2:
            return CONVERGED
        if fit.objective < cutoff < math.inf and not enough:
            return BELOW
        is_old = enough and age == ROUGH_STEPS
        if is_old or not fit.drift <= (ROUGHLY_STALE if enough else STALE):
            form_hessian(fit, damping)
            age = 0
        if is_abandoned(fit):
            break
        find_step(fit)
        noise = ROUNDING * fit.objective + fit.exact_level
        settled = fit.decrement < SETTLED * fit.objective + 1e-3 * fit.exact_level
        settled = not enough and (settled or before <= fit.decrement < noise)
        if settled or fit.objective - fit.decrement > cutoff:
            raise_floor(fit)
        if fit.floor > cutoff:
            return ABOVE
        if settled and fit.objective - fit.dual < CERTAIN * fit.objective + 10 * fit.exact_level:
            return CONVERGED
        if fit.decrement < enough and fit.drift > (0.0 if fit.coupled else FRESH):
            fit.drift = math.inf
            continue
        if fit.decrement < enough:
            find_chords(fit)
            if share_of_step(fit, 0.0) < REPAIR_SHARE:
                return NEAR
        before, age, was_fresh = fit.decrement, age + 1, fit.drift == 0
        length = damped_length(fit) if enough else 1.0
        if taken >= PATIENCE and taken % PATIENCE < WARY_STEPS and fit.reach > WARY_STEP:
            length = min(WARY_STEP / fit.reach, length)
        moved = take_step(fit, length)
        may_separate = fit.objective < NEARLY_EXACT and not (fit.quadratic or fit.ridge)
        if may_separate and try_doubling(fit) and enough:
            return BELOW
        if not moved and was_fresh and fit.drift == 0:
            break
        if settled or not moved:  # only a new Hessian can show that a column has become level
            fit.drift = math.inf
    return FAILED


@inlined
def converge(fit: Regression, cutoff: float) -> int:
    """Find the least objective, or its infimum, or which side of a finite cutoff it is on."""
    ending = FAILED
    for attempt in range(ATTEMPTS):
        if attempt:  # from the raw columns, since those that replaced them have served badly
            start(fit, False)
        ending = descend(fit, cutoff, fit.ones, 0.0, ITERATIONS)
        is_blurred = ending == CONVERGED and not attempt and fit.rebased and not fit.quadratic
        is_blurred = is_blurred and peak_of(fit, fit.eta, fit.ones) > VAST
        if (ending != FAILED and not is_blurred) or fit.meter.abandoned:
            break
    fit.objective = max(fit.objective, 0.0)
    return ending


@compiled
def conclude(fit: Regression) -> None:
    """After a fit: square its coefficients' error, and invert its expected information."""
    if fit.distance < math.inf:
        take_step(fit, 1.0)
    copy(fit.trial, fit.eta, fit.length)
    deviance_at_trial(fit, INFORMATION)
    fill(fit.rebased_at, fit.size, math.inf)  # a column that was replaced long ago may be stale
    form_hessian(fit, fit.ones)
    least = FLAT * fit.objective + 1e3 * fit.exact_level
    fit.may_separate = fit.rebased
    for j in range(fit.size):
        fit.may_separate |= not 0 < fit.inverse[j * (fit.stride + 1)] * least < 1
    fit.may_separate &= not (fit.ridge or fit.quadratic)
