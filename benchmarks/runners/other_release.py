"""python other_release.py FILE '[FOLDER, OPTIONS]': search with the parsubset in that folder."""

import json
import sys
import time

import numpy as np

folder, options = json.loads(sys.argv[2])
sys.path.insert(0, folder)
import parsubset  # noqa: E402

table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
x, y = table[:, :-1], table[:, -1]
parsubset.best_subsets(x[:, :15], y, depth=1, n_jobs=1, **options)  # loads the kernel and Dask
start = time.perf_counter()
found = parsubset.best_subsets(x, y, n_jobs=1, progress=False, **options).table
values = found["aic"] if options else found["rss"][1:]
print(json.dumps({"seconds": [time.perf_counter() - start], "values": values.tolist()}))
