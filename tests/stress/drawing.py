"""Draw small problems that mix awkward features, and searches to run on them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

# Each kind of model, and the features that do not apply to it.
COUNTS, EVENTS = "strata trials", "strata huge"
FAMILIES = {
    "gaussian": "strata trials no_events",
    "binomial": EVENTS,
    "poisson": COUNTS,
    "quasibinomial": EVENTS,
    "quasipoisson": COUNTS,
    "cox": "trials huge no_intercept",
    "gamma": "strata trials no_events",
    "tweedie": COUNTS,
    "negbinomial": COUNTS,
    "fixed_theta": COUNTS,
    "multinomial": "strata trials huge no_intercept offset huge_offset",
    "ordinal": "strata trials huge no_intercept",
    "late_entry": "trials huge no_intercept",
    "random_intercept": "strata trials no_events tiny_ridge ridge",
    "absorb": "strata trials no_events no_intercept",
}
PARENTS = {"fixed_theta": "negbinomial", "late_entry": "cox"}
PARENTS |= {"random_intercept": "gaussian", "absorb": "gaussian"}
FEATURES = [
    *("rare_levels", "no_events", "separation", "quasi_separation", "strata", "trials", "ties"),
    *("offset", "huge_offset", "tiny_ridge", "ridge", "weights", "wide_weights", "survey_weights"),
    *("few_rows", "many_columns", "huge", "skew", "outliers", "copies", "near_copies", "dependent"),
    *("interactions", "groups", "requires", "no_intercept"),
]


@dataclass
class Problem:
    kind: str
    features: list
    formula: str
    data: pd.DataFrame  # the response is y, or has the columns that the formula names
    options: dict  # keywords that all its searches share
    terms: dict  # each term's columns, with treatment contrasts; a group has its first one's name
    needs: dict = field(default_factory=dict)  # the terms that each term enters only with
    most: int | None = None  # the max_size that keeps enumeration short

    @property
    def family(self):
        return self.options["family"]

    @property
    def numeric(self):
        return [t for t, x in self.terms.items() if t[0] == "x" and ":" not in t and len(x.T) == 1]


def dummies(labels):
    return (np.asarray(labels)[:, None] == np.unique(labels)).astype(float)


def draw_problem(kind, seed):
    rng = np.random.default_rng([seed, list(FAMILIES).index(kind)])
    features = [name for name in FEATURES if name not in FAMILIES[kind].split()]
    while True:
        has = sorted(rng.choice(features, rng.integers(2, 5), replace=False).tolist())
        n = rng.integers(6, 15) if "few_rows" in has else int(15 * 10 ** rng.random())
        n = min(n, rng.integers(10, 20)) if "many_columns" in has else n
        problem = Problem(kind, has, "", {}, {"family": PARENTS.get(kind, kind)}, {})
        right = _draw_terms(rng, problem, n)
        left, extras = _draw_response(rng, problem, n)
        if left:
            problem.formula = f"{left} ~ {' + '.join(right + extras)}"
            problem.formula += " - 1" * ("no_intercept" in has)
            problem.data = pd.DataFrame(problem.data)
            return problem


def _draw_factor(rng, n, levels, rare):
    codes = rng.integers(0, 2 if rare else levels, n)
    codes[rng.choice(n, levels, replace=False)] = range(levels)
    return pd.Categorical(rng.permutation(list("pqrstuvw")[:levels])[codes])


def _draw_terms(rng, problem, n):
    has, data, terms = problem.features, problem.data, problem.terms
    many = "many_columns" in has
    factors = max(rng.integers(0, 3), "rare_levels" in has, "no_events" in has)
    k = rng.integers(10, 15) if many else max(3, rng.integers(3, 8) - factors)
    x = rng.normal(size=(n, k)) + rng.choice([0, 0.7, 3]) * rng.normal(size=(n, 1))
    x = np.exp(2 * x / x.std(0)) if "skew" in has else x / x.std(0)
    x = x.round() if "ties" in has else x
    if rng.random() < 0.3:
        x[:, rng.integers(k)] = rng.random(n) < 0.3
    for _ in range(rng.integers(1, 4) * ("outliers" in has)):
        x[rng.integers(n), rng.integers(k)] = rng.normal() * 10 ** rng.uniform(2, 6)
    if "quasi_separation" in has:
        x[:, 0] = np.maximum(x[:, 0], np.sort(x[:, 0])[n * 7 // 10])
    for name in "fg"[:factors]:
        data[name] = _draw_factor(rng, n, rng.integers(2, 6), "rare_levels" in has)
        terms[name] = dummies(data[name])[:, 1:]
    a, b, c = rng.permutation(k)[:3]
    if "copies" in has:
        x[:, a] = x[:, b] * rng.choice([1, -2])
    if "near_copies" in has:
        x[:, c] = x[:, b] + x[:, b].std() * 10 ** rng.uniform(-7, -2) * rng.normal(size=n)
    if "dependent" in has:
        choices = [x[:, b] - x[:, c], np.ones(n), *(block[:, 0] for block in terms.values())]
        x[:, a] = choices[rng.integers(len(choices))]
    x *= 10.0 ** (rng.integers(-3, 4, k) * (rng.random() < 0.3))
    for j in range(k):
        data[f"x{j}"], terms[f"x{j}"] = x[:, j], x[:, [j]]
    right = list(terms)
    if many:
        problem.most = 2
    elif "interactions" in has:
        for other in rng.permutation(right[: factors + 2])[: rng.integers(1, 3)].tolist():
            first = "f" if other == "g" else f"x{k - 1}"
            name = f"{first}:{other}"
            terms[name] = (terms[first][:, :, None] * terms[other][:, None]).reshape(n, -1)
            problem.needs[name] = {first, other}
            right.append(name)
    elif "groups" in has:
        problem.options["groups"] = [[f"x{a}", f"x{b}"]]
        terms[f"x{a}"] = np.hstack([terms[f"x{a}"], terms.pop(f"x{b}")])
    if "requires" in has and not many and not problem.needs:
        one, other = rng.permutation(list(terms))[:2].tolist()
        problem.options["requires"], problem.needs[one] = {one: [other]}, {other}
    return right


def _draw_response(rng, problem, n):
    """The formula's left side, or None if the response is of no use; and its special terms."""
    has, data, options, family = problem.features, problem.data, problem.options, problem.family
    x = np.hstack(list(problem.terms.values()))
    x = x - np.median(x, 0)
    spread = np.quantile(abs(x), 0.8, axis=0)
    x = np.clip(x / np.where(spread > 0, spread, 1), -4, 4)
    signal = lambda: x @ (rng.normal(size=x.shape[1]) * (rng.random(x.shape[1]) < 0.4))  # noqa: E731
    eta, extras = signal() * rng.choice([0.1, 0.5, 1]), []
    noise = 0.0 if "separation" in has else 1.0
    if "offset" in has or "huge_offset" in has:
        offset = rng.normal(size=n) * rng.choice([0.5, 2])
        eta = eta + offset * (rng.random() < 0.5)
        if "huge_offset" in has:
            shift = rng.uniform(-1, 1) * (20 if "no_intercept" in has else 300)
            lone = (np.arange(n) == 0) * rng.uniform(-40, 40)
            offset = [4 * offset, offset + shift, offset + lone][rng.integers(3)]
        data["o"], options["offset"] = offset, "o"
    if "tiny_ridge" in has or "ridge" in has:
        options["ridge"] = 10 ** (
            rng.uniform(-8, -1) if "tiny_ridge" in has else rng.uniform(-1, 4)
        )

    none = np.zeros(n, bool)  # rows without events
    if "no_events" in has:
        none |= data["f"] == rng.choice(data["f"].categories)
    if "quasi_separation" in has:
        none |= data["x0"] > data["x0"].min()
    if "strata" in has:
        data["s"] = _draw_factor(rng, n, rng.integers(2, 5), rng.random() < 0.3)
        none |= (data["s"] == "p") & (rng.random() < 0.5)
        extras.append("strata(s)")
    if problem.kind in ("random_intercept", "absorb"):
        data["site"] = _draw_factor(rng, n, rng.integers(2, min(n - 2, 9)), "rare_levels" in has)
        eta = eta + rng.choice([0, 1, 30]) * rng.normal(size=8)[data["site"].codes]
        if problem.kind == "absorb":
            data["year"] = _draw_factor(rng, n, 2, False)
            options["absorb"] = ["site", "year"][: rng.integers(1, 3)]
        else:
            extras.append("(1 | site)")

    left, single = "y", family in ("multinomial", "ordinal", "cox")
    mean = np.exp(np.clip(eta, -6, 6) + (rng.uniform(6, 16) if "huge" in has else rng.normal()))
    if family == "gaussian":
        y = eta + rng.normal(size=n) * (noise or rng.choice([0, 1e-6]))
        y = y.round() if "ties" in has else y
        y = y * 10 ** rng.uniform(0, 6) + 10 ** rng.uniform(0, 6) if "huge" in has else y
    elif family.endswith("binomial") and family != "negbinomial":
        trials = rng.integers(1, rng.choice([4, 1000]), n) if "trials" in has else np.ones(n, int)
        y = rng.binomial(trials, expit(eta) if noise else eta > np.median(eta)) * ~none
        single = trials.max() == 1
        if np.ptp(y / trials) == 0:
            return None, None
        if not single:
            left, data["failures"] = "cbind(y, failures)", trials - y
    elif family == "cox":
        time = np.argsort(np.argsort(noise * np.log(rng.exponential(size=n)) - eta)) + 1.0
        data["time"] = np.ceil(time / n * rng.integers(2, 7)) if "ties" in has else time
        y, left = (rng.random(n) < rng.choice([0.3, 0.7, 0.95])) * ~none * 1, "Surv(time, y)"
        if problem.kind == "late_entry":
            data["start"] = np.floor(data["time"] * rng.random(n) ** rng.choice([0.2, 1, 3]))
            left = "Surv(start, time, y)"
    elif family in ("multinomial", "ordinal"):
        classes = rng.integers(3, 5)
        if family == "ordinal":
            latent = eta + noise * rng.logistic(size=n)
            y = np.searchsorted(np.quantile(latent, np.sort(rng.random(classes - 1))), latent)
        else:
            y = np.argmax([signal() + noise * rng.gumbel(size=n) for _ in range(classes)], 0)
        y = np.unique(y * ~none, return_inverse=True)[1]
        if y.max() < 2:
            return None, None
    else:
        shape = rng.choice([0.3, 2, 1e4])
        y = mean * (rng.gamma(shape, 1 / shape, n) if noise else 1)
        if family != "gamma":
            y = rng.poisson(y) * ~none * (noise or eta >= np.quantile(eta, 0.8))
        if family == "tweedie":
            y, options["power"] = y * rng.gamma(5, 0.2, n), rng.uniform(1.05, 1.95)
        if problem.kind == "fixed_theta":
            options["theta"] = 10 ** rng.uniform(-2, 5)
    data["y"] = y

    if "survey_weights" in has:
        data["w"] = rng.uniform(0.1, 1, n) ** 2 * 10 ** rng.uniform(0, 4)
    elif "wide_weights" in has:
        data["w"] = 10 ** rng.uniform(0, 6, n)
        data["w"] = data["w"].round() if single else data["w"] / 1000
    elif "weights" in has:
        data["w"] = rng.integers(1, 6, n)
    if "w" in data:
        options["weights"] = "w"
    return left if np.ptp(y) > 0 else None, extras


def draw_search(problem, seed, index, solver, rules):
    """A search's own keywords, and whether it must use the wide solver: None leaves that open."""
    rng = np.random.default_rng([seed, index, 1])
    sometimes = lambda share: rng.random() < share  # noqa: E731
    pick = lambda *values: values[rng.integers(len(values))]  # noqa: E731
    wide = {"wide": True, "narrow": False, "any": pick(True, None, None)}[solver]
    names, ridge = list(problem.terms), "ridge" in problem.options
    options = {"top": pick(1, 1, 2, 3, 10), "n_jobs": 1}
    if wide or problem.most or sometimes(0.3):
        options["max_size"] = int(rng.integers(1, (problem.most or 6) + 1))
    if sometimes(0.15):
        options["min_size"] = min(pick(1, 2, 3), options.get("max_size", 3))
    if sometimes(0.2):
        options["include"] = rng.permutation(names)[: pick(1, 1, 2)].tolist()
    if sometimes(0.2):
        options["exclusive"] = [rng.permutation(names)[: pick(2, 3)].tolist()]
    if sometimes(0.4):
        criteria = ["aic", "bic", "aicc", 0.5, 7.0] + ["cp", "adj_r2"] * (
            problem.kind == "gaussian"
        )
        if names == problem.numeric and not problem.needs and "exclusive" not in options:
            criteria += ["ebic"] * 3  # its count of models is plain only then
        options["criterion"] = pick(*criteria)
        if ridge:
            options["top"] = 1
        elif options["criterion"] != "adj_r2" and sometimes(0.2):
            del options["top"]
            options["within"] = pick(2.0, 10.0)
    options |= pick({}, {}, {"time_limit": 0}, {"gap": pick(0.001, 0.05, 0.5)})
    if problem.kind == "random_intercept":  # whose gap is no share of the deviance
        options.pop("gap", None)
    if sometimes(0.1):
        options |= {"depth": pick(1, 2, 4), "n_jobs": 2}
    if not rules or sometimes(0.5):
        return options, wide

    numeric = problem.numeric
    # Only then is it plain what "every numeric column" means.
    plain = all(name in numeric or problem.terms[name].shape[1] > 1 for name in names)
    plain &= "groups" not in problem.options and ":" not in problem.formula
    unit = {name: 1 / (problem.terms[name].std() or 1) for name in numeric}
    signs = {name: pick(-1, 1) for name in numeric if sometimes(0.6)} or {numeric[0]: 1}
    bounds = {
        name: pick((-end, end), (0, end), (None, end), (-end, None), (end / 9, None))
        for name in signs
        for end in [float(unit[name] * 10 ** rng.uniform(-1, 1))]
    }
    choices = {
        "signs": pick(signs, 1, -1, "marginal") if plain else signs,
        "bounds": pick(bounds, bounds, (-1, 1)) if plain else bounds,
    }
    if problem.kind != "absorb":
        choices |= {"max_vif": pick(1.2, 2, 5, 1000), "max_correlation": pick(0.3, 0.7, 0.99)}
    if problem.family == "multinomial":
        del choices["signs"], choices["bounds"]
    if not ridge:
        choices["max_pvalue"] = pick(0.01, 0.05, 0.5)
    chosen = rng.permutation(list(choices))[: pick(1, 1, 2, 3)].tolist()
    if "signs" in chosen and "bounds" in chosen:  # an empty range is refused
        choices["bounds"] = {name: (-unit[name], unit[name]) for name in bounds}
    return options | {name: choices[name] for name in chosen}, wide
