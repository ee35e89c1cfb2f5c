import numpy as np
import pytest

from parsubset import InputError, all_subsets, best_subsets, stepwise
from parsubset.data import reduce


@pytest.mark.parametrize("method", [best_subsets, stepwise, all_subsets])
def test_too_many_predictors_are_refused_before_the_data_is_reduced(method, monkeypatch):
    monkeypatch.setattr(reduce, "triangulate", lambda *_: pytest.fail("it was reduced"))
    with pytest.raises(InputError, match=r"5,001 predictor columns.* 5,000"):
        method(np.eye(4, 5_001), np.arange(4.0))


@pytest.mark.parametrize("method", [best_subsets, stepwise, all_subsets])
def test_a_term_too_wide_for_max_size_is_named(method):
    rows = dict(zip("abcy", np.random.default_rng(0).normal(size=(4, 30)), strict=True))
    with pytest.warns(UserWarning, match=r"poly\(a, 5\) \(5 columns\), pair \(2 columns\)"):
        method("y ~ poly(a, 5) + b + c", data=rows, groups={"pair": ["b", "c"]}, max_size=1)
