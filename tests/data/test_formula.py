import json
import re

import formulaic
import numpy as np
import pandas as pd
import pytest

from parsubset.data.encoding import Encoding
from parsubset.design.preparing import prepare
from parsubset.errors import InputError

FORMULAS = [
    "y ~ .",
    "y ~ . - b - 1",
    "np.log(y) ~ (a + f + g)**2",
    "y ~ (a + b + f + g)^3 - a:b",
    "y ~ f:g + a:f",
    "y ~ 0 + f * g + a / f",
    "y ~ np.log(a) + I(b**2) + I(a / -c) + I(a > 4) + I(f == 'u') + np.sqrt(c):g",
    "y ~ poly(a, 3) * g + center(b) + scale(c) + poly(b, 2, raw=True)",
    "scale(y) ~ bs(a, df=5, extrapolation='extend') + I(center(c)**2)",
    "y ~ bs(b, knots=[3, 6], degree=2)",
    "y ~ cr(a, df=4, constraints='center') + bs(b, df=4, include_intercept=True)",
    "y ~ C(f, contr.sum) * C(g, contr.treatment('q')) + C(np.floor(a / 3))",
    "y ~ C(f, contr.poly) + C(g, levels=['q', 'p']) + C(center(a) > 0)",
]


def reloaded(encoding):
    return Encoding.from_json(json.loads(json.dumps(encoding.to_json(), allow_nan=False)))


@pytest.mark.parametrize("formula", FORMULAS)
def test_columns_are_formulaics_in_training_and_after_saving(frame, formula):
    design = prepare(formula, data=frame, own_coding=False)
    expected = formulaic.model_matrix(formula, frame)
    x = pd.DataFrame(expected.rhs).drop(columns="Intercept", errors="ignore")
    assert design.encoding.names == tuple(x.columns)
    assert design.intercept == ("Intercept" in expected.rhs.columns)
    np.testing.assert_allclose(design.x, x.to_numpy(float), atol=1e-12)
    np.testing.assert_allclose(design.sample.y, expected.lhs.iloc[:, 0])
    new = frame.iloc[[7, 2], ::-1].drop(columns="y")
    np.testing.assert_allclose(reloaded(design.encoding).transform(new), design.x[[7, 2]])


def test_any_names_come_back_unchanged_and_are_not_code(frame):
    names = ["a b", "x.1", "é", "w[0]", "t`k", "1", "log(y)", "exit()", "a:b", "~", "$q", "class"]
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(60, len(names))), columns=names)
    design = prepare("`the y` ~ .", data=x.assign(**{"the y": frame.y}))
    assert design.encoding.names == tuple(names)
    np.testing.assert_array_equal(reloaded(design.encoding).transform(x), x)


def test_unusual_names_work_inside_expressions(frame):
    data = frame.rename(columns={"a": "Sepal.Width", "b": "my b", "y": "y.1", "c": "scale"})
    design = prepare("log(`y.1`) ~ log(Sepal.Width) + I(`my b` * Q('scale')) + .", data=data)
    np.testing.assert_allclose(design.x[:, :2].T, [np.log(frame.a), frame.b * frame.c])
    assert "y.1" not in design.encoding.terms


def test_a_cubic_spline_has_full_rank_beside_the_intercept(frame):
    x = prepare("y ~ cr(a, df=4)", data=frame).x
    assert np.linalg.matrix_rank(np.column_stack([np.ones(60), x])) == 1 + x.shape[1] == 4


def test_center_learns_from_the_complete_rows_only(frame):
    frame.loc[:9, "y"] = np.nan
    frame.loc[10, "a"] = np.nan
    design = prepare("y ~ center(a) + bs(a, df=4)", data=frame)
    np.testing.assert_allclose(design.x[:, 0], frame.a[11:] - frame.a[11:].mean())
    assert np.isnan(design.encoding.transform(frame[9:12])).all(axis=1).tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "no response"),
        ("~ a", "no response"),
        ("y ~ a +", "cannot read the formula"),
        ("y ~ (a", "cannot read the formula"),
        ("y ~ a b", "cannot read the formula"),
        ("y ~ . - aa", "'aa' is not in the data; did you mean 'a'"),
        ("y ~ log(z)", "'z' is not in the data"),
        ("y ~ 1", "no predictors"),
        ("poly(y, 2) ~ b", "one column"),
        ("y ~ log(a - 5)", r"not a finite number in row \d+ \(a = "),
        ("y ~ log(f)", "'f' has text in row 1"),
        ("y ~ np.log(a, b)", "number of arguments of np.log is 1"),
        ("y ~ a.mean()", "function that formulas do not have"),
        ("y ~ poly(a, 10**9)", "degree or df"),
        ("y ~ poly(a, 1000000000)", "degree or df"),
        ("y ~ C(f, levels=['u'])", "not among its levels"),
        ("y ~ C(f, contr.treatment('z'))", "cannot code"),
        ("y ~ C(a):C(b):C(c)", "216,000 columns|215,999 columns"),
    ],
)
def test_a_bad_formula_names_its_fault(frame, formula, message):
    with pytest.raises(InputError, match=message):
        prepare(formula, data=frame)


@pytest.mark.parametrize(
    ("terms", "advice"),
    [
        ("a + a**2", "I(a**2)"),
        ("a^3", "I(a**3)"),
        ("b + a * a", "I(a**2)"),
        ("a:a", "I(a**2)"),
        ("(a + b**2) * f", "I(b**2)"),
        ("log(a)**2", "I(log(a)**2)"),
        ("(a:b)**2", "I((a*b)**2)"),
        ("(`a`)**2:f", "I(a**2)"),
    ],
)
def test_a_power_never_vanishes(frame, terms, advice):
    with pytest.raises(InputError, match=re.escape(advice)):
        prepare(f"y ~ {terms}", data=frame)


def test_huge_expansions_are_refused_and_harmless_powers_are_not(frame):
    wide = pd.DataFrame(np.ones((3, 400))).add_prefix("v").assign(y=[1, 2, 4])
    with pytest.raises(InputError, match="100,000 products"):
        prepare("y ~ .**3", data=wide)
    long = pd.DataFrame(np.ones((150_000, 120), np.int8)).add_prefix("v")
    with pytest.raises(InputError, match="1,000,000,000 cells"):
        prepare("v0 ~ .**2", data=long)
    with pytest.raises(InputError, match="limit of 10 variables"):
        prepare("y ~ " + ":".join(wide.columns[:11]), data=wide)
    with pytest.raises(InputError, match="limit of 6 factors"):
        prepare("y ~ " + ":".join(wide.columns[:7]), data=wide.astype("category"))
    assert len(prepare("y ~ (a + b + c)**99", data=frame).encoding.names) == 7


def test_new_rows_need_only_the_variables_behind_the_columns(frame):
    encoding = prepare("y ~ log(a) + f + b", data=frame).encoding
    new = pd.DataFrame({"other": ["x", "y"], "f": ["w", None]})
    np.testing.assert_array_equal(encoding.transform(new, [2, 1]), [[1, 0], [np.nan, np.nan]])
    assert encoding.transform(new, []).shape == (2, 0)
    with pytest.raises(InputError, match="lacks 'a', 'b'"):
        encoding.transform(new)
    with pytest.raises(InputError, match="'f' has the unseen level 'z' in row 3"):
        encoding.transform({"f": ["u", None, "z"]}, [1])


def test_a_level_is_known_however_a_file_types_it(frame):
    encoding = prepare("y ~ C(n) + f", data=frame.assign(n=[1, 2] * 30)).encoding
    new = {"n": [2.0, np.nan], "f": [" v", "u"]}
    np.testing.assert_array_equal(encoding.transform(new), [[1, 1, 0], [np.nan, 0, 0]])


def test_arrays_are_read_by_position_and_one_row_may_be_flat(frame):
    x = frame[["a", "b", "c"]]
    encoding, row = prepare(x, frame.y, exclude="b").encoding, x.iloc[0]
    for new in row, row.to_dict(), row.to_numpy(), list(row), pd.DataFrame([list(row)]):
        assert encoding.transform(new).tolist() == [[row.a, row.c]]
    with pytest.raises(InputError, match="2 columns, but the model's data had 3"):
        encoding.transform(np.ones((5, 2)))


@pytest.mark.parametrize(
    "code",
    [
        "open({path!r}, 'w').write(a)",
        "np.save({path!r}, a)",
        "a.tofile({path!r})",
        "I(__import__('pathlib').Path({path!r}).touch() or a)",
        "I([open({path!r}, 'w') for _ in a])",
    ],
)
def test_a_saved_encoding_cannot_run_code(frame, tmp_path, code):
    text = json.dumps(prepare("y ~ log(a)", data=frame).encoding.to_json())
    code = json.dumps(code.format(path=str(tmp_path / "made")))
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_json(json.loads(text.replace('"log(a)"', code))).transform(frame)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [{"names": 3}, {"terms": {"a": [7]}}, {"inputs": []}, {"recipes": {"a": [["f", 9]]}}],
)
def test_a_damaged_encoding_is_refused(frame, damage):
    with pytest.raises(InputError, match="damaged"):
        Encoding.from_json(prepare(frame, "y").encoding.to_json() | damage)
