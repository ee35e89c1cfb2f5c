"""python run_el0ps.py FILE FAMILY RIDGE PRICES SECONDS [BOUND]: el0ps's side of a race.

Its loss is half of ours, and it takes a price for each coefficient in place of a size. PRICES are
split at commas, and each gets a reply.
"""

import json
import sys
import time

import numpy as np
from el0ps.compilation import compiled_clone
from el0ps.datafit import Leastsquares, Logistic
from el0ps.penalty import BigmL2norm, L2norm
from el0ps.solver import BnbSolver, Status

table, prices = np.load(sys.argv[1]), [float(price) for price in sys.argv[4].split(",")]
ridge, limit, *bound = map(float, [sys.argv[3], *sys.argv[5:]])
x, y = np.asfortranarray(table[:, :-1]), table[:, -1].copy()
loss = compiled_clone(Leastsquares(y) if sys.argv[2] == "gaussian" else Logistic(2 * y - 1))
penalty = compiled_clone(BigmL2norm(*bound, ridge / 2) if bound else L2norm(ridge / 2))


def solve(columns, price):
    start = time.perf_counter()
    found = BnbSolver(time_limit=limit).solve(loss, penalty, columns, price / 2)
    reply = {"seconds": time.perf_counter() - start, "finished": found.status == Status.OPTIMAL}
    return reply | {"columns": np.flatnonzero(found.x).tolist()}


solve(np.asfortranarray(x[:, :12]), prices[0])  # compiles
print(json.dumps([solve(x, price) for price in prices]))
