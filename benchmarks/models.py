"""Searches by AIC for amounts, counts, classes, late entry and groups, beside R.

    python benchmarks/models.py [largest] [gamma] [every] [absorb] [--targets] [--fits 200]

largest  Each family grows until a proof takes more than --seconds; with --targets it has one size.
gamma    BranchGLM grows likewise, from --first, and the gamma search is timed beside it.
every    At 14 terms, glm.nb and lmer fit all 16,384 models, as MuMIn's dredge has them do. With
         --fits they fit a sample, and their time is scaled up from it.
absorb   Two absorbed factors, each with a level for every ten rows.

The first three have 1,000 rows. All is on one thread, and times are wall-clock, for the whole call.
"""

import math
import sys
from itertools import count

import numpy as np
import pandas as pd
from measure import in_fresh_process, parser, show, timed
from peers import installed, run_script
from problems import decaying
from threadpoolctl import threadpool_limits

ROWS, SITES, TERMS, REPEATS = 1_000, 50, 14, 5
PANEL_ROWS = [100_000, 300_000, 1_000_000]


def mixed(rng, x, signal):
    site = rng.integers(SITES, size=ROWS)
    noise = 0.7 * rng.standard_normal(SITES)[site] + rng.standard_normal(ROWS)
    return {"site": site, "y": signal + noise}


def gamma(rng, x, signal):
    return {"y": rng.gamma(2, np.exp(0.6 * signal) / 2)}


def tweedie(rng, x, signal):
    """A Poisson number of gamma claims, with the power 1.5."""
    root = np.exp(0.3 * signal)
    return {"y": rng.gamma(rng.poisson(root), root)}


def negbinomial(rng, x, signal):
    return {"y": rng.poisson(rng.gamma(2, np.exp(1 + 0.6 * signal) / 2))}


def late_entry(rng, x, signal):
    start = rng.integers(365, size=ROWS)
    death, censoring = rng.exponential(365, (2, ROWS)) / [np.exp(signal), np.full(ROWS, 0.5)]
    stop = start + np.ceil(np.minimum(death, censoring))
    return {"start": start, "stop": stop, "event": death <= censoring}


def ordinal(rng, x, signal):
    return {"y": np.digitize(1.5 * signal + rng.logistic(size=ROWS), [-1.5, 0, 1.5])}


def multinomial(rng, x, signal):
    """Each of four classes has its own coefficients, whose sizes decay in the same order."""
    signals = x @ (rng.choice([-1, 1], (4, x.shape[1])) * 0.85 ** rng.permutation(x.shape[1])).T
    return {"y": (signals / signals.std(axis=0) + rng.gumbel(size=(ROWS, 4))).argmax(axis=1)}


# How the response is drawn, the formula, the family, and the k that is to be proven in a minute
MODELS = {
    "mixed": (mixed, "y ~ . - site + (1 | site)", "gaussian", 100),
    "gamma": (gamma, "y ~ .", "gamma", 70),
    "tweedie": (tweedie, "y ~ .", "tweedie", 70),
    "negbinomial": (negbinomial, "y ~ .", "negbinomial", 70),
    "late_entry": (late_entry, "Surv(start, stop, event) ~ .", "cox", 70),
    "ordinal": (ordinal, "y ~ .", "ordinal", 50),
    "multinomial": (multinomial, "y ~ .", "multinomial", 50),
}


def rows_of(name, k, args):
    rng = np.random.default_rng(args.seed)
    x, signal = decaying(rng, ROWS, k)
    return pd.DataFrame(x).add_prefix("x").assign(**MODELS[name][0](rng, x, signal))


def search(name, k, args, repeats=1):
    """The result and its median time, after a small search that loads the solver."""
    _, formula, family, _ = MODELS[name]
    options = {"family": family, "criterion": "aic", "n_jobs": 1, "time_limit": args.seconds}
    timed(formula, data=rows_of(name, 10, args), **options)
    data = rows_of(name, k, args)
    results, seconds = zip(
        *(timed(formula, data=data, **options) for _ in range(repeats)), strict=True
    )
    return results[0], float(np.median(seconds))


def largest(args):
    rows = []
    for name in args.models:
        target = MODELS[name][-1]
        for k in [target] if args.targets else count(target - 2 * args.step, args.step):
            result, seconds = search(name, k, args)
            row = {"model": name, "k": k, "proven": result.stats.finished, "seconds": seconds}
            rows.append(row | {"nodes": result.stats.nodes, "size": result.sizes[0]})
            print(rows[-1], file=sys.stderr, flush=True)
            if not result.stats.finished:
                break
    show(f"By AIC, within {args.seconds:g} seconds", rows)
    return []


def beside_branchglm(args):
    """Each k has its own data, so one that takes too long does not yet end the run."""
    rows, failures = [], 0
    for k in count(args.first, 2) if installed("BranchGLM") else []:
        table = rows_of("gamma", k, args).to_numpy()
        if peer := run_script("Rscript", "BranchGLM.R", "gamma", table, args.seconds):
            rows.append(against("gamma", k, peer, args))
        elif (failures := failures + 1) == 2:
            break
    show(f"Seconds beside BranchGLM, while it takes at most {args.seconds:g}", rows)
    return rows


def beside_every_model(args):
    rows, fits = [], min(args.fits, 2**TERMS)
    for name in ["negbinomial", "mixed"] if installed("lme4") else []:
        table = rows_of(name, TERMS, args).to_numpy()
        ours = sum(2 ** int(j) for j in search(name, TERMS, args)[0].best().columns)
        peer = run_script("Rscript", "every_model.R", f"{name},{fits},{ours}", table, 86_400)
        peer = peer._replace(seconds=peer.seconds * 2**TERMS / fits)
        rows.append(against(name, TERMS, peer, args))
    scaled = f", scaled up from {fits:,} of them" if fits < 2**TERMS else ""
    show(f"Seconds beside fitting every model in R{scaled}", rows)
    return rows


def against(name, k, peer, args):
    result, seconds = search(name, k, args, REPEATS)
    agree = math.isclose(result.table["aic"][0], peer.values[0], rel_tol=1e-6)
    row = {"model": name, "k": k, "parsubset": seconds, "R": peer.seconds}
    return row | {"ratio": peer.seconds / seconds, "agree": agree}


def panel(rows):
    rng = np.random.default_rng(0)
    firm, worker = rng.integers(rows // 10, size=(2, rows))
    x, signal = decaying(rng, rows, TERMS)
    y = signal + np.sin(firm) + np.cos(worker) + rng.standard_normal(rows)
    return pd.DataFrame(x).add_prefix("x").assign(firm=firm, worker=worker), y


def absorb(args):
    options = {"absorb": ["firm", "worker"], "criterion": "aic"}
    rows = [{"rows": n, **in_fresh_process(panel, (n,), (ROWS,), **options)} for n in PANEL_ROWS]
    show(f"{TERMS} candidates beside two absorbed factors", rows)
    return []


def main():
    parts = {"largest": largest, "gamma": beside_branchglm, "every": beside_every_model}
    parts["absorb"] = absorb
    options = parser(__doc__)
    options.add_argument("parts", nargs="*", default=list(parts), help="by default all four")
    options.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    options.add_argument("--targets", action="store_true", help="one size for each family")
    options.add_argument("--seconds", type=float, default=60, help="the limit for one search")
    options.add_argument("--step", type=int, default=10, help="predictors added at a time")
    options.add_argument("--first", type=int, default=30, help="BranchGLM's first k")
    options.add_argument("--fits", type=int, default=2**TERMS, help="how many models R fits")
    options.add_argument("--seed", type=int, default=7)
    args = options.parse_args()
    with threadpool_limits(1):
        rows = [row for name in args.parts for row in parts[name](args)]
    if not all(row["agree"] for row in rows):
        sys.exit("Some answers disagree.")


if __name__ == "__main__":
    main()
