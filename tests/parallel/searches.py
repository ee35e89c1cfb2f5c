"""Problems and checks that the tests of parallel searches share."""

import json
import os
import subprocess
import sys
import time
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from parsubset import best_subsets
from parsubset.dask_internals import run_on_loop

ROOT = Path(__file__).parents[2]
# Only a search that hangs waits this long.
PATIENCE = 180


def noise(k, seed=0):
    """Nothing to find, which makes a tree large. At k = 200 no machine finishes it."""
    table = np.random.default_rng(seed).normal(size=(max(60, 2 * k), k + 1))
    return table[:, :-1], table[:, -1]


@cache
def undisturbed(k, top):
    return best_subsets(*noise(k), top=top, n_jobs=1).table


def assert_same(result, wanted):
    assert result.stats.finished
    assert result.table["proven"].all()
    assert result.table["predictors"].tolist() == wanted["predictors"].tolist()
    np.testing.assert_allclose(result.table["lower_bound"], wanted["lower_bound"], rtol=1e-10)


def assert_brackets(table, wanted):
    """Each row's bounds hold the truth, and a proven row is the true one."""
    both = table.merge(wanted, on=["size", "rank"], suffixes=("", "_true"))
    assert len(both) == len(table) > 0
    loss = next(name for name in ("objective", "deviance", "rss") if name in table)
    assert (both["lower_bound"] <= both[f"{loss}_true"] * (1 + 1e-10)).all()
    assert (both[f"{loss}_true"] <= both[loss] * (1 + 1e-10)).all()
    assert (both["predictors"] == both["predictors_true"])[both["proven"]].all()


def header(checkpoint):
    with zipfile.ZipFile(checkpoint) as archive:
        return json.loads(archive.read("header.json"))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail("what the test waits for never happened")
        time.sleep(0.02)


def on_loop(client, function, *arguments, **keywords):
    async def call():
        return function(*arguments, **keywords)

    return run_on_loop(client, call()).result(PATIENCE)


def python(*arguments, **environment):
    """Start Python in a process that can import the tests."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, **pipes)
