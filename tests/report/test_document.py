import base64
import html
import re

import numpy as np
import pandas as pd
import pytest

from parsubset import best_subsets, cross_validate, load, stepwise
from parsubset.api import weights
from tests.report.browser import PROGRAM, Browser
from tests.results.sample import ROWS, search
from tests.results.test_storage import VERSION_1

NAMES = ["<script>alert(1)</script>", '"><img src=x>', "$ per $ & 年齢", "</title></td>"]
OWN_TAGS = "h1 h2 p code div table thead tbody tr th td figure img figcaption"
SECTIONS = ["Data", "The chosen model", "Performance", "Importance", "What is proven", "Methods"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if PROGRAM is None:
        pytest.skip("Chromium is not on the PATH, so the report is not opened in a browser")
    started = Browser(tmp_path_factory.mktemp("profile"))
    yield started
    started.close()


@pytest.fixture
def page(tmp_path):
    return tmp_path / "report.html"


def written(result, page, **options):
    """The report's words."""
    result.report(page, **options)
    return html.unescape(re.sub("<[^>]*>", " ", page.read_text(encoding="utf-8")))


def test_the_browser_notices_a_request_and_an_error(browser, page):
    page.write_text("<img src='absent.png'><script>absent()</script>")
    visit = browser.visit(page)
    assert visit.requests == [page.with_name("absent.png").as_uri()]
    assert len(visit.complaints) == 2


def test_the_report_opens_cleanly_and_keeps_names_as_text(browser, page):
    rows = ROWS[["a", "b", "w", "y"]].set_axis(NAMES, axis=1)
    rows["f"] = ROWS["f"].map("<b>{}".format)
    best_subsets(rows, NAMES[3], include=[0, 1, 2, "f"], weights=ROWS["years"]).report(page)
    visit = browser.visit(page)
    assert (visit.requests, visit.complaints) == ([], [])
    assert set(visit.tags) <= set(OWN_TAGS.split())
    assert [text for text in [*NAMES, "<b>v", *SECTIONS] if text not in visit.text] == []
    assert visit.image_widths and all(visit.image_widths)


def test_a_stopped_search_of_long_names_fits_the_window_and_warns(browser, page, monkeypatch):
    monkeypatch.setattr(weights, "MOST_FITS", 5_000)
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 90))).add_prefix("long_name_" * 8)
    y = x.iloc[:, :4].sum(axis=1) + np.random.default_rng(1).normal(size=150)
    best_subsets(x, y, time_limit=0).report(page)
    visit = browser.visit(page)
    assert (visit.requests, visit.complaints, visit.overflows) == ([], [], False)
    assert "Ranking by" in visit.text
    assert len(visit.image_widths) == 6 and all(visit.image_widths)
    assert "The search stopped early, so the chosen model is the best that was found" in visit.text
    assert "is not proven to be the best" in visit.text


def test_the_report_has_no_row_and_no_factor_r(page):
    sizes = []
    for rows in ROWS, pd.concat([ROWS] * 9):
        result = best_subsets("y ~ a + b", data=rows, min_size=2)
        text = written(result, page)
        images = re.findall('base64,([^"]*)', page.read_text(encoding="utf-8"))
        drawings = "".join(base64.b64decode(image).decode() for image in images)
        sizes.append(drawings.count("<use "))
        values = [*ROWS[["a", "b", "y"]].to_numpy().flat, *result._design.reduction.r[0, 1:]]
        assert [value for value in values if f"{value:.6f}"[:-1] in text] == []
        assert "row 7" not in text + drawings
    assert max(sizes) < len(ROWS)  # so no mark stands for a row


@pytest.mark.parametrize(
    ("make", "claim"),
    [
        (lambda: search("cox"), "It is proven to be the best of all allowed models"),
        (
            lambda: search("labels", ridge=5, criterion="aic"),
            "by AIC. It is proven to be the best of its size by the objective.",
        ),
        (
            lambda: cross_validate("best_subsets", "y ~ a + b", data=ROWS, folds=3),
            "by 3-fold cross-validation. It is proven to be the best of its size.",
        ),
        (lambda: stepwise("y ~ a", data=ROWS), "Stepwise selection tries only some models"),
        (lambda: load(VERSION_1), "The search ran in parsubset 0.1.0."),
    ],
    ids=["plain", "ridge", "cross-validation", "stepwise", "format 1"],
)
def test_the_report_claims_only_what_is_proven(page, make, claim):
    assert claim in written(make(), page)


def test_a_saved_search_weighs_all_models_only_with_its_rows(page, tmp_path):
    search("labels", criterion="aic", top=2).save(tmp_path / "result.json")
    saved = load(tmp_path / "result.json")
    assert "of the models that the search kept" in written(saved, page)
    text = written(saved, page, data=ROWS)
    assert "evidence, by AIC, of all allowed models" in text
    assert f"({100 * (ROWS['state'] == 'case').mean():.3g}%) have the event" in text
