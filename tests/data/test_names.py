import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets

FRAME = pd.DataFrame(np.random.default_rng(0).random((30, 5)), columns=["a", "b", "c", "w", "y"])
OPTIONS = {"weights": "w", "include": ["a"], "exclude": ["b"]}


def test_a_header_in_another_case_gives_the_same_models_and_predictions():
    upper = FRAME.rename(columns=str.upper)
    clean, shouted = (best_subsets(frame, "y", **OPTIONS) for frame in (FRAME, upper))
    assert shouted.table["predictors"].tolist() == [("A",), ("A", "C")]
    assert shouted.table["rss"].equals(clean.table["rss"])
    assert np.array_equal(clean.model(2).predict(upper), clean.model(2).predict(FRAME))


def test_a_name_that_two_columns_match_is_refused():
    with pytest.raises(InputError, match="'yield' is not in the data"):
        best_subsets(FRAME.rename(columns={"w": "Yield", "y": "YIELD"}), "yield")


def test_a_predictor_never_stands_in_for_one_that_differs_by_case():
    frame = FRAME.rename(columns={"b": "A"})
    with pytest.raises(InputError, match="lacks 'a'"):
        best_subsets(frame, "y").model(4).predict(frame.drop(columns="a"))
