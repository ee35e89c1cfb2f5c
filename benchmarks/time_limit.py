"""How late a search returns after its time limit, and after Ctrl-C.

python benchmarks/time_limit.py
"""

import os
import signal
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from measure import timed
from problems import load
from scaling import load_kernels, processes

from parsubset import Interrupted

PROBLEMS = ["noise_500x200_1", "factor_1500x1000_1", "factor_6000x5000_1"]
LIMITS = [0.1, 1, 10]
CTRL_C_AFTER = 8


def after_ctrl_c(table, **options):
    threading.Timer(CTRL_C_AFTER, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.perf_counter()
    with suppress(Interrupted):
        timed(table[:, :-1], table[:, -1], **options)
    return time.perf_counter() - start - CTRL_C_AFTER


def main():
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
