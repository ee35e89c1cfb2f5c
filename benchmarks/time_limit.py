"""How late a search returns after its time limit, and after Ctrl-C, with 200 predictors.

python benchmarks/time_limit.py
"""

import os
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from problems import load
from scaling import processes, timed

from parsubset import Interrupted
from parsubset.solvers.least_squares.sweep import load_kernel

PROBLEMS = ["noise_500x200_1", "factor_500x200_1"]
LIMITS = [0.1, 1, 5]
CTRL_C_AFTER = 5


def after_ctrl_c(table, **options):
    threading.Timer(CTRL_C_AFTER, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.perf_counter()
    with suppress(Interrupted):
        timed(table, **options)
    return time.perf_counter() - start - CTRL_C_AFTER


def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    load_kernel()
    print("Seconds late, with a checkpoint")
    print(f"{'problem':17} {'workers':12}", *(f"{f'limit {s}':>9}" for s in LIMITS), "   Ctrl-C")
    with processes(2) as client, tempfile.TemporaryDirectory() as folder:
        kinds = {"2 threads": {"n_jobs": 2}, "2 processes": {"client": client}}
        for name in PROBLEMS:
            table = load(name)
            for kind, where in kinds.items():
                options = where | {"checkpoint": Path(folder, f"{name} {kind}")}
                late = [timed(table, time_limit=s, **options)[1] - s for s in LIMITS]
                late.append(after_ctrl_c(table, **options))
                print(f"{name:17} {kind:12}", *(f"{s:9.2f}" for s in late), flush=True)


if __name__ == "__main__":
    main()
