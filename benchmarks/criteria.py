"""Which criterion should be the default when the candidates outnumber half the rows.

    python benchmarks/criteria.py --replications 50

Each replication draws independent predictors and two responses: pure noise, and one on which two
of the predictors have a strong effect. A search that reaches its time limit gives the best model
that it found, so the table also has the share that were proven.
"""

import argparse
from itertools import product

import numpy as np

import parsubset

CRITERIA = ["bic", "ebic", "ebicc"]
ROWS = [24, 50, 100]
ACTIVE = 2  # the first columns
EFFECTS = {"gaussian": 2.0, "binomial": 4.0}  # least squares has noise of variance 1


def response(family, signal, random):
    if family == "gaussian":
        return signal + random.normal(size=len(signal))
    return signal > random.logistic(size=len(signal))


def replicate(family, rows, candidates, seconds, random):
    """For each criterion: its size on noise, its true and false finds, and its share of proofs."""
    x = random.normal(size=(rows, candidates))
    signal = EFFECTS[family] * x[:, :ACTIVE].sum(axis=1)
    responses = response(family, 0 * signal, random), response(family, signal, random)
    options = {"family": family, "time_limit": seconds, "n_jobs": 1, "progress": False}
    for criterion in CRITERIA:
        noise, real = (
            parsubset.best_subsets(x, y, criterion=criterion, **options).model_at(0)
            for y in responses
        )
        found = (real.columns < ACTIVE).sum()
        yield noise.size, found / ACTIVE, real.size - found, (noise.proven + real.proven) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=0.2, help="the limit for one search")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for family in EFFECTS:  # so that no limit goes on compiling
        list(replicate(family, ROWS[0], ROWS[0] // 2, None, np.random.default_rng(0)))
    print(f"Each cell has {', '.join(CRITERIA)}.\n")
    print(
        "| Family | n | k | Chosen from noise | Effects found, % | False beside them | Proven, % |"
    )
    print("|---" * 7 + "|")
    for family, rows in product(EFFECTS, ROWS):
        for candidates in rows // 2 + 1, rows - 2:
            setting = family, rows, candidates
            random = np.random.default_rng([options.seed, rows, candidates])
            outcomes = [
                list(replicate(*setting, options.seconds, random))
                for _ in range(options.replications)
            ]
            means = np.mean(outcomes, axis=0) * [1, 100, 1, 100]
            cells = [
                ", ".join(f"{mean:.{digits}f}" for mean in figure)
                for figure, digits in zip(means.T, [1, 0, 1, 0], strict=True)
            ]
            print("|", " | ".join(map(str, [*setting, *cells])), "|", flush=True)


if __name__ == "__main__":
    main()
