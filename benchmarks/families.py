"""Logistic, Poisson and Cox searches: by size and by AIC, with factors, and as the rows grow.

    python benchmarks/families.py

peers.py times them beside BranchGLM. Everything is on one thread.
"""

import numpy as np
import pandas as pd
from measure import in_fresh_process, show, timed
from problems import cox, logit, poisson
from threadpoolctl import threadpool_limits

MAKERS = {"binomial": logit, "poisson": poisson, "cox": cox}
ROWS, COLUMNS, FACTORS = 1_000, 40, 8
GROWING_ROWS = [10_000, 30_000, 100_000]


def with_factors(x):
    """Some columns become four-level factors, and others go to make room for the dummies."""
    frame = pd.DataFrame(x[:, : COLUMNS - 2 * FACTORS]).add_prefix("x")
    for name in frame.columns[:FACTORS]:
        frame[name] = pd.qcut(frame[name], 4, labels=list("abcd"))
    return frame


def searches(family):
    x, y = MAKERS[family](np.random.default_rng(5), ROWS, COLUMNS)
    timed(x[:, :5], y, family=family)
    for factors, data in [(0, x), (FACTORS, with_factors(x))]:
        row = {"family": family, "factors": factors}
        for name, options in [("AIC", {"criterion": "aic"}), ("every size", {})]:
            result, seconds = timed(data, y, family=family, n_jobs=1, **options)
            row |= {f"{name}: ms": 1000 * seconds, f"{name}: nodes": result.stats.nodes}
        yield row


def weakening(family, rows):
    """Effects shrink as the rows grow, which keeps the tree about the same."""
    return MAKERS[family](np.random.default_rng(5), rows, COLUMNS, (ROWS / rows) ** 0.5)


def growth(family):
    for rows in GROWING_ROWS:
        found = in_fresh_process(
            weakening, (family, rows), (family, 500), family=family, criterion="aic"
        )
        yield {
            "family": family,
            "rows": rows,
            **found,
            "ms a node": 1000 * found["seconds"] / found["nodes"],
        }


if __name__ == "__main__":
    with threadpool_limits(1):
        show(
            f"{ROWS:,} rows, {COLUMNS} columns", [row for name in MAKERS for row in searches(name)]
        )
    show("By AIC, as the rows grow", [row for name in MAKERS for row in growth(name)])
