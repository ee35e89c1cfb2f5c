import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from parsubset import InputError, best_subsets, stepwise
from parsubset.api import weights
from tests.results.sample import ROWS, whole_table

KINDS = ["criterion", "cp", "inclusion", "importance"]
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(40, 4)), columns=["a", r"$\nonsense$", "$ per $", "d"])
Y = X @ [1, 1, 0, 0] + RNG.normal(size=40)


def drawn(result, *arguments):
    ax = result.plot(*arguments, ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    return ax


def test_criterion_and_cp_plots_show_the_table():
    result = best_subsets(X, Y)
    best, chosen = drawn(result, "criterion", "aic").lines
    np.testing.assert_array_equal(best.get_xydata(), result.table[["size", "aic"]])
    assert chosen.get_xdata() == result.best("aic").size
    assert drawn(result, "cp").lines[0].get_xydata()[-1] == pytest.approx([5, 5])


def test_inclusion_map_starts_with_the_best_model_and_keeps_names_as_text():
    result = best_subsets(X, Y, top=3)
    ax = drawn(result, "inclusion")
    assert [label.get_text() for label in ax.get_yticklabels()] == list(X)
    assert tuple(X.columns[ax.collections[0].get_array()[:, 0] > 0]) == result.best().predictors


def test_importance_bars_are_the_weights():
    result = best_subsets(X, Y, top=3)
    widths = [bar.get_width() for bar in drawn(result, "importance").patches]
    assert widths == result.importance()["weight"].tolist()


def test_an_exact_fit_is_marked():
    ax = drawn(best_subsets(X, X["a"] + X["d"]))
    assert "size 2, an exact fit" in ax.get_legend().get_texts()[-1].get_text()


@pytest.mark.parametrize("kind", ["inclusion", "importance"])
def test_sixty_names_do_not_overlap(kind, monkeypatch):
    monkeypatch.setattr(weights, "MOST_FITS", 5_000)
    pyplot.switch_backend("agg")
    ax = stepwise(RNG.normal(size=(99, 60)), RNG.normal(size=99), optimum=False).plot(kind)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    pyplot.close(ax.figure)
    assert len(boxes) == 60 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_criterion_plot_frames_its_minimum():
    x = RNG.normal(size=(200, 30))
    result = best_subsets(x, x[:, :3] @ [9, 9, 9] + RNG.normal(size=200))
    ax = drawn(result)
    bic = result.table["bic"]
    assert ax.get_ylim()[0] < bic.min() < bic[8] < ax.get_ylim()[1] < bic[2]
    assert ax.get_xlim()[1] < 20


def test_the_coefficient_plot_has_ratios_per_level_or_round_unit():
    model = whole_table("cox").model_at(-1)
    ax = drawn(model)
    assert ax.get_xscale() == "log" and ax.get_xlabel().startswith("Hazard ratio")
    np.testing.assert_allclose(ax.lines[0].get_xdata()[2:], model.ratios()["ratio"][2:])
    rows = ROWS.assign(
        b=400 * ROWS["b"] / ROWS["b"].std(), rare=1 * (ROWS["a"] > ROWS["a"].quantile(0.98))
    )
    model = best_subsets("y ~ b + rare", data=rows).model_at(-1)
    ax = drawn(model)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["b (per 100)", "rare"]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), model.coef[1:] * [100, 1])


def test_an_infinite_coefficient_is_named_in_place_of_a_point():
    ax = drawn(best_subsets(X, X["a"] > 0, family="binomial"), "coefficients")
    assert [text.get_text() for text in ax.texts] == ["infinite coefficient"]


@pytest.mark.parametrize("case", ["weighted", "labels", "cox"])
def test_the_residual_plot_has_every_row(case):
    model = whole_table(case).best()
    points = drawn(model, "residuals").lines[0].get_ydata()
    np.testing.assert_allclose(sorted(points), sorted(model.residuals))


def test_an_unknown_plot_is_refused():
    with pytest.raises(InputError, match=", ".join(KINDS)):
        best_subsets(X, Y).plot("pie")
