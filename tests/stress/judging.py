"""Run one search, and hold all that it claims against the oracle."""

import re
import warnings
from unittest import mock

import numpy as np

import parsubset
from parsubset.solvers import choice
from tests.stress.oracle import NO, QUASI, RULES, YES, Oracle


class Wrong(Exception):
    """Its arguments are the kind of fault, and the figures that show it."""


def require(condition, kind, figures=""):
    if not condition:
        raise Wrong(kind, figures)


def search(problem, options, wide, notes):
    """Search with the wide solver or without it, or as the product chooses if `wide` is None."""
    name = "_suits_the_wide_solver"
    suits = getattr(choice, name)

    def choose(*arguments, **keywords):
        chosen = suits(*arguments, **keywords) if wide is None else wide
        notes.add("solver: " + (("wide, forced" if wide else "wide") if chosen else "narrow"))
        return chosen

    with mock.patch.object(choice, name, choose), warnings.catch_warnings(action="ignore"):
        shared = {"data": problem.data, "progress": False, **problem.options}
        return parsubset.best_subsets(problem.formula, **shared, **options)


def judge(oracle, options, wide, notes, show=False):
    """Raise Wrong unless the search is right. What is worth counting goes into the set `notes`."""
    ranked = "criterion" in options and not oracle.ridge
    score = oracle.scorer(options) if ranked else lambda value, size: value
    verdicts = {}

    def surely_allowed():
        verdicts.update({model: oracle.allows(model, options) for model in oracle.models.values()})
        sure = [model for model, verdict in verdicts.items() if verdict == YES]
        # A criterion may pass over saturated models.
        return [m for m in sure if not ranked or (m.spare > 0 and score(m.value, m.size) < np.inf)]

    sure = surely_allowed()
    if show:
        for model in sorted(verdicts, key=lambda model: (model.size, model.value)):
            verdict = ("not allowed", "on the edge", "allowed")[verdicts[model]]
            print(model.size, f"{model.value:.12g}", sorted(model.terms), verdict)

    forced = oracle.models.get(oracle.forced(options))
    determined = forced is None or forced.on_edge or oracle.idle(forced, forced.terms)
    try:
        result = search(oracle.problem, options, wide, notes)
    except parsubset.InputError as error:
        scaled = options.get("criterion") == "cp" or oracle.problem.family in QUASI
        # The wide solver serves data on which the full model cannot be fitted.
        plain = Oracle(oracle.problem, shrunken=False) if oracle.ridge and scaled else oracle
        fitted = plain.full.dispersion > 0 and "solver: narrow" in notes
        unscaled = "criterion" in options and scaled and not fitted
        if oracle.ridge and options.get("criterion") == "aicc":  # which may be undefined
            sure = [m for m in sure if oracle.scorer(options)(m.value, m.size) < np.inf]
        data = oracle.problem.data
        crowded = "most cannot be learnt" in str(error) and 2 * data["y"].nunique() > len(data)
        null = oracle.models[frozenset()]
        absorbed = "absorbed factors fit" in str(error) and null.value < 1e-20 * len(data)
        absorbed |= "less its offset" in str(error) and null.value < 1e-20 * len(data)
        absorbed |= "within any group" in str(error) and data.groupby("site").y.nunique().max() == 1
        require(
            not sure or determined or unscaled or crowded or absorbed,
            "good input is refused",
            error,
        )
        notes.add("refused: " + re.sub(r"'[^']*'|\b(x?\d+|f|g)\b", "_", str(error))[:90])
        return
    if show:
        print(result.table.drop(columns="predictors").to_string(), result.stats, sep="\n")
    if determined:
        alone = [oracle.models.get(frozenset([term])) for term in forced.terms]
        harmless = forced.on_edge or oracle.ridge or any(m and m.size == 0 for m in alone)
        terms, live = oracle.problem.terms, oracle.family.live.any(1)
        harmless = harmless or not all(terms[term][live].any() for term in forced.terms)
        require(harmless, "a forced term that others determine is accepted")
        return

    table, finished, gap = result.table, result.stats.finished, options.get("gap", 0)
    name = next(name for name in ("objective", "rss", "deviance") if name in table)
    values, bounds, sizes, proven = (
        table[c].to_numpy() for c in (name, "lower_bound", "size", "proven")
    )
    keys = [frozenset(" + ".join(terms).split()) & oracle.full.terms for terms in table["terms"]]
    require(len(set(keys)) == len(keys), "a model is listed twice")
    require(finished or "time_limit" in options, "the search gave up")
    require(keys or not sure or (RULES & set(options) and not finished), "the table is empty")
    models = [oracle.models.get(key) for key in keys]
    for row, model in enumerate(models):
        about = f"{sorted(keys[row])} of size {sizes[row]} has {values[row]:.12g}"
        require(model, "a model is not allowed", about)
        if not model.on_edge:
            require(model.size == sizes[row], "a size is wrong", f"{about}, not size {model.size}")
            if values[row] < model.range[0]:
                notes.add("the oracle tried the product's coefficients")
                model.refit_from(result.model_at(row))
                sure = surely_allowed()
            about += f", not {model.value:.12g}"
            require(values[row] >= model.range[0], "a value is below the infimum", about)
            require(values[row] <= model.range[1], "a value is above the infimum", about)
        require(verdicts[model] != NO, "a model is not allowed", about)
    if keys and not models[-1].on_edge:
        loss = "rss" if "rss" in table else "deviance"
        listed, own = table[loss].iloc[-1], getattr(result.model_at(len(keys) - 1), loss)
        close = abs(own - listed) <= np.ptp(models[-1].range) + 1e-4 * abs(listed) * bool(
            oracle.ridge
        )
        require(close, "a row differs from its own model", f"{listed} and {own}")

    # The dispersion of a quasi family is known to fewer digits than a deviance is.
    slack = 1e-3 if ranked and oracle.problem.family in QUASI else 0
    for heap in [None] if ranked else sorted({*sizes, *(model.size for model in sure)}):
        rows = [row for row in range(len(keys)) if heap in (None, sizes[row])]
        rivals = [(score(m.range[1], m.size) + slack, m) for m in sure if heap in (None, m.size)]
        rivals.sort(key=lambda rival: rival[0])
        excuses = sorted(score(m.range[1] + gap * abs(m.value), m.size) + slack for _, m in rivals)
        for row, (limit, rival), excuse in zip(rows, rivals, excuses, strict=False):
            if models[row].on_edge:
                continue
            about = f"{sorted(keys[row])} has {values[row]:.12g} and the bound {bounds[row]:.12g}, "
            about += f"but {sorted(rival.terms)} has {rival.value:.12g}"
            value, size = models[row].range[0], sizes[row]
            require(not (proven[row] and score(value, size) > limit), "a proof is false", about)
            bound = bounds[row] - (values[row] - value)
            clipped = bound <= oracle.full.range[1]  # no model of any size is below it
            require(clipped or not score(bound, size) > limit, "a lower bound is false", about)
            require(bound <= models[row].range[1], "a lower bound is above its row", about)
            if finished:
                require(proven[row] or gap, "a finished search has no proof", about)
                require(not score(value, size) > excuse, "the gap is not kept", about)
            if not proven[row]:
                notes.add("searches with a bound short of proof")
        if finished and ranked == ("criterion" in options):
            wanted = min(options.get("top", 0), len(rivals))
            if "within" in options and not gap and not any(m.on_edge for m in verdicts):
                least = np.nanmin(
                    [np.inf, *(score(m.range[0], m.size) for m in verdicts if verdicts[m])]
                )
                wanted = sum(limit < least + options["within"] for limit, _ in rivals)
            require(
                len(rows) >= wanted, "a model is missing", f"{len(rows)} of {wanted}, size {heap}"
            )
    if ranked and keys and options["criterion"] != "adj_r2" and not models[0].on_edge:
        shown = table[options["criterion"] if options["criterion"] in table else "criterion"].iloc[
            0
        ]
        right = score(values[0], sizes[0])
        close = np.isclose(shown, right, 1e-6 + slack, 1e-6) or not np.isfinite(right)
        require(close, "a criterion is wrong", f"{sorted(keys[0])} has {shown}, not {right}")
