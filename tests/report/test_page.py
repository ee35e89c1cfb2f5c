import math

import pytest

from parsubset.report.page import Page
from parsubset.report.text import cell, percent


def test_a_model_is_whole_where_it_fits_and_otherwise_shown_by_its_changes(monkeypatch):
    names = [f"name_{j}" for j in range(21)]
    page = Page("", {"size": [2, 20, 20], "terms": [("a", "b"), (*names[:20],), (*names[1:],)]})
    monkeypatch.setenv("COLUMNS", "200")
    assert page.text().splitlines()[-1] == "  20  " + ", ".join(names[1:])
    monkeypatch.setenv("COLUMNS", "40")
    assert "  20  +name_20 -name_0\n\n+ and - are changes" in page.text()
    assert "   2  a, b\n" in page.text()


def test_long_models_are_shown_without_the_terms_that_they_share(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    shared = tuple(f"name_{j}" for j in range(20))
    text = Page("Models", {"rank": [1, 2], "terms": [(*shared, "a"), ("b", *shared, "c")]}).text()
    assert text.endswith("name_19.\n\nrank  terms\n   1  a\n   2  b, c")


@pytest.mark.parametrize(
    ("column", "value", "text"),
    [
        ("loglik", -0.0, "0.00"),
        ("bic", math.nan, "-"),
        ("bic", 3e12, "3e+12"),
        ("odds ratio", 3.6, "3.600"),
        ("rss", 123456.0, "123456"),
        ("proven", False, "no"),
        ("terms", ("a\nb", "c"), r"a\nb, c"),
    ],
)
def test_a_cell_is_plain_text(column, value, text):
    assert cell(column, value) == text


def test_a_gap_is_never_infinite_or_in_exponent_form():
    shown = [percent(share, "gap ") for share in (0.00123, 0.9999, 250.0, math.inf)]
    assert shown == ["gap 0.123%", "gap 100%", "gap 25000%", "no bound"]
