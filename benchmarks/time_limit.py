"""How late a search returns after its time limit, and after Ctrl-C.

python benchmarks/time_limit.py
python benchmarks/time_limit.py --families
"""

import argparse
import os
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from measure import timed
from problems import load
from scaling import load_kernels, processes

from parsubset import Interrupted, best_subsets

PROBLEMS = ["noise_500x200_1", "factor_1500x1000_1", "factor_6000x5000_1"]
LIMITS = [0.1, 1, 10]
CTRL_C_AFTER = 8
FAMILIES = [
    *("gaussian", "binomial", "poisson", "quasibinomial", "quasipoisson", "gamma", "tweedie"),
    *("negbinomial", "multinomial", "ordinal", "cox", "random"),
]
SHAPES = [(100_000, 60), (5000, 1500)]


def arguments_for(family, n, k):
    """Those of a search among k columns, of which 20 matter. "random" is a random intercept."""
    random = np.random.default_rng(0)
    x = random.normal(size=(n, k))
    eta = x[:, :20] @ random.normal(size=min(k, 20)) / 5
    latent, amount = eta + random.logistic(size=n), np.exp(eta) * random.gamma(2, 0.5, n)
    if family == "random":
        groups = random.integers(30, size=n)
        data = pd.DataFrame(x).add_prefix("x").assign(g=groups, y=latent + np.sin(groups))
        return {"X": "y ~ . - g + (1 | g)", "data": data}
    y = {
        "gaussian": latent,
        "poisson": random.poisson(np.exp(eta)),
        "gamma": amount,
        "cox": np.column_stack([1 / amount, random.random(n) < 0.7]),
        **dict.fromkeys(["binomial", "quasibinomial"], latent > 0),
        **dict.fromkeys(["multinomial", "ordinal"], np.digitize(latent, [-0.7, 0.7])),
    }.get(family, random.poisson(amount))
    return {"X": x, "y": y, "family": family} | ({"power": 1.5} if family == "tweedie" else {})


def by_family(families):
    print("Seconds for a whole call with time_limit=1, reading included")
    print(f"{'family':14}", *(f"{f'{n} x {k}':>12}" for n, k in SHAPES))
    for family in families:
        best_subsets(**arguments_for(family, 300, 8))
        seconds = []
        for shape in SHAPES:
            arguments = arguments_for(family, *shape)
            start = time.perf_counter()
            best_subsets(**arguments, time_limit=1, progress=False)
            seconds.append(time.perf_counter() - start)
        print(f"{family:14}", *(f"{s:12.2f}" for s in seconds), flush=True)


def after_ctrl_c(table, **options):
    threading.Timer(CTRL_C_AFTER, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.perf_counter()
    with suppress(Interrupted):
        timed(table[:, :-1], table[:, -1], **options)
    return time.perf_counter() - start - CTRL_C_AFTER


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--families", nargs="*", choices=FAMILIES, help="these, or all")
    if (families := parser.parse_args().families) is not None:
        return by_family(families or FAMILIES)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    load_kernels()
    print("Seconds late, with a checkpoint")
    print(f"{'problem':20} {'workers':12}", *(f"{f'limit {s}':>9}" for s in LIMITS), "   Ctrl-C")
    with processes(2) as client, tempfile.TemporaryDirectory() as folder:
        kinds = {"2 threads": {"n_jobs": 2}, "2 processes": {"client": client}}
        for name in PROBLEMS:
            table = load(name)
            for kind, where in kinds.items():
                x, y, late = table[:, :-1], table[:, -1], []
                for limit in LIMITS:
                    path = Path(folder, f"{name} {kind} {limit}")
                    late.append(timed(x, y, time_limit=limit, checkpoint=path, **where)[1] - limit)
                late.append(after_ctrl_c(table, checkpoint=path, **where))
                print(f"{name:20} {kind:12}", *(f"{s:9.2f}" for s in late), flush=True)


if __name__ == "__main__":
    main()
