"""adelie's side of ../paths.py, run in an environment of its own because it needs NumPy 1."""

import sys
import time
from pathlib import Path

import adelie
import numpy as np

folder, size, tol, repeats = Path(sys.argv[1]), int(sys.argv[2]), *map(float, sys.argv[3:5])
y, lambdas = np.fromfile(folder / "y"), np.fromfile(folder / "lambdas")
x = np.fromfile(folder / "x").reshape(-1, len(y)).T
seconds = []
for _ in range(int(repeats)):
    start = time.process_time()
    state = adelie.grpnet(
        x,
        adelie.glm.gaussian(y),
        groups=np.arange(0, x.shape[1], size),
        lmda_path=lambdas,
        tol=tol,
        max_iters=10**8,
        early_exit=False,
        progress_bar=False,
    )
    seconds.append(time.process_time() - start)
state.betas.toarray().tofile(folder / "coef")
print(min(seconds))
