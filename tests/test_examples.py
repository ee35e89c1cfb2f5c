import runpy
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf
from statsmodels.duration.hazard_regression import PHReg

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_penguins_go_from_file_to_prediction(capsys):
    script = runpy.run_path(str(EXAMPLES / "penguins.py"))
    assert script["result"].dropped == 11
    assert "ignore the selection" in capsys.readouterr().out
    means = script["penguins"].groupby(["species", "sex"])["body_mass_g"].mean()
    expected = [means["Adelie", "female"], means["Gentoo", "male"]]
    assert script["predicted"]["body_mass_g"].tolist() == pytest.approx(expected, rel=0.02)


def test_the_odds_ratios_are_those_of_the_chosen_formula():
    script = runpy.run_path(str(EXAMPLES / "odds_ratios.py"))
    staff, model = script["staff"], script["model"]
    rows = staff.assign(left=1.0 * (staff["Attrition"] == "Yes"))
    terms = " + ".join(model.terms).replace("log2", "np.log2")
    expected = np.exp(smf.logit(f"left ~ {terms}", rows).fit(disp=False).params[1:])
    assert {"Age", "Gender", "OverTime"} <= set(model.terms) and model.proven
    assert sorted(script["ratios"]["ratio"]) == pytest.approx(sorted(expected), rel=1e-6)


def test_the_hazard_ratios_are_those_of_the_chosen_formula():
    script = runpy.run_path(str(EXAMPLES / "hazard_ratios.py"))
    staff, model = script["staff"], script["model"]
    expected = PHReg.from_formula(
        "YearsAtCompany ~ " + " + ".join(model.terms),
        staff,
        status=(staff["Attrition"] == "Yes").to_numpy(float),
        strata=staff["Department"].to_numpy(str),
        ties="efron",
    ).fit()
    assert "OverTime" in model.terms and model.proven
    assert sorted(script["ratios"]["ratio"]) == pytest.approx(sorted(np.exp(expected.params)))


def test_a_few_of_a_thousand_columns_predict_unseen_rows():
    script = runpy.run_path(str(EXAMPLES / "wide_ridge.py"))
    assert script["model"].proven and script["model"].size <= 5
    assert script["error"] < 0.7 * script["baseline"]


def test_trend_surface_recovers_the_true_heights():
    script = runpy.run_path(str(EXAMPLES / "trend_surface.py"))
    assert script["result"].table["proven"].all()
    assert script["sites"]["predicted"].tolist() == pytest.approx(script["sites"]["true"], abs=1)
