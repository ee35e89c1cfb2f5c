"""A signal in the middle of the work keeps what is done."""

import os
import signal
import time
from importlib import import_module
from itertools import count

import pytest
from numpy.testing import assert_allclose

import parsubset
from parsubset.parallel.stop import Stop
from tests.selection.outcomes import DATA

X, Y = DATA[["a", "b", "w", "years"]], DATA["y"]


@pytest.fixture
def stopped(monkeypatch):
    """Makes a call, signals after so many calls of a task in it, and gives what it kept."""

    def run(module, name, after, call, number=signal.SIGTERM):
        module, calls = import_module(f"parsubset.selection.{module}"), count()
        task = getattr(module, name)

        def signalling(*arguments):
            if next(calls) == after:
                os.kill(os.getpid(), number)
                while not Stop().interrupted:
                    time.sleep(0.01)
            return task(*arguments)

        if signal.getsignal(number) == signal.SIG_IGN:
            pytest.skip("the tests were started with this signal ignored, as by nohup")
        with monkeypatch.context() as patch, pytest.raises(parsubset.Interrupted) as caught:
            patch.setattr(module, name, signalling)
            call()
        return caught.value.result

    return run


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_cross_validation_keeps_its_folds(stopped, name):
    def call():
        return parsubset.cross_validate("best_subsets", X, Y, 5, n_jobs=1)

    kept = stopped("held_out", "_score_fold", 3, call, getattr(signal, name))
    assert_allclose(kept.errors, call().errors[:3])
    assert "interrupted after 3 of 5 folds" in " ".join(str(kept).split())


def test_before_two_folds_it_keeps_the_fit_to_all_the_rows(stopped):
    kept = stopped(
        "held_out", "_score_fold", 1, lambda: parsubset.cross_validate("lasso", X, Y, n_jobs=1)
    )
    assert kept.coef.equals(parsubset.lasso(X, Y).coef)


def test_the_bootstrap_keeps_its_samples(stopped):
    kept = stopped("bootstrap", "_sample", 4, lambda: parsubset.selection_frequency(X, Y, n_jobs=1))
    assert kept.equals(parsubset.selection_frequency(X, Y, samples=4))


def test_a_validation_keeps_its_samples(stopped):
    kept = stopped("optimism", "_repeat", 4, lambda: parsubset.validate(X, Y, n_jobs=1))
    assert kept.table.equals(parsubset.validate(X, Y, samples=4).table)
    assert "interrupted after 4 of 200" in str(kept)


def test_inference_keeps_its_splits(stopped):
    kept = stopped("inference", "_split", 4, lambda: parsubset.infer(X, Y, n_jobs=1))
    assert kept.splits == 4
    assert kept.table.equals(parsubset.infer(X, Y, splits=4).table)


@pytest.mark.parametrize(("task", "after", "methods"), [("_trial", 4, 1), ("bound_at", 0, 2)])
def test_a_comparison_keeps_its_methods(stopped, task, after, methods):
    def call():
        return parsubset.compare(X, Y, methods=["lasso", "ridge"], folds=2, n_jobs=1)

    kept = stopped("compare", task, after, call)
    assert_allclose(kept.table["error"], call().table["error"][:methods])


def test_stepwise_keeps_its_steps(monkeypatch):
    steps = import_module("parsubset.api.steps")
    visits, whole = steps.visits, parsubset.stepwise(X, Y).table

    def signalling(*arguments):
        for visit in visits(*arguments):
            if len(visit.columns) == 2:
                signal.raise_signal(signal.SIGTERM)
            yield visit

    monkeypatch.setattr(steps, "visits", signalling)
    with pytest.raises(parsubset.Interrupted) as caught:
        parsubset.stepwise(X, Y)
    assert caught.value.result.table["predictors"].tolist() == whole["predictors"][:3].tolist()
