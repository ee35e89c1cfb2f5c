import re
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from parsubset.design.preparing import prepare

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame(RANDOM.normal(size=(600, 6))).add_prefix("x")
COLUMNS = {
    "normal": RANDOM.normal(size=600),
    "age": RANDOM.integers(18, 66, 600),
    "binary": RANDOM.integers(0, 2, 600),
    "scale": RANDOM.integers(1, 6, 600),
    "grams": RANDOM.integers(2700, 6300, 600),
    "income": RANDOM.lognormal(10, 1, 600).round(),
}


def said(*arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        prepare(*arguments, **options)
    return " ".join(str(warning.message) for warning in caught)


def coded(column, codes, dtype=float):
    values = COLUMNS[column].astype(dtype)
    values[len(values) - len(codes) :] = codes
    return NOISE.assign(v=values)


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("normal", [-999]),
        ("normal", [-9999, 999.9]),
        ("normal", [-999.25]),
        ("grams", [-32768]),
        ("grams", [65535]),
        ("age", [999]),
        ("age", [99] * 9),
        ("age", [997, 998, 999]),
        ("binary", [99]),
        ("scale", [-9] * 3),
        ("grams", [-999]),
        ("grams", [9999] * 2),
        ("income", [-99] * 2),
        ("income", [99999999]),
    ],
)
def test_a_code_is_named_among_predictors_or_as_the_response(column, codes):
    rows, advice = coded(column, codes), f"missing={ {'v': sorted(set(codes))} }"
    assert advice in said(rows, "x0")
    assert advice in said(NOISE, rows["v"])
    assert advice in said("x0 ~ poly(v, 2)", data=rows)


@pytest.mark.parametrize(
    "convert",
    [np.ascontiguousarray, np.asfortranarray, sparse.csr_array, lambda x: dd.from_pandas(x, 3)],
)
def test_a_code_is_found_in_any_kind_of_table(convert):
    x = coded("normal", [-99.9], np.float32).rename(columns={"v": "x6"})
    assert "'x6' has -99.9 far outside" in said(convert(x), NOISE["x0"].to_numpy())


def test_the_advice_makes_it_a_gap():
    rows = coded("age", [999, 999])
    (replacement,) = re.findall(r"frame.replace\((.*)\)", said(rows, "x0"))
    assert replacement == "{'v': [999]}, float('nan')"
    assert prepare(rows.replace({"v": [999]}, float("nan")), "x0").dropped == 2


def test_a_code_that_is_not_fitted_is_not_named():
    rows = coded("age", [999])
    assert not said(rows, "x0", exclude="v")
    assert not said(rows, "x0", weights=1.0 * (rows["v"] < 999))
    assert not said("x0 ~ ifelse(v == 999, NA, v)", data=rows)


@pytest.mark.parametrize(
    "values",
    [
        [0, 99],
        [5, 10, 25, 50, 99],
        [199, 499, 999],
        range(100),
        range(-99, 100),
        [-9, 0, 9],
        [*range(60), 1_000_000],
    ],
)
def test_designs_and_outliers_are_no_codes(values):
    assert not said(NOISE.assign(v=np.resize(list(values), 600)), "x0")


@pytest.mark.parametrize("zeros", [0, 0.9])
def test_thousands_of_skewed_columns_raise_no_alarm(zeros):
    random = np.random.default_rng(1)
    x = random.lognormal(2, 1.5, (100, 5000)).round() * (random.random((100, 5000)) >= zeros)
    assert not said(x, random.normal(size=100))


@pytest.mark.parametrize("name", ["attrition_raw", "chemyield", "penguins_raw", "permeability"])
def test_the_examples_raise_no_alarm(name):
    rows = pd.read_csv(Path(__file__).parents[2] / "examples" / f"{name}.csv")
    numbers = rows.select_dtypes("number")
    assert "far outside" not in said(numbers, numbers.columns[0])
