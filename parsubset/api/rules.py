"""What the rules on a fit cost, and which of them leaves no model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from parsubset.arrays import Ints
from parsubset.design.design import Design
from parsubset.errors import InputError, Interrupted
from parsubset.options.declare import declared
from parsubset.options.subsets import ModelOptions, SearchOptions
from parsubset.parallel.planner import Planner
from parsubset.parallel.run import load
from parsubset.parallel.stop import Stop
from parsubset.report.rule_words import stated
from parsubset.results.subset_table import SAME_SCORE, Cost, SubsetTable
from parsubset.search.incumbents import as_models, merge
from parsubset.search.rules import Rule
from parsubset.search.solver import Budget
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.problem import Problem
from parsubset.solvers.stepwise import visits

Search = Callable[[Design, SearchOptions], SubsetTable]
TRIAL_SECONDS = 2.0  # for each search that only explains another
# With fewer columns a search needs no help, and with more a step fits too many models.
SEEDED_COLUMNS = range(25, 301)
FIRST_SECONDS = 0.025
SEEDING_SHARE = 0.25  # of the time left


def cost_of_rules(search: Search, table: SubsetTable, seconds: float = TRIAL_SECONDS) -> Cost:
    criterion, request = table.usual_criterion(), table.request
    shared: dict[str, Any] = {"criterion": criterion}
    shared |= {
        name: getattr(request, name) for name in declared(ModelOptions) if name in request._fields
    }
    options = SearchOptions(**shared, time_limit=seconds, n_jobs=1, progress=False)
    free = _trial(search, _keeping(table.design), options)
    own = table.leaders(criterion)[0]
    ahead = abs(table.values(criterion)[own] - free.values(criterion)[0])
    least = free.scores(criterion)[0]  # which is the greater, if that search was cut short
    if table.scores(criterion)[own] <= least + SAME_SCORE * abs(least):
        return Cost(table.terms[own], criterion, 0.0, (), bool(free.found.proven[0]))
    broken, _ = _breaches(
        choose_problem(table.design, request.ridge, request.max_size), free.columns_at(0)
    )
    names = tuple(str(rule.name) for rule in broken)
    return Cost(free.terms[0], criterion, float(ahead), names, bool(free.found.proven[0]))


def refuse_collinear_forced_terms(problem: Problem) -> None:
    """No further term can mend that."""
    is_checked = problem.space.rules and not problem.space.overlapping
    if is_checked and (breach := _forced_breach(problem, ["max_vif", "max_correlation"])):
        raise InputError(breach)


def blame(search: Search, problem: Problem, options: SearchOptions) -> str:
    """Why a search that ended has no model; nothing if the rules are not the cause."""
    design = problem.design
    trial = replace(options, time_limit=TRIAL_SECONDS, checkpoint=None, progress=False, within=None)

    def leaves_none(*rules: str) -> bool:
        try:
            _trial(search, _keeping(design, *rules), trial)
        except InputError:
            return True
        return False

    names = list(design.rules.on_fit)
    if not names or (design.is_whole and leaves_none()):
        return ""
    alone = [name for name in names if design.is_whole and len(names) > 1 and leaves_none(name)]
    rules = " and ".join(stated(design, alone or names))
    text = f"no model of the sizes asked for keeps {rules}"
    if len(alone or names) > 1:
        text += "; each of those leaves none" if alone else " together"
    if breach := _forced_breach(problem, alone or names):
        return f"{text}: {breach}"
    return f"{text}; loosen a rule, or allow smaller models"


def _trial(search: Search, design: Design, options: SearchOptions) -> SubsetTable:
    """If it is interrupted, its models must not pass for those of the user's search."""
    try:
        return search(design, options)
    except Interrupted:
        raise KeyboardInterrupt from None


def _keeping(design: Design, *rules: str) -> Design:
    return replace(design, rules=design.rules.only(*rules), is_whole=False)


def _breaches(problem: Problem, columns: Ints) -> tuple[Rule, int]:
    """Of the model of these columns and the forced ones."""
    forced = problem.space.forced
    found = problem.solver(problem.every_size(len(columns) + forced)).evaluate(columns[None])
    return Rule(int(found.broken[0])), int(found.culprit[0])


def _forced_breach(problem: Problem, names: list[str]) -> str:
    """The first of these rules that the forced terms alone break, if any, and by which term."""
    design, nothing = problem.design, np.arange(0)
    broken = _breaches(problem, nothing)[0] if problem.space.constraints.forced else Rule(0)
    if not (name := next((name for name in names if Rule[name] in broken), None)):
        return ""
    alone = choose_problem(_keeping(design, name), problem.ridge, problem.space.forced)
    term, (rule,) = design.encoding.term_at(_breaches(alone, nothing)[1]), stated(design, [name])
    return f"include has {term!r}, which breaks {rule}; loosen the rule, or do not force the term"


def seed_by_steps(problem: Problem, planner: Planner, options: SearchOptions, stop: Stop) -> None:
    """Under rules the tree's first dives may miss every good model, which forward steps find."""
    design, solver, found = problem.design, planner.solver, []
    is_suited = problem.space.k in SEEDED_COLUMNS and not design.family.is_profiled
    if not (design.rules.on_fit and solver.goal.ranking and is_suited and stop.seconds_left):
        return
    load(solver)
    if planner.starts_alone and options.checkpoint is None:  # many searches end before the steps
        planner.sweep_here(Budget(FIRST_SECONDS, abandoned=lambda: not stop.seconds_left))
    largest = solver.goal.largest
    for visit in (
        () if planner.finished else visits(partial(problem.walk, largest), "forward", 0, largest)
    ):
        found.append(visit.columns)
        if stop.elapsed > stop.seconds_left * SEEDING_SHARE:
            break
    if found:
        planner.incumbents = merge(planner.incumbents, solver.incumbents_of(as_models(found)))
        planner.waiting = solver.root()  # its first branches were chosen by poor limits
