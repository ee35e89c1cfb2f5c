"""Formulas against the figures of R's lm, which from_r/write.R stores."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import InputError, best_subsets, load, read_table
from parsubset.data.encoding import Encoding
from parsubset.data.formula import parse
from parsubset.data.table import Table
from parsubset.design.preparing import prepare

FOLDER = Path(__file__).with_name("from_r")
GRADES = pd.CategoricalDtype(["low", "medium", "high"], ordered=True)
PLAIN = pd.read_csv(FOLDER / "rows.csv")
ROWS = PLAIN.astype({"grade": GRADES, "f": "category"})[:-4]
NEW = PLAIN[-4:]  # whose factors are text, so that their order must have been kept
FIGURES = pd.read_csv(FOLDER / "figures.tsv", sep="\t", keep_default_na=False)


def with_intercept(design, x):
    return np.column_stack([np.ones((len(x), int(design.intercept))), x])


@pytest.mark.parametrize("r", FIGURES.itertuples(), ids=FIGURES["formula"])
def test_a_formula_has_the_rows_coefficients_and_predictions_of_lm(r):
    design = prepare(r.formula, data=ROWS, own_coding=False)
    coef = np.linalg.lstsq(with_intercept(design, design.x), design.sample.y)[0]
    assert design.n == r.n
    np.testing.assert_allclose(np.sort(coef), np.array(r.coef.split(), float), 1e-7, 1e-10)
    saved = Encoding.from_json(json.loads(json.dumps(design.encoding.to_json(), allow_nan=False)))
    some = design.sample.kept[[5]]
    np.testing.assert_allclose(saved.transform(PLAIN.iloc[some]), design.x[[5]], atol=1e-12)
    if r.new:
        predicted = with_intercept(design, saved.transform(NEW)) @ coef
        np.testing.assert_allclose(predicted, np.array(r.new.split(), float), 1e-7)


@pytest.mark.parametrize("formula", FIGURES["formula"])
def test_a_models_own_formula_means_that_model(formula):
    design = prepare(formula, data=ROWS, own_coding=False)
    terms = design.encoding.formula_terms(np.arange(len(design.encoding.names)))
    text = f"{design.response.formula_side()} ~ {' + '.join(terms)} + {int(design.intercept)}"
    again = prepare(text, data=ROWS, own_coding=False)
    np.testing.assert_array_equal(np.c_[again.x, again.sample.y], np.c_[design.x, design.sample.y])


def test_a_saved_search_predicts_and_takes_its_rows_again(tmp_path):
    formula = "y ~ ns(b, 3) + I(grade > 'low') + ifelse(male == 1, z, 0) + cut(a, 3)"
    result = best_subsets(formula, data=ROWS, include=["b", "grade", "z", "a"])
    result.save(tmp_path / "result.json")
    model, loaded = result.best(), load(tmp_path / "result.json", data=ROWS).best()
    pd.testing.assert_series_equal(loaded.residuals, model.residuals)
    predicted = np.asarray(loaded.predict(PLAIN[:-4]))
    assert np.isnan(predicted).tolist() == (ROWS.z.isna() & (ROWS.male == 1)).tolist()
    np.testing.assert_allclose(predicted[~np.isnan(predicted)], model.fitted)


def test_names_are_as_written_and_intervals_as_r_prints_them():
    formula = "y ~ I(a^2) + I(age>=65&male==1) + cut(a, 3) + cut(age, c(40, 60, 1e3), NULL, TRUE)"
    design = prepare(formula, data=ROWS, include="I(a**2)", own_coding=False)
    assert design.encoding.names[:2] == ("I(a^2)", "I(age >= 65 & male == 1)")
    assert [variable.levels for variable in design.encoding.variables.values()][2:] == [
        ("(1.1,3.72]", "(3.72,6.33]", "(6.33,8.95]"),
        ("[40,60]", "(60,1e+03]"),
    ]


@pytest.mark.parametrize("suffix", ["dta", "sav"])
def test_a_labelled_column_compares_by_its_codes(tmp_path, suffix):
    import pyreadstat

    coded = pd.DataFrame({"grade": ROWS.grade.cat.codes.astype(int) * 2 + 1, "y": ROWS.y})
    labels = {"grade": {1: "low", 3: "medium", 5: "high"}}
    path = tmp_path / f"rows.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(coded, str(path), variable_value_labels=labels)
    x = prepare("y ~ I(grade >= 'medium')", data=read_table(path)).x
    assert x[:, 0].tolist() == (coded.grade >= 3).tolist()


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("I(f > 'u')", "needs one order"),
        ("I(grade > 'huge')", "'huge' is not among the levels"),
        ("I(grade > 1)", "'1' is not among the levels"),
        ("I(a > '5')", "compares numbers with text"),
        ("I(factor(code) + 1)", "a factor is not a number"),
        ("I(a > 1 && b > 1)", "write &"),
        ("ifelse(a = 1 = 2)", "is written =="),
        ("ifelse(a > 5, f, g)", r"needs factor\("),
        ("I(mean(a))", "a value for each row"),
        ("d$a", "name a column alone"),
        ("I(a[1])", "whole columns"),
        ("rcs(a, 4)", r"write ns\(x"),
        ("a + cluster(f)", "cluster_by"),
        ("interaction(f, g)", "write a:b"),
        ("C(f, sum)", "write contr.sum"),
        ("C(f, 'sum')", "contrasts are given as"),
        ("max(a, 0)", "pmin and pmax"),
        ("poly(a, b, degree=2)", "takes one variable"),
        ("poly(code, 3)", "less than the 3 distinct values"),
        ("I(poly(a, 2) * b)", "several columns"),
        ("ns(pmax(b, 0), df=4)", "strictly between"),
        ("relevel(factor(code), ref=10)", "quote a level"),
        ("cut(a, c(2, 5, 9))", r"not among its levels in row \d+ \(a = 1\.\d+\).*include.lowest"),
        ("cut(a, 1:10^9)", "from 1 to 1,001 values"),
        ("I(log(b) > 0)", "not a finite number"),
        (". + -a", "removes nothing"),
        ("a:1", r"write I\(a:1\)"),
        ("2 * a", "bare 2"),
        ("a + y", "is the response"),
        ("a - offset(b)", "out of place"),
        ("a + offset(b, age)", "is not like offset"),
        ("(" * 60 + "a" + ")" * 60, "levels of nesting"),
        ("a + (a | f)", r"added as \(1 \| site\)"),
        ("a + (0 + a | f)", r"added as \(1 \| site\)"),
        ("a + (1 | f/g)", "for nested groups"),
        ("a + (1 | f:g)", "for nested groups"),
        ("a + (1 || f)", "one random intercept"),
        ("a * (1 | f)", "one random intercept"),
        ("a - (1 | f)", "one random intercept"),
        ("a | f", "absorb="),
        ("a + (1 | f) + (1 | g)", "one random intercept"),
    ],
)
def test_what_would_differ_from_r_is_refused_with_advice(terms, message):
    with pytest.raises(InputError, match=message):
        prepare(f"y ~ {terms}", data=ROWS)


def test_a_b_spline_names_the_new_value_that_is_outside_its_range():
    encoding = prepare("y ~ bs(b, df=4)", data=ROWS).encoding
    with pytest.raises(InputError, match=r"12 is outside.*extrapolation='extend'"):
        encoding.transform(NEW)


def parsed(formula):
    table = Table(pd.DataFrame(columns=["start", "stop", "e", "x", "my site"], dtype=float))
    return parse(formula, table, table.names)


@pytest.mark.parametrize("terms", [". + (1|`my site`)", "( 1 | `my site` ) + . - 1"])
def test_a_random_intercept_is_no_term(terms):
    found = parsed(f"e ~ {terms}")
    assert (found.random, found.intercept) == (["my site"], "- 1" not in terms)
    assert found.terms.terms == [("start",), ("stop",), ("x",)]


@pytest.mark.parametrize(
    ("arguments", "responses"),
    [
        ("stop", ["stop"]),
        ("event = e, time = stop", ["stop", "e"]),
        ("event = e == 1, stop, type = 'right'", ["stop", "e == 1"]),
        ("time = stop, e", ["stop", "e"]),
        ("time2 = stop, event = e, time = start", ["start", "stop", "e"]),
        ("time2 = stop, start, e", ["start", "stop", "e"]),
    ],
)
def test_surv_matches_its_arguments_as_r_does(arguments, responses):
    found = parsed(f"survival::Surv({arguments}) ~ x")
    assert (found.pairing, found.responses) == ("Surv", responses)


@pytest.mark.parametrize(
    "arguments",
    ["", "event = e", "stop, status = e", "stop, e, type = 'left'", "start, stop, e, x"],
)
def test_any_other_surv_is_refused(arguments):
    with pytest.raises(InputError, match=r"is not Surv\(time\)"):
        parsed(f"Surv({arguments}) ~ x")
