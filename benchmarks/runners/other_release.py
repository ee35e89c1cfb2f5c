"""python other_release.py FILE FOLDER: search every size with the parsubset in that folder."""

import json
import sys
import time

import numpy as np

sys.path.insert(0, sys.argv[2])
import parsubset

table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
parsubset.best_subsets(table[:, :15], table[:, -1], depth=1, n_jobs=1)  # loads the kernel and Dask
start = time.perf_counter()
rss = parsubset.best_subsets(table[:, :-1], table[:, -1], n_jobs=1, progress=False).table["rss"]
print(json.dumps({"seconds": [time.perf_counter() - start], "values": rss[1:].tolist()}))
