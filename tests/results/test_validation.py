from dataclasses import replace

import numpy as np
import pytest

from parsubset import InputError, cross_validate, load
from tests.results.sample import ROWS


@pytest.fixture(scope="module")
def checked():
    """Errors by which the rules choose different penalties: size 2 of one, size 1 of the other."""
    found = cross_validate("best_subsets", "y ~ a + b", data=ROWS, ridge=[1, 50], folds=2)
    strong = [fit.ridge for fit in found.fits].index(50)
    means = np.roll([[9, 1.2, 3], [9, 3, 1]], strong, axis=0).ravel()
    return replace(found, errors=means + np.array([[-0.5], [0.5]]))


def test_each_rule_has_its_own_penalty_and_size(checked):
    assert (checked.best("min").ridge, checked.best("min").size) == (1, 2)
    assert (checked.best("1se").ridge, checked.best("1se").size) == (50, 1)


def test_a_penalty_at_the_end_of_those_tried_is_pointed_out(checked):
    assert "a weaker one may do better" in str(checked)


def test_a_saved_fit_keeps_its_rules_choice_and_does_not_answer_for_the_other(checked, tmp_path):
    checked.tuned("1se").save(tmp_path / "fit.json")
    fit = load(tmp_path / "fit.json")
    assert fit.best().coef.equals(checked.best("1se").coef)
    with pytest.raises(InputError, match="another ridge penalty"):
        fit.best("min")


def test_a_fit_without_a_cross_validation_has_no_rule_or_curve(checked):
    with pytest.raises(InputError, match="needs a cross-validation"):
        checked.fits[0].best("1se")
    with pytest.raises(InputError, match="needs a cross-validation"):
        checked.fits[0].plot("validation")
