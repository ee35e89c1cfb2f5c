"""Whether `validate` and `cluster_by` tell the truth, and how long `validate` takes beside rms.

    python benchmarks/validation.py speed
    python benchmarks/validation.py optimism clusters --studies 200

Each study has 20 predictors, of which neighbours have a correlation of 0.5 and five matter. The
true performance is that of the study's own model on 20,000 new rows. `speed` needs R with rms.
"""

import subprocess
import tempfile
import time

import numpy as np
import pandas as pd
from inference import correlated
from measure import RUNNERS, parser, show
from threadpoolctl import threadpool_limits

import parsubset

COLUMNS, EFFECTS = 20, {0: 0.6, 4: -0.5, 8: 0.4, 12: -0.3, 16: 0.2}
FORMULAS = {"gaussian": "y ~ .", "binomial": "y ~ .", "cox": "Surv(y, event) ~ ."}
STUDY_ROWS, NEW_ROWS, TIMED_ROWS = 400, 20_000, 1_000
SITES, SITE_ROWS, ALPHA = 40, 15, 0.05


def with_response(x, eta, family, random):
    frame = pd.DataFrame(x).add_prefix("x")
    if family == "gaussian":
        return frame.assign(y=eta + random.normal(size=len(x)))
    if family == "binomial":
        return frame.assign(y=1 * (eta > random.logistic(size=len(x))))
    failure, censoring = random.exponential(np.exp(-eta)), random.exponential(2, len(x))
    return frame.assign(y=np.minimum(failure, censoring), event=1 * (failure < censoring))


def study(rows, family, random):
    x = correlated(rows, COLUMNS, 0.5, random)
    return with_response(x, x[:, list(EFFECTS)] @ list(EFFECTS.values()), family, random)


def optimism(options):
    rows = []
    for family in options.families:
        random, tables = np.random.default_rng(options.seed), []
        new = study(NEW_ROWS, family, random)
        for _ in range(options.studies):
            checked = parsubset.validate(
                FORMULAS[family],
                data=study(STUDY_ROWS, family, random),
                family=family,
                criterion=options.criterion,
                samples=options.study_samples,
                n_jobs=options.jobs,
                progress=False,
            )
            tables.append(checked.table.assign(true=checked.model.score(new)))
        for measure, own in pd.concat(tables).groupby("measure", sort=False):
            errors = own["corrected"] - own["true"]
            means = own[["apparent", "corrected", "true"]].mean().to_dict()
            rows.append(
                {"family": family, "measure": measure, **means}
                | {"bias": errors.mean(), "its error": errors.sem()}
            )
    show(f"Means of {options.studies} studies of {STUDY_ROWS} rows", rows)


def clusters(options):
    """Half of the predictors belong to the site, and so does part of the noise. Only x0 matters."""
    rows, site = [], np.arange(SITES).repeat(SITE_ROWS)
    for family in options.families:
        random, finds = np.random.default_rng(options.seed), {None: [], "site": []}
        for _ in range(options.studies):
            x = np.hstack(
                [random.normal(size=(len(site), 5)), random.normal(size=(SITES, 5))[site]]
            )
            eta = 0.7 * x[:, 0] + random.normal(size=SITES)[site]
            data = with_response(x, eta, family, random).assign(site=site)
            for cluster_by, found in finds.items():
                table = parsubset.infer(
                    f"{FORMULAS[family]} - site",
                    data=data,
                    family=family,
                    cluster_by=cluster_by,
                    splits=options.splits,
                    n_jobs=options.jobs,
                    progress=False,
                ).table
                is_found = table["pvalue"] < ALPHA
                found.append((is_found.drop("x0").any(), is_found["x0"]))
        for cluster_by, found in finds.items():
            false, true = np.mean(found, axis=0)
            rows.append(
                {
                    "family": family,
                    "cluster_by": str(cluster_by),
                    "false find": false,
                    "power": true,
                }
            )
    show(f"`infer` in {options.studies} studies of {SITES} sites", rows)


def speed(options):
    rows = []
    for family in options.families:
        data, seconds = study(TIMED_ROWS, family, np.random.default_rng(options.seed)), []
        for samples in [2] + [options.samples] * options.repeats:  # the first loads the kernels
            start = time.perf_counter()
            parsubset.validate(
                FORMULAS[family],
                data=data,
                family=family,
                criterion=options.criterion,
                samples=samples,
                n_jobs=options.jobs,
                progress=False,
            )
            seconds.append(time.perf_counter() - start)
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(file := f"{folder}/rows.csv", index=False)
            words = ["Rscript", RUNNERS / "rms.R", file, family, options.samples, options.repeats]
            peer = float(subprocess.check_output(list(map(str, words))))
        own = min(seconds[1:])
        rows.append({"family": family, "parsubset": own, "rms": peer, "times as fast": peer / own})
    show(f"Seconds for {options.samples} samples, with n_jobs={options.jobs}", rows)


def main():
    parts = {part.__name__: part for part in (optimism, clusters, speed)}
    reader = parser(__doc__)
    reader.add_argument("parts", nargs="+", choices=parts)
    reader.add_argument("--families", nargs="+", choices=FORMULAS, default=list(FORMULAS))
    reader.add_argument("--criterion", default="aic", help="as in rms")
    reader.add_argument("--studies", type=int, default=200)
    reader.add_argument("--study-samples", type=int, default=5, help="of each simulated study")
    reader.add_argument("--splits", type=int, default=20)
    reader.add_argument("--samples", type=int, default=200, help="of a timed call")
    reader.add_argument("--repeats", type=int, default=2)
    reader.add_argument("--jobs", type=int, default=1)
    reader.add_argument("--seed", type=int, default=0)
    options = reader.parse_args()
    with threadpool_limits(1):
        for part in options.parts:
            parts[part](options)


if __name__ == "__main__":
    main()
