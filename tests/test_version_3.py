"""Files of format 3 are never written again: every later release must open them as they are."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parsubset import average_models, best_subsets, cross_validate, load, validate

HERE = Path(__file__).with_name("version_3")
ROWS = pd.read_csv(HERE / "rows.csv")
FORMULA = "y ~ a + b + f"

RESULTS = {
    "ruled": lambda: best_subsets(FORMULA, data=ROWS, signs="marginal", max_vif=5, top=2),
    "cox": lambda: best_subsets("Surv(t, e) ~ a + b + f", data=ROWS, family="cox", cluster_by="g"),
    "mixed": lambda: best_subsets("y ~ a + b + (1 | g)", data=ROWS),
    "ordinal": lambda: best_subsets("f ~ a + b", data=ROWS, family="ordinal"),
    "path": lambda: cross_validate(
        "lasso", FORMULA, data=ROWS, folds=np.arange(len(ROWS)) % 3, lambdas=[0.5, 0.1]
    ),
    "validation": lambda: validate(FORMULA, data=ROWS, samples=5, n_jobs=1),
    "average": lambda: average_models("e ~ a + b", data=ROWS, family="binomial"),
}
MANY = np.random.default_rng(0).normal(size=(60, 23))
CHECKPOINTS = {
    "search": lambda **how: best_subsets(
        MANY[:, :9], ROWS["t"].round(), family="negbinomial", criterion="aic", top=2, **how
    ),
    "average": lambda **how: average_models(MANY, ROWS["y"], g=60, tolerance=0, **how),
}


def predictions(found):
    model = found.best() if hasattr(found, "best") else getattr(found, "model", found)
    return model.predict(ROWS)


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole(name):
    saved, fresh = load(HERE / f"{name}.json"), RESULTS[name]()
    assert type(saved) is type(fresh)
    pd.testing.assert_frame_equal(saved.table, fresh.table, rtol=1e-5)
    np.testing.assert_allclose(predictions(saved), predictions(fresh), rtol=1e-5)


def test_a_cox_result_has_its_survival_curves():
    saved, fresh = load(HERE / "cox.json").best(), RESULTS["cox"]().best()
    curves = (model.predict(ROWS, kind="survival", times=[1, 3]) for model in (saved, fresh))
    np.testing.assert_allclose(*curves, rtol=1e-5)


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_is_resumed(name, tmp_path):
    path = shutil.copy(HERE / f"{name}.ckpt", tmp_path)
    assert len(np.load(path)["status"])
    resumed, fresh = CHECKPOINTS[name](checkpoint=path), CHECKPOINTS[name]()
    pd.testing.assert_frame_equal(resumed.table, fresh.table, atol=1e-6)
