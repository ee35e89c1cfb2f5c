"""python run_el0ps.py FILE FAMILY RIDGE PRICE SECONDS: el0ps's side of ../wide.py.

Its loss is half of ours, and it takes a price for each coefficient in place of a size.
"""

import json
import sys
import time

import numpy as np
from el0ps.compilation import compiled_clone
from el0ps.datafit import Leastsquares, Logistic
from el0ps.penalty import L2norm
from el0ps.solver import BnbSolver, Status

table, (ridge, price, limit) = np.load(sys.argv[1]), map(float, sys.argv[3:])
x, y = np.asfortranarray(table[:, :-1]), table[:, -1].copy()
loss = compiled_clone(Leastsquares(y) if sys.argv[2] == "gaussian" else Logistic(2 * y - 1))
penalty = compiled_clone(L2norm(ridge / 2))
BnbSolver(time_limit=limit).solve(
    loss, penalty, np.asfortranarray(x[:, :12]), price / 2
)  # compiles
start = time.perf_counter()
found = BnbSolver(time_limit=limit).solve(loss, penalty, x, price / 2)
reply = {"seconds": time.perf_counter() - start, "finished": found.status == Status.OPTIMAL}
print(json.dumps(reply | {"columns": np.flatnonzero(found.x).tolist()}))
