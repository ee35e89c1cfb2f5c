"""How often `infer` makes a false find, beside the p-values of the model that BIC chooses.

    python benchmarks/inference.py --replications 300

Each replication draws 20 predictors, of which neighbours have the given correlation. Those that
matter are the 1st, 6th and 11th. A find is a p-value below 0.05.
"""

import argparse
from typing import NamedTuple

import numpy as np
import pandas as pd

import parsubset

COLUMNS, ACTIVE, ALPHA = 20, [0, 5, 10], 0.05


class Setting(NamedTuple):
    family: str
    rows: int
    correlation: float
    effect: float  # the size of the three coefficients; least squares has noise of variance 1


SETTINGS = [
    Setting("gaussian", 200, 0.7, 0.0),
    Setting("gaussian", 200, 0.0, 0.5),
    Setting("gaussian", 200, 0.7, 0.5),
    Setting("gaussian", 200, 0.9, 0.5),
    Setting("gaussian", 200, 0.7, 0.25),
    Setting("binomial", 400, 0.7, 0.0),
    Setting("binomial", 400, 0.7, 1.0),
    Setting("binomial", 400, 0.9, 1.0),
]


def correlated(rows, columns, correlation, random):
    """Standard normal columns, where i and j have the correlation to the power |i − j|."""
    places = np.arange(columns)
    root = np.linalg.cholesky(correlation ** abs(places[:, None] - places))
    return random.normal(size=(rows, columns)) @ root.T


def judge(table, truth):
    """Of a frame with `pvalue`, `low` and `high` for some of the columns."""
    truth = truth[table.index]
    found = table["pvalue"] < ALPHA
    return {
        "false find": found[truth == 0].any(),
        "all cover": truth.between(table["low"], table["high"]).all(),
        "power": found[truth != 0].sum() / len(ACTIVE),
        "width": (table["high"] - table["low"])[truth != 0].median(),
    }


def replicate(setting, random):
    x = pd.DataFrame(correlated(setting.rows, COLUMNS, setting.correlation, random)).add_prefix("x")
    truth = pd.Series(0.0, x.columns)
    truth.iloc[ACTIVE] = setting.effect * np.array([1, -1, 1])
    if setting.family == "gaussian":
        y = x @ truth + random.normal(size=setting.rows)
    else:
        y = x @ truth > random.logistic(size=setting.rows)
    options = {"family": setting.family, "n_jobs": 1}
    model = parsubset.best_subsets(x, y, criterion="bic", **options).best()
    naive = model.conf_int().assign(pvalue=model.pvalues).drop("Intercept")
    valid = parsubset.infer(x, y, **options).table
    return {"infer": judge(valid, truth), "naive": judge(naive, truth)}


def cells(outcomes, has_effects):
    frame = pd.DataFrame(outcomes)
    shares = [f"{frame[name].mean():.1%}" for name in ("false find", "all cover")]
    if not has_effects:
        return [*shares, "", ""]
    return [*shares, f"{frame['power'].mean():.0%}", f"{frame['width'].median():.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Family | Rows | ρ | Effect | Method | Any false find | All cover | Power | Width |")
    print("|---" * 9 + "|")
    for number, setting in enumerate(SETTINGS):
        random = np.random.default_rng([options.seed, number])
        outcomes = [replicate(setting, random) for _ in range(options.replications)]
        for method in "infer", "naive":
            figures = cells([one[method] for one in outcomes], setting.effect > 0)
            print("|", " | ".join(map(str, [*setting, method, *figures])), "|", flush=True)


if __name__ == "__main__":
    main()
