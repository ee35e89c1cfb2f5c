import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_penguins_go_from_file_to_prediction(capsys):
    script = runpy.run_path(str(EXAMPLES / "penguins.py"))
    assert script["result"].dropped == 11
    assert "ignore the selection" in capsys.readouterr().out
    means = script["penguins"].groupby(["species", "sex"])["body_mass_g"].mean()
    expected = [means["Adelie", "female"], means["Gentoo", "male"]]
    assert script["predicted"]["body_mass_g"].tolist() == pytest.approx(expected, rel=0.02)


def test_trend_surface_recovers_the_true_heights():
    script = runpy.run_path(str(EXAMPLES / "trend_surface.py"))
    assert script["result"].table["proven"].all()
    assert script["sites"]["predicted"].tolist() == pytest.approx(script["sites"]["true"], abs=1)
