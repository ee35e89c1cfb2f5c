"""`validate`: Efron's bootstrap of optimism (1983), with the whole search inside each sample."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from parsubset.api.reading import read
from parsubset.api.subsets import as_result
from parsubset.arrays import Floats
from parsubset.data.grouping import project
from parsubset.design.design import Design
from parsubset.errors import Interrupted
from parsubset.fitting.calibration import Smoother
from parsubset.options.declare import takes
from parsubset.options.selection import Validate
from parsubset.options.subsets import SearchOptions, Where
from parsubset.results.judging import Predictions, times_for
from parsubset.results.model import Model
from parsubset.results.optimism import Validation
from parsubset.selection.bootstrap import resampled
from parsubset.selection.one_model import check_samples, search_one, search_options
from parsubset.selection.resampling import over_samples

GROUPS_LEFT_OUT = (
    "A new cluster has no known effect, so the random intercepts predict nothing here."
)
FACTORS_REFITTED = "The absorbed factors' effects are those of the rows being scored."


class Yardstick(NamedTuple):
    """The same measures and points of the calibration curves, for any model and rows."""

    times: Floats | None
    scores_times: bool  # or else the one time serves only the curve
    smoothers: list[Smoother]

    def predictions(self, model: Model, design: Design) -> Predictions:
        sample, linear = design.sample, model._linear()
        if sample.clusters is None or sample.groups is None:
            return Predictions.of(model, design, linear.on(sample)[:, 0], self.times)
        eta = linear._replace(effects=()).on(sample)[:, 0]
        if not design.response.random:
            y = sample.y[:, None]
            eta = y - project(sample.groups, sample.mass, y - eta).residuals
        return Predictions.of(model, design, eta)

    def figures(self, found: Predictions) -> tuple[dict[str, float], Floats]:
        pairs = zip(self.smoothers, found.outcomes, strict=True)
        curves = np.concatenate([smoother.curve(outcome) for smoother, outcome in pairs])
        if self.times is not None and not self.scores_times:
            found = found._replace(outcomes=[])
        return found.measures(), curves


class Repeat(NamedTuple):
    """What one sample's model is, and how much better it looks there than on all the rows."""

    terms: list[int]
    proven: bool
    separated: bool
    measures: Floats
    curves: Floats


@takes(Validate)
def validate(options: Validate) -> Validation:
    """How well the chosen model will predict, once the flattery of choosing and fitting it is gone.

    Each bootstrap sample repeats the whole search. The mean by which its model does better on that
    sample than on all the rows is the optimism. Without `size` or `criterion`, the default
    criterion of `Result.best` chooses.

    Returns
    -------
    Validation
        Its `table` has a row a measure: `apparent`, `optimism` and `corrected`.

    Raises
    ------
    parsubset.Interrupted
        On Ctrl-C or SIGTERM. Its `result` is the validation by the samples that were done.

    Examples
    --------
    >>> x, noise = np.split(np.random.default_rng(0).normal(size=(80, 9)), [8], axis=1)
    >>> checked = validate(x, x[:, 1] + noise[:, 0], samples=50)
    >>> bool(checked.table.loc["r2", "optimism"] > 0), checked.frequency.head(1).to_dict()
    (True, {'x1': 1.0})
    """
    design = read(options, needs_rows=True)
    times = times_for(design, options.times, needs_outcomes=True)
    whole = search_one(design, search_options(options, design, Where.among(options)))
    result = as_result(whole)
    yardstick = Yardstick(times, options.times is not None, [])
    own = yardstick.predictions(result.model_at(0), design)
    yardstick = yardstick._replace(smoothers=list(map(Smoother.of, own.outcomes)))
    measures, curves = yardstick.figures(own)

    task = partial(_repeat, design, search_options(options, design), yardstick, options.seed)
    outcomes = over_samples(task, range(options.samples), "samples", options)
    repeats = list(outcomes.values.values())
    unproven = sum(not repeat.proven for repeat in repeats)
    check_samples(outcomes, unproven, "samples")

    index = pd.Index(list(measures), name="measure")
    table = _corrected(np.array([*measures.values()]), [one.measures for one in repeats], index)
    points = [smoother.points for smoother in yardstick.smoothers]
    index = pd.Index([one.name for one in own.outcomes], name="outcome").repeat([*map(len, points)])
    calibration = _corrected(curves, [one.curves for one in repeats], index)
    calibration.insert(0, "predicted", np.concatenate(points))
    chosen = np.array([term for repeat in repeats for term in repeat.terms], int)
    shares = np.bincount(chosen, minlength=len(whole.term_names)) / len(repeats)
    frequency = pd.Series(shares, pd.Index(whole.term_names, name="term"), name="frequency")
    frequency = frequency.sort_values(ascending=False, kind="stable")

    undefined = np.isnan([one.measures for one in repeats]).sum(axis=0)
    remarks = [
        f"{count} of the samples give no {name}, and have no part in its optimism."
        for name, count in zip(measures, undefined, strict=True)
        if count and np.isfinite(measures[name])
    ]
    if design.response.clusters and design.response.groups:
        remarks.append(GROUPS_LEFT_OUT if design.response.random else FACTORS_REFITTED)
    if separated := sum(repeat.separated for repeat in repeats):
        remarks.append(
            f"In {separated} of the samples a coefficient is infinite, which may lower the "
            "corrected slope."
        )
    if outcomes.faults:
        remarks.append(f"{len(outcomes.faults)} more samples gave no model.")
    if unproven:
        remarks.append(f"In {unproven} of the samples the model is not proven best.")
    if outcomes.interrupted:
        remarks.append(f"It was interrupted after {len(repeats)} of {options.samples} samples.")
    scored = () if times is None or options.times is None else tuple(times.tolist())
    found = Validation(result, table, calibration, frequency, len(repeats), tuple(remarks), scored)
    if outcomes.interrupted:
        raise Interrupted(found)
    return found


def _repeat(
    design: Design, options: SearchOptions, yardstick: Yardstick, seed: int, number: int
) -> Repeat:
    part = resampled(design, seed, number)
    result = search_one(part, options)
    model = result.model_at(0)
    (own, own_curves), (other, curves) = (
        yardstick.figures(yardstick.predictions(model, rows)) for rows in (part, design)
    )
    excess = np.subtract([*own.values()], [*other.values()])
    return Repeat(
        result.term_numbers(0), model.proven, bool(model.infinite), excess, own_curves - curves
    )


def _corrected(apparent: Floats, excesses: list[Floats], index: pd.Index) -> pd.DataFrame:
    optimism = pd.DataFrame(excesses).mean().to_numpy()
    columns = {"apparent": apparent, "optimism": optimism, "corrected": apparent - optimism}
    return pd.DataFrame(columns, index)
