import numpy as np
import pytest

from parsubset import InputError, best_subsets, selection_frequency

RNG = np.random.default_rng(1)
X = RNG.normal(size=(40, 5))
Y = 2 * X[:, 0] + 0.4 * X[:, 3] + RNG.normal(size=40)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_frequency_counts_the_best_model_of_each_resample(n_jobs):
    draws = [np.random.default_rng([7, sample]).integers(40, size=40) for sample in range(25)]
    models = [best_subsets(X[rows], Y[rows]).best("aic").predictors for rows in draws]
    expected = {f"x{i}": np.mean([f"x{i}" in model for model in models]) for i in range(5)}
    found = selection_frequency(X, Y, samples=25, criterion="aic", seed=7, n_jobs=n_jobs)
    assert found.to_dict() == expected and found.is_monotonic_decreasing


def test_size_and_constraints_hold_in_every_sample():
    found = selection_frequency(X, Y, samples=20, size=3, include=["x4"], exclusive=[[0, 3]])
    assert found.sum() == pytest.approx(3) and found["x4"] == 1
    assert found["x0"] + found["x3"] <= 1


def test_samples_without_a_model_are_counted_in_a_warning():
    with pytest.warns(UserWarning, match=r"\d+ of 20 samples are left out.*constant"):
        found = selection_frequency(X, np.eye(40)[0], samples=20, size=1)
    assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"samples": 0}, "samples"),
        ({"seed": -1}, "seed"),
        ({"size": 1.5}, "^size must"),
        ({"size": 2, "criterion": "aic"}, "size"),
        ({"criterion": "gcv"}, "gcv"),
        ({"size": 9, "samples": 3}, "no model has more than 5"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        selection_frequency(X, Y, **options)
