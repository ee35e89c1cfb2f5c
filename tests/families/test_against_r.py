"""Every model's figures are R's, with and without weights and an offset. See from_r/write.R."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import parsubset
from tests.families.cases import FOLDER, NEW, ROWS, call

FIGURES = json.loads((FOLDER / "figures.json").read_text(encoding="utf-8"))
SUBSETS = ["", "a", "b", "f", "ab", "af", "bf", "abf"]
PARAMETERS = {"theta", "group_variance", "residual_variance"}
pytestmark = [pytest.mark.parametrize("case", FIGURES), pytest.mark.filterwarnings("error")]


@cache
def search(case):
    name, *weighted = case.split()
    formula, options = call(name, bool(weighted))
    return parsubset.best_subsets(formula, data=ROWS, top=3, **options)


def test_the_table(case):
    table = search(case).table.rename(columns={"rss": "deviance"})
    table = table.set_index(table["terms"].map("".join)).loc[SUBSETS]
    assert table["proven"].all()
    for name in {"deviance", "aic", "bic", "r2", "adj_r2", *PARAMETERS} & set(FIGURES[case]):
        tolerance = 1e-4 if name in PARAMETERS else 1e-7
        assert_allclose(table[name], FIGURES[case][name], tolerance, err_msg=name)


def test_the_coefficients_and_their_errors(case):
    model = search(case).model(4)
    for name in {"coef", "stderr", "pvalues"} & set(FIGURES[case]):
        assert_allclose(getattr(model, name), FIGURES[case][name], 2e-4, err_msg=name)


def test_the_predictions(case):
    model, figures = search(case).model(4), FIGURES[case]
    found = np.asarray(model.predict(NEW))
    if case.startswith("late_entry"):  # only ratios of risks have a meaning
        found = found / found[0]
    assert_allclose(found, figures["predictions"], 1e-4)
    if "effects" in figures:
        assert_allclose(model.group_effects["site"], figures["effects"], 1e-4)
        for rows in (NEW.assign(site="unseen"), NEW.drop(columns="site")):
            assert_allclose(model.predict(rows), figures["new_groups"], 1e-4)
