"""A quick seeded part of `python -m tests.stress`, and proof that it can fail."""

import threading
from collections import Counter
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest

from tests.stress import judging
from tests.stress.drawing import FAMILIES, draw_problem
from tests.stress.oracle import NO, YES, Oracle
from tests.stress.running import Case, draw_jobs, run


def test_searches_agree_with_enumeration():
    counts = run(draw_jobs(300, 1, list(FAMILIES), "any", True), patience=60)
    assert (counts["searches"], counts["wrong"], counts["unfinished"]) == (300, 0, 0)


def test_rare_problems_that_once_went_wrong():
    problems = [
        ("cox", 5000101),  # risk sets cancel a column
        ("multinomial", 7000066),  # a steep fit
        ("multinomial", 11000016),  # a class that separates
        ("multinomial", 101000061),  # a level with one class
        ("multinomial", 104000191),  # a slope on a separated column is huge
        ("gaussian", 103000000),  # the shift uses up a near copy's pivot
        ("multinomial", 206000061),  # a column that is only rounding would run to 1e17
        ("multinomial", 101000048),  # a finite slope beside infinite ones
        ("multinomial", 403000061),  # two columns separate only together
        ("cox", 103000122),  # likewise
        ("cox", 1019000135),  # a column separates, and its near copy does not
        ("binomial", 1026000300),  # a large positive coefficient runs to minus infinity
        ("multinomial", 1019000035),  # only a class's intercept is flat
        ("poisson", 1026000106),  # a column with an outlier has a slight share in a separation
        ("gaussian", 1019000156),  # a VIF is infinite beside a near copy
        ("fixed_theta", 1015000320),  # an exact fit ends before its flat column is replaced
        ("multinomial", 1012000126),  # a slope of rounding, through a huge one on another column
        ("multinomial", 509000060),  # steps gain from the rounding of near copies
        ("ordinal", 302000062),  # steps cross an outlier's bend
        ("quasibinomial", 203000003),  # forced terms saturate the model
        ("quasibinomial", 1022000341),  # two separations beside a near copy
        ("cox", 2005000278),  # a light row is separated
        ("ordinal", 2007000270),  # a separated factor has no test
        ("multinomial", 2000283),  # columns that are each spent gain together
        ("ordinal", 4000876),  # thresholds run apart
        ("fixed_theta", 4004000463),  # a marginal sign is below the null model's last digits
        ("quasibinomial", 5003000055),  # a light row leaps its bend at every step
        ("multinomial", 5001002284),  # an outlier's η runs to 6e8
    ]
    jobs = [[Case(*problem, index, "any", 1) for index in range(10)] for problem in problems]
    counts = run(jobs, patience=60)
    assert (counts["searches"], counts["wrong"], counts["unfinished"]) == (10 * len(problems), 0, 0)


@pytest.mark.parametrize(
    "kind", ["binomial", "poisson", "tweedie", "cox", "late_entry", "ordinal", "multinomial"]
)
def test_every_model_names_the_coefficients_that_can_run_for_ever(kind):
    problems = (draw_problem(kind, seed) for seed in range(300))
    problems = (p for p in problems if {"separation", "quasi_separation"} & set(p.features))
    seen = Counter()
    for problem in islice((p for p in problems if not {"ridge", "groups"} & set(p.options)), 6):
        with np.errstate(all="ignore"):
            oracle = Oracle(problem)
            found = judging.search(problem, {"top": 4, "max_size": 2, "n_jobs": 1}, False, set())
            for row, terms in enumerate(found.table["terms"]):
                model = oracle.models[frozenset(" + ".join(terms).split()) & oracle.full.terms]
                for term in model.terms & set(problem.numeric) if model.is_plain else ():
                    falls, rises = model.escapes[model.owner == term][0]
                    coef = found.model_at(row).coef
                    own = coef[coef.index.str.split(":").str[0] == term]
                    assert falls != NO or not (own == -np.inf).any() or kind == "multinomial"
                    assert rises != NO or not (own == np.inf).any() or kind == "multinomial"
                    if YES in (falls, rises) or falls == rises == NO:
                        assert np.isinf(own).any() == (YES in (falls, rises))
                        seen[YES in (falls, rises)] += 1
    assert seen[True]
    assert seen[False]


def hang(pipe, patience, show):
    pipe.send(patience)
    threading.Event().wait()


def test_each_search_that_hangs_is_ended_and_counted(monkeypatch):
    monkeypatch.setattr("tests.stress.running.work", hang)
    counts = run(draw_jobs(2, 1, ["cox"], "any", False), patience=0)
    assert (counts["searches"], counts["unfinished"]) == (2, 2)


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("above the infimum", lambda t: t.assign(deviance=t.deviance * 1.00001)),
        ("below the infimum", lambda t: t.assign(deviance=t.deviance * 0.99999)),
        ("proof is false", lambda t: t.drop(index=1)),
        ("lower bound is false", lambda t: t.drop(index=1).assign(proven=t["size"] == 0)),
        ("missing", lambda t: t.drop(index=2)),
        ("listed twice", lambda t: t.iloc[[0, 1, 1]]),
    ],
)
def test_a_spoilt_table_is_wrong(monkeypatch, fault, spoil):
    options, notes = {"top": 2, "n_jobs": 1}, set()
    with np.errstate(all="ignore"):
        oracle = Oracle(draw_problem("poisson", 3))
        judging.judge(oracle, options, None, notes)
        found = judging.search(oracle.problem, options, None, notes)
        table = spoil(found.table)
        model_at = lambda row: found.model_at(table.index[row])  # noqa: E731
        spoilt = SimpleNamespace(table=table, stats=found.stats, model_at=model_at)
        monkeypatch.setattr(judging, "search", lambda *_: spoilt)
        with pytest.raises(judging.Wrong, match=fault):
            judging.judge(oracle, options, None, notes)
