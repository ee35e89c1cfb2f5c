"""The report's tables, against counts and fits made here."""

import base64
import html
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

from parsubset import InputError, best_subsets, load, validate
from parsubset.report import digits
from tests.results.sample import ROWS as PLAIN

ROWS = PLAIN.assign(
    cost=np.exp(PLAIN["y"]),
    grade=pd.cut(PLAIN["y"], [-9, -0.3, 0.8, 9], labels=["low", "mid", "top"]),
    start=PLAIN["time"] // 3,
    flag=(PLAIN["years"] > 3).astype(int),
)
TERMS = "ns(a, 2) + f + b"
FAMILIES = {
    "negbinomial": ("visits ~ {} + offset(log(years))", {"family": "negbinomial"}),
    "gamma": ("cost ~ {}", {"family": "gamma", "cluster_by": "site"}),
    "tweedie": ("visits ~ {}", {"family": "tweedie"}),
    "multinomial": ("grade ~ {}", {"family": "multinomial"}),
    "ordinal": ("grade ~ {}", {"family": "ordinal", "weights": "w"}),
    "trials": ("cbind(hits, misses) ~ {}", {"family": "quasibinomial"}),
    "cox": ("Surv(start, time, died) ~ {} + strata(g)", {"family": "cox"}),
    "random": ("y ~ {} + (1 | site)", {}),
    "absorbed": ("y ~ {}", {"absorb": "site", "max_vif": 5}),
}


class Report:
    def __init__(self, result, folder, **options):
        result.report(folder / "report.html", **options)
        self.page = (folder / "report.html").read_text("utf-8")
        self.text = html.unescape(re.sub("<[^>]*>", " ", self.page))

    def table(self, heading):
        """The first that has this heading, as text by label."""
        for table in re.findall("<table>(.*?)</table>", self.page):
            head, *rows = (
                list(map(html.unescape, re.findall("<t[hd](?: [^>]*)?>([^<]*)", row)))
                for row in re.findall("<tr.*?</tr>", table)
            )
            if heading in head:
                return pd.DataFrame(rows, columns=head).set_index("")
        raise KeyError(heading)


def number(text):
    return float(text.split()[0].replace("−", "-").replace(",", ""))


def whole(formula, **options):
    return best_subsets(formula, data=ROWS, **{"include": TERMS.split(" + ")} | options)


def stored(result, folder):
    result.save(folder / "result.json")
    return load(folder / "result.json")


@pytest.mark.parametrize("case", FAMILIES)
def test_each_family_has_its_levels_tests_and_performance(tmp_path, case):
    formula, options = FAMILIES[case]
    result = whole(formula.format(TERMS), **options)
    model, other = result.best(), ROWS[20:]
    report = Report(result, tmp_path, external=other)
    counts = report.table("rows (%)")["rows (%)"]
    assert [number(counts[level]) for level in "uvw"] == [sum(ROWS["f"] == x) for x in "uvw"]
    table = report.table("coefficient")
    assert table.loc["u", "coefficient"] == "reference"
    shown = [number(x) for x in table["coefficient"] if x not in ("", "reference")]
    assert (abs(np.array(shown) - model.coef) < model.stderr / 100).all()
    statistic = table.loc["f", "joint test"].split(" = ")[1]
    assert number(statistic) == pytest.approx(model.anova().loc["f", "statistic"], 0.01, 0.01)
    scores = report.table("external").map(number)
    np.testing.assert_allclose(scores["apparent"], model.score(), atol=6e-4)
    np.testing.assert_allclose(scores["external"], model.score(other), atol=6e-4)
    assert "The effect of each column" in report.text
    if case in ("cox", "random", "ordinal"):
        without_rows = Report(stored(result, tmp_path), tmp_path)
        pd.testing.assert_frame_equal(without_rows.table("coefficient"), table)
        assert without_rows.table("rows (%)").loc["v", "rows (%)"] == counts["v"]
        assert "The effect of each column" in without_rows.text


def test_a_saved_search_counts_the_levels_under_any_contrasts(tmp_path):
    result = best_subsets("y ~ C(f, contr.sum) + grade + flag + b + a:g", data=ROWS)
    for one in result, stored(result, tmp_path):
        table = Report(one, tmp_path).table("rows (%)")
        counts = {**ROWS["f"].value_counts(), **ROWS["grade"].value_counts()}
        counts["flag = 1"] = ROWS["flag"].sum()
        assert {name: number(table.loc[name, "rows (%)"]) for name in counts} == counts
        assert table.loc["b", "mean (SD)"] == f"{ROWS['b'].mean():.1f} ({ROWS['b'].std():.1f})"
        assert table.loc["flag = 1", "mean (SD)"] == ""


def test_the_model_s_table_is_that_of_statsmodels(tmp_path):
    rows = ROWS.assign(ill=1 * (ROWS["state"] == "case"))
    fit = smf.logit("ill ~ a + f", rows).fit(disp=False)
    result = best_subsets("ill ~ a + f", data=rows, family="binomial", min_size=3)
    report = Report(result, tmp_path)
    table = report.table("coefficient")
    ratio, low, high = np.exp([fit.params["a"], *fit.conf_int().loc["a"]])
    assert table.loc["a", "odds ratio (95% CI)"] == f"{ratio:.2f} ({low:.2f} to {high:.2f})"
    joint = fit.wald_test_terms(scalar=True).table.loc["f"]
    assert table.loc["f", "joint test"] == f"χ²(2) = {joint['statistic']:.2f}"
    assert number(table.loc["f", "p"]) == pytest.approx(joint["pvalue"], abs=0.005)
    area = report.table("apparent").loc["AUC", "apparent"]
    assert area == f"{roc_auc_score(rows['ill'], fit.predict()):.3f}"
    assert (
        report.text.count("valid ") == report.text.count("valid if the rows are independent") == 1
    )


def test_a_reader_can_work_out_a_survival_from_the_page(tmp_path):
    formula = "Surv(time, died) ~ a + b + strata(g) + offset(w)"
    result = best_subsets(formula, data=ROWS, family="cox", min_size=2)
    report, row = Report(result, tmp_path, times=[5, 10]), ROWS.iloc[0]
    slopes = report.table("coefficient")["coefficient"].map(number)
    eta = slopes @ row[["a", "b"]] + row["w"] - number(re.search(r"c is (\S+)\. ", report.text)[1])
    found = report.table("t = 5").map(number).loc[row["g"]] ** np.exp(eta)
    expected = result.best().predict(row, "survival", times=[5, 10]).iloc[0]
    np.testing.assert_allclose(found, expected, atol=2e-3)
    assert report.table("χ²").index.tolist() == ["a", "b", "All terms"]


def test_a_validation_joins_only_its_own_search(tmp_path):
    formula, options = "Surv(time, died) ~ a + b + f", {"family": "cox", "criterion": "aic"}
    checked = stored(validate(formula, data=ROWS, times=5, samples=4, **options), tmp_path)
    result = best_subsets(formula, data=ROWS[::-1], top=3, **options)
    for one, more in (result, {"validation": checked}), (checked, {}):
        table = Report(one, tmp_path, external=ROWS[:60], **more).table("corrected").map(number)
        np.testing.assert_allclose(table[list(checked.table)], checked.table, atol=6e-4)
        brier = checked.model.score(ROWS[:60], times=5)["brier"]
        assert table.loc["Brier score, event by 5", "external"] == round(brier, 3)
    for other, more, fault in [
        (result, {"times": 3}, "the validation's times are 5"),
        (result, {"validation": result}, "what `validate` returned"),
        (best_subsets(formula, data=ROWS, max_size=0, **options), {}, "model has a"),
        (best_subsets(formula + " + g", data=ROWS, **options), {}, "other candidates"),
        (best_subsets(formula, data=ROWS.assign(b=ROWS["b"] + 1), **options), {}, "other rows"),
    ]:
        with pytest.raises(InputError, match=fault):
            other.report(tmp_path / "report.html", **{"validation": checked} | more)


def test_no_axis_has_an_offset_or_a_factor(tmp_path):
    result = best_subsets("y ~ a + w + years", data=ROWS.assign(y=ROWS["y"] + 2.5e7), top=3)
    images = re.findall('base64,([^"]*)', Report(result, tmp_path).page)
    drawings = "".join(base64.b64decode(image).decode() for image in images)
    texts = re.findall(">([^<]*)</text>", drawings)
    assert any(text.startswith("25000000") for text in texts)
    assert [text for text in texts if re.search(r"\de[+−\d]", text)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (digits.interval(3.19612, 2.0471, 4.9914), "3.20 (2.05 to 4.99)"),
        (digits.interval(1.0000312, 1.0000101, 1.0000523), "1.000031 (1.000010 to 1.000052)"),
        (digits.interval(np.inf, np.nan, np.nan), "∞"),
        (digits.interval(0.0, np.nan, np.nan), "0"),
        (digits.fixed(-1.2345e-12, 14), "−1.23e-12"),
        (digits.rounded(1200.0), "1,200"),
        (digits.pvalue(3e-7), "<0.001"),
        (digits.pvalue(0.04951), "0.0495"),
        (digits.pvalue(np.nan), "-"),
    ],
)
def test_digits(text, expected):
    assert text == expected
