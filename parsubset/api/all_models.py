"""Weigh every model that a search allowed: one by one if that is quick, or else by sampling."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from parsubset.api.chains import Chains
from parsubset.arrays import Floats, Ints
from parsubset.fitting.fits import fit
from parsubset.results.averaging import Weights, totals
from parsubset.results.request import Request
from parsubset.results.subset_table import SubsetTable, df_and_loss_of
from parsubset.search.criteria import Criterion
from parsubset.search.enumeration import term_sets
from parsubset.search.incumbents import ABSENT, as_models, models_in, sizes_of
from parsubset.search.solver import Budget
from parsubset.solvers.by_proxy import solver_for
from parsubset.solvers.choice import choose_problem
from parsubset.solvers.problem import Problem

# The arithmetic to spend on each stage. It is not timed, so that answers repeat.
WORK = 2e10
CHAIN_WORK = 3 * WORK
MOST_AVERAGED = 1024
LEAST_FITS = 5_000
MOST_FITS = 600_000
FITS_AT_ONCE = 50_000
ESTIMATE_COST = 3e5  # under a ridge penalty, each model's degrees of freedom take a call in Python
MOST_LEADERS = 8  # the table's models beside which each term is tried
LANDMARKS = 500  # the good models that the chains may jump between
MOST_NODES = 30_000  # of the search for those
# A term may do better in models that were not tried, so its weight in the others gets this power.
GENEROSITY = 0.5


def weigh_all(table: SubsetTable, criterion: Criterion) -> Weights:
    problem = choose_problem(table.design, table.ridge, table.request.max_size)
    listed = as_models([table.term_numbers(row) for row in table.leaders(criterion)])
    return AllModels(problem, table.request, criterion).shares(listed)


class AllModels:
    """Sets of terms are rows of their numbers, like models."""

    def __init__(self, problem: Problem, request: Request, criterion: Criterion) -> None:
        self._problem = problem
        self._request = request
        self._criterion = criterion
        self._rules = problem.space.constraints
        self._count = len(self._rules.widths)
        self._solver = problem.solver(problem.every_size(request.max_size))

    def shares(self, listed: Ints) -> Weights:
        """`listed` has the sets of the search's table, best first."""
        largest = self._solver.goal.largest
        sets = term_sets(self._problem.space, largest, self._affordable(largest // 2 + 1))
        if sets is None:
            return self._sampled(listed)
        parts = np.array_split(sets, len(sets) // FITS_AT_ONCE + 1)
        weights = softmax(np.concatenate([self._log_weights(part) for part in parts]))
        return self._weights(totals(sets, weights, self._count), 0.0, sets, weights)

    def _weights(
        self, shares: Floats, errors: Floats | float, sets: Ints, weights: Floats
    ) -> Weights:
        """Of too many sets, an even sample by their weights stands for all."""
        if len(sets) > MOST_AVERAGED:
            marks = (np.arange(10 * MOST_AVERAGED) + 0.5) / (10 * MOST_AVERAGED) * weights.sum()
            places, counts = np.unique(np.searchsorted(weights.cumsum(), marks), return_counts=True)
            sets, weights = sets[places], counts / counts.sum()
        found = self._solver.evaluate(self._rules.heads[sets[weights > 0]], warm=True)
        models = self._problem.design.encoding.recoded(found.models)
        return Weights(shares, errors, models, np.log(weights[weights > 0]))

    def _sampled(self, listed: Ints) -> Weights:
        size = int(self._rules.widths[listed[0][listed[0] != ABSENT]].sum()) + 2
        neighbours, term_logs = self._neighbours(listed[:MOST_LEADERS], size)
        landmarks = self._landmarks([*listed[:LANDMARKS], *neighbours], size)
        best = self._log_weights(landmarks, rough=True).max()
        promise = np.exp(GENEROSITY * np.minimum(term_logs - best, 0))
        promise[np.isinf(term_logs)] = 1  # it fitted in nowhere, so nothing is known of it
        chains = Chains(self._log_weights, self._rules, landmarks)
        return self._weights(*chains.shares(promise, self._affordable(size, CHAIN_WORK)))

    def _neighbours(self, leaders: Ints, size: int) -> tuple[list[Ints], Floats]:
        """Let each term join a leading set, or replace a member.

        Among thousands of terms, the chains would seldom try those that matter. Returns the best
        of these sets, and the greatest log weight that each term reached.
        """
        most_bases = self._affordable(size, rough=True) // self._count
        bases: dict[frozenset[int], None] = {}
        for row in leaders:
            terms = frozenset(row.tolist()) - {ABSENT}
            if not bases or len(bases) + len(terms) < most_bases:
                bases |= dict.fromkeys([terms, *(terms - {term} for term in terms)])
        best: list[Ints] = []
        term_logs = np.full(self._count, -np.inf)
        for base in bases:
            outsiders = np.delete(np.arange(self._count), list(base))
            members = np.tile(np.array(list(base), int), (len(outsiders), 1))
            sets = np.column_stack([members, outsiders])
            logs = self._log_weights(sets, rough=True)
            term_logs[outsiders] = np.maximum(term_logs[outsiders], logs)
            best.extend(sets[np.argsort(-logs)[:LANDMARKS]])
        return best, term_logs

    def _landmarks(self, known: list[Ints], size: int) -> Ints:
        """The best sets that a short search finds beside these.

        Collinear columns make several peaks of weight, with no easy steps between them.
        """
        goal = self._solver.goal
        ranking = self._problem.criteria.ranking(self._criterion, goal.largest)
        sizes = np.isfinite(ranking.offset) & self._problem.space.possible_sizes(goal.largest)
        sizes[: self._request.min_size] = False
        solver = solver_for(
            self._problem, replace(goal, sizes=sizes, top=LANDMARKS, ranking=ranking)
        )
        incumbents = solver.incumbents_of(self._rules.heads[as_models(known)])
        nodes = min(int(WORK / self._problem.fit_cost(size) / self._count), MOST_NODES)
        if nodes:
            incumbents = solver.sweep(incumbents, solver.root(), Budget(nodes=nodes)).incumbents
        models = models_in(solver.goal, incumbents)
        sets = {self._rules.terms_of(model[model != ABSENT]): None for model in models}
        return as_models(list(sets))

    def _affordable(self, size: int, work: float = WORK, rough: bool = False) -> int:
        """How many models of this size may be weighed."""
        cost = self._problem.fit_cost(size)
        if self._request.ridge and not rough:
            cost += ESTIMATE_COST
        return int(np.clip(work / cost, LEAST_FITS, MOST_FITS))

    def _log_weights(self, sets: Ints, rough: bool = False) -> Floats:
        """Each set gains the terms that it needs. `rough` takes the objective for the loss."""
        found = self._solver.evaluate(self._rules.heads[sets], warm=True)
        sizes = sizes_of(found.models)
        allowed = found.allowed & (sizes >= self._request.min_size)
        sizes = sizes[allowed]
        df, loss = sizes.astype(float), found.objective[allowed]
        if self._request.ridge and allowed.any() and not rough:
            models = [row[:size] for row, size in zip(found.models[allowed], sizes, strict=True)]
            df, loss = df_and_loss_of(fit(self._problem.design, models, self._request.ridge))
        logs = np.full(len(sets), -np.inf)
        logs[allowed] = -0.5 * self._problem.criteria.scores(self._criterion, sizes, df, loss)
        return logs
