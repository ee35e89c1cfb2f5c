"""What constraints save, and what full sets of dummies cost: all sizes, on one thread.

python benchmarks/constraints.py
"""

import timeit

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import parsubset

ROWS = 500


def report(name, x, y=None, **options):
    def search():
        return parsubset.best_subsets(x, y, n_jobs=1, **options)

    stats = search().stats
    seconds = min(timeit.repeat(search, number=1, repeat=1 if stats.seconds > 0.5 else 15))
    print(f"{name:55} {1000 * seconds:9.1f} ms {stats.nodes:9,} nodes", flush=True)


def factors(rng, count):
    return pd.DataFrame({f"f{i}": rng.choice(list("abcd"), ROWS) for i in range(count)})


def response(rng, x):
    effects = rng.normal(size=x.shape[1]) * (rng.random(x.shape[1]) < 0.5)
    return x.to_numpy() @ effects + rng.normal(size=ROWS)


def main():
    rng = np.random.default_rng(0)
    text = factors(rng, 20)
    dummies = pd.get_dummies(text, drop_first=True, dtype=float)
    y = response(rng, dummies)
    report("20 factors of 4 levels: free dummies", dummies, y)
    report("  the same columns in groups", dummies, y, groups=np.arange(60).reshape(20, 3).tolist())
    report("  from text", text, y)

    for mean in (0, 10):
        data = pd.DataFrame(rng.normal(mean, size=(ROWS, 8)), columns=list("abcdefgh"))
        data["y"] = data.eval("a + b - c + 0.5 * a * b + 0.3 * c * d") + rng.normal(size=ROWS)
        formula = "y ~ (a + b + c + d + e + f + g + h)**2"
        report(f"8 variables of mean {mean}, two-way: free", formula, data=data, hierarchy=False)
        report("  under hierarchy", formula, data=data)

    for count in (1, 3, 5, 7):
        x = pd.get_dummies(factors(rng, count), dtype=float)
        x = x.join(pd.DataFrame(rng.normal(size=(ROWS, 40 - 4 * count))).add_prefix("x"))
        report(f"40 columns, with {count} full sets of 4 dummies", x, response(rng, x))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
