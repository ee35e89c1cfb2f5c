from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import load

# Saved by parsubset 0.2.0, with its predictions for the first rows. It is never written again.
SAVED = Path(__file__).with_name("python_grammar_version_2.json")
PREDICTED = [22.307705863706, 22.722720933909, np.nan, 29.543199244327, 22.319288206523]
GRADES = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
ROWS = pd.read_csv(Path(__file__).with_name("from_r") / "rows.csv").astype({"grade": GRADES})


@pytest.fixture
def old():
    with pytest.warns(UserWarning, match="unlike R"):
        return load(SAVED, data=ROWS)


def test_an_old_result_predicts_as_it_was_fitted_also_when_saved_again(old, tmp_path):
    old.save(tmp_path / "again.json")
    for result in old, load(tmp_path / "again.json"):
        np.testing.assert_allclose(result.best().predict(ROWS[:5]), PREDICTED, 1e-12)


def test_its_terms_say_what_was_fitted(old):
    assert {
        "I(age >= (65 & male) == 1):f",
        "I(as.character(grade) >= 'medium')",
        "np.round(a, 1)",
        "I((a > 4) | (z > 3))",
    } <= set(old.best().terms)
