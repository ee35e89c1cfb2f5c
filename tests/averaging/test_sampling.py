import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest

from parsubset import average_models
from parsubset.api import weights
from parsubset.search.workspace import Workspace
from tests.results.sample import ROWS


def collinear(rows, columns, **options):
    """Each column has a near copy, so the weight has several peaks."""
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns))
    x[:, 1::2] = x[:, ::2] + 0.2 * x[:, 1::2]
    y = x[:, 0] - 0.6 * x[:, 2] + rng.normal(size=rows)
    return average_models(x, y > 0 if "family" in options else y, **options)


AVERAGES = {
    "collinear": lambda: collinear(60, 16, g=60, model_prior="beta-binomial"),
    "own priors": lambda: collinear(60, 12, criterion="aic", model_prior=np.linspace(0.1, 0.9, 12)),
    "wide": lambda: collinear(50, 150, criterion="aic", max_size=2),
    "ridge": lambda: collinear(50, 10, criterion="aic", ridge=10),
    "signs": lambda: collinear(50, 10, criterion="aic", signs=1),
    "logistic": lambda: collinear(150, 10, criterion="aic", family="binomial", include=["x4"]),
    "interactions": lambda: average_models("y ~ (a + b + f + g)**2", data=ROWS, criterion=1.0),
    "one size": lambda: collinear(60, 12, criterion="aic", min_size=3, max_size=3),
    "exclusive": lambda: collinear(60, 12, criterion="aic", exclusive=[["x0", "x1"], ["x2", "x3"]]),
}


@pytest.mark.parametrize("name", AVERAGES)
def test_a_sampled_probability_is_within_its_error_of_the_counted_one(name, monkeypatch):
    counted = AVERAGES[name]()
    monkeypatch.setattr(weights._Stages, "_solver", lambda self: None)
    sampled = AVERAGES[name]()
    found, truth = sampled.terms, counted.terms["probability"]
    assert not counted.terms["error"].any()
    assert found["error"].between(0, 0.03, inclusive="neither").all()
    assert (abs(found["probability"] - truth) < 4 * found["error"]).all()
    assert (found["low"] == (found.index == "x4") * (name == "logistic")).all()  # x4 is included
    assert (found["high"] == 1).all()
    assert (abs(sampled.coef - counted.coef) <= 0.2 * counted.stderr + 0.01).all()
    assert sampled.models["probability"][0] == pytest.approx(counted.models["probability"][0], 0.2)
    assert sampled.sizes.sub(counted.sizes, fill_value=0).abs().max() < 0.06


def test_models_too_many_to_count_are_sampled_the_same_each_time():
    first = collinear(100, 60, criterion="aic").table
    assert first["error"].gt(0).all()
    pd.testing.assert_frame_equal(first, collinear(100, 60, criterion="aic").table)


def test_the_search_for_good_models_of_wide_data_stays_far_from_a_perfect_fit(monkeypatch):
    sweep, largest = Workspace.sweep, []

    def noted(workspace, subtrees, budget):
        largest.append(np.flatnonzero((subtrees.bounds < np.inf).any(axis=0)).max())
        assert largest[-1] < 30  # near 100 it would take minutes
        return sweep(workspace, subtrees, budget)

    monkeypatch.setattr(Workspace, "sweep", noted)
    found = collinear(100, 150).table["probability"]
    assert largest and found["x0"] + found["x1"] > 0.9


def test_a_tolerance_that_cannot_be_proven_is_met_by_sampling_and_says_so():
    with pytest.warns(UserWarning, match="no bound is proven"):
        found = collinear(200, 40, family="binomial", tolerance=0.2).table
    assert found["error"].between(0, 0.05, inclusive="right").all()


def test_of_many_fitted_models_a_sample_gives_the_coefficients(monkeypatch):
    whole = collinear(150, 10, criterion="aic", family="binomial")
    monkeypatch.setattr(weights, "AVERAGED", 300)
    part = collinear(150, 10, criterion="aic", family="binomial")
    pd.testing.assert_frame_equal(part.terms, whole.terms)
    assert (abs(part.coef - whole.coef) < 0.05 * whole.stderr).all()


def test_a_time_limit_leaves_most_of_its_time_to_the_round_that_counts(monkeypatch):
    whole = collinear(60, 40, g=60).table
    ticks = itertools.count()
    monkeypatch.setattr(weights, "Stop", partial(weights.Stop, clock=lambda: next(ticks)))
    brief = collinear(60, 40, g=60, time_limit=50).table
    assert 1 < brief["error"].mean() / whole["error"].mean() < 2.5
    assert (abs(brief["probability"] - whole["probability"]) < 5 * brief["error"]).all()
