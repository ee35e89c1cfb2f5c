"""Every model of a problem, fitted at once in plain NumPy, and which of them keep given rules."""

import itertools
import warnings
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, xlogy

import parsubset
from parsubset.solvers import choice

EDGE = 1e-5  # a model this near a rule's limit may be listed or not
BATCH = 1024


@contextmanager
def choosing(wide):
    """The wide solver, or else a dense one."""
    chooser = mock.patch.object(choice, "_suits_the_wide_solver", lambda *_: wide)
    with chooser, warnings.catch_warnings(action="ignore"):
        yield


class Models:
    """Arrays have a row a model. A slope is NaN, and a p-value 0, where the model lacks it.

    The response is `y`, and for Cox also `time`, without ties. Weights `w` have a mean of 1.
    """

    def __init__(self, data, terms, family="gaussian", ridge=0.0, intercept=True, most=None):
        self.data, self.terms, self.family, self.ridge = data, list(terms), family, ridge
        self.intercept, self.most, self.n = intercept and family != "cox", most, len(data)
        self.rows = data.sort_values("time", ascending=False) if family == "cox" else data
        self.y = self.rows["y"].to_numpy(float)
        self.w = self.rows["w"].to_numpy(float) if "w" in data else np.ones(self.n)
        self.sampled = "w" in data and family in ("binomial", "quasibinomial", "cox")
        blocks = [self.columns_of(term) for term in terms]
        self.x = np.hstack(blocks)
        self.owner = np.repeat(np.arange(len(terms)), [len(block.T) for block in blocks])
        self.numeric = [t for t in terms if all(data[p].dtype == float for p in t.split(":"))]
        self.needs = np.array([[a != b and b in a.split(":") for b in terms] for a in terms])

        sizes = range((most or len(terms)) + 1)
        sets = itertools.chain(*(itertools.combinations(range(len(terms)), s) for s in sizes))
        codes = np.array([sum(1 << term for term in one) for one in sets])
        self.has = (codes[:, None] >> np.arange(len(terms)) & 1).astype(bool)
        self.row_of = {code: row for row, code in enumerate(codes.tolist())}
        chosen = self.has[:, self.owner]
        self.size, self.value = chosen.sum(1), np.full(len(codes), np.inf)
        self.slopes, self.pvalues = np.full(chosen.shape, np.nan), np.zeros(self.has.shape)
        self.vifs, self.correlation = np.ones(self.has.shape), np.zeros(len(codes))
        for size in range((most or len(self.owner)) + 1):
            rows = np.flatnonzero(self.size == size)
            for part in np.array_split(rows, len(rows) // BATCH + 1) if len(rows) else ():
                self.fit(part, np.nonzero(chosen[part])[1].reshape(len(part), size))

    def columns_of(self, term):
        block = np.ones((self.n, 1))
        for name in term.split(":"):
            part = pd.get_dummies(self.rows[[name]], drop_first=True).to_numpy(float)
            block = (block[:, :, None] * part[:, None]).reshape(self.n, -1)
        return block

    def fit(self, rows, columns):
        root, first = np.sqrt(self.w)[:, None], int(self.intercept)
        centred = self.x - np.average(self.x, 0, self.w)
        x = centred if self.intercept or self.family == "cox" else self.x
        scale = np.sqrt(np.average(x**2, 0, self.w))
        x = np.column_stack([root * x / scale, root])
        stacked = np.vstack([x, np.diag([self.ridge**0.5] * len(scale) + [0])])
        whole, triangle = np.linalg.qr(stacked)
        used = np.pad(columns, [(0, 0), (first, 0)], constant_values=-1)
        q, r = np.linalg.qr(triangle[:, used].transpose(1, 0, 2))
        keep = (abs(np.diagonal(r, 0, 1, 2)) > 1e-9).all(1)
        rows, columns, q, back = rows[keep], columns[keep], q[keep], np.linalg.inv(r[keep])
        if not len(rows):
            return
        basis = whole @ q
        coef, self.value[rows], covariance = self.newton(
            basis[:, : self.n] / root, basis[:, self.n :].mT @ basis[:, self.n :]
        )
        slopes = np.einsum("mij,mj->mi", back, coef)[:, first:]
        self.slopes[rows[:, None], columns] = slopes / scale[columns]

        owners, left = self.owner[columns], self.n - used.shape[1]
        unit = np.linalg.qr(root * centred / np.linalg.norm(root * centred, axis=0), "r")
        related = self.needs | self.needs.T | np.eye(len(self.terms), dtype=bool)
        rivals = ~related[owners[:, :, None], owners[:, None]]
        table = (unit.T @ unit)[columns[:, :, None], columns[:, None]]
        self.correlation[rows] = abs(table * rivals).max((1, 2), initial=0)

        singular = (np.linalg.eigvalsh(table) < 1e-13).any(1)  # as a ridge penalty allows

        def volume(tables, part):
            pairs = part[:, :, None] & part[:, None]
            return np.linalg.slogdet(np.where(pairs, tables, np.eye(part.shape[1])))[1]

        for term in np.unique(owners):
            at = self.has[rows, term]
            own, width = owners[at] == term, (self.owner == term).sum()
            others, tables = ~related[term, owners[at]], table[at]
            ratio = volume(tables, own) + volume(tables, others) - volume(tables, own | others)
            self.vifs[rows[at], term] = np.where(singular[at], np.inf, np.exp(ratio / width))
            reading = np.linalg.qr(back[at, first:][own].reshape(at.sum(), width, -1).mT)[0].mT
            effect = reading @ coef[at, :, None]
            wald = (effect * np.linalg.solve(reading @ covariance[at] @ reading.mT, effect)).sum(1)
            by_f = self.family == "gaussian" or "quasi" in self.family
            self.pvalues[rows[at], term] = (
                stats.f.sf(wald / width, width, left) if by_f else stats.chi2.sf(wald, width)
            )[:, 0]

    def newton(self, z, penalty):
        """The coefficients of the columns z, the objective, and the covariance."""
        coef, value = np.zeros(penalty.shape[:2]), np.inf
        step = np.zeros_like(coef)
        for _ in range(60):
            loss, residual, hessian, pearson = self.derivatives(z, coef + step)
            pull = np.einsum("mij,mj->mi", penalty, coef + step)
            loss += (pull * (coef + step)).sum(1)
            better = loss <= value * (1 + 1e-12)
            coef, value = coef + step * better[:, None], np.where(better, loss, value)
            slope = (residual[:, None] @ z)[:, 0] - pull
            ahead = np.linalg.solve(hessian + penalty, slope[..., None])[..., 0]
            step = np.where(better[:, None], ahead, step / 2)
            if better.all() and (step * slope).sum(1).max() < 1e-16 * value.max():
                break
        else:
            raise ArithmeticError("a model separates the rows")
        covariance = np.linalg.inv(hessian + penalty)
        if self.sampled:
            scores = self.scores(z, coef, residual) @ covariance
            covariance = scores.mT @ scores
        elif self.family == "gaussian" or "quasi" in self.family:
            covariance *= pearson[:, None, None] / (self.n - z.shape[2])
        return coef, value, covariance

    def derivatives(self, z, coef):
        y, w, eta = self.y, self.w, (z @ coef[..., None])[..., 0]
        if self.family == "cox":
            risk, at_risk, hazard, means = self.risk_sets(z, eta)
            hessian = (z.mT * (risk * hazard)[:, None]) @ z - (means.mT * (w * y)) @ means
            return 2 * (np.log(at_risk) - eta) @ (w * y), w * y - risk * hazard, hessian, None
        if self.family == "gaussian":
            mean, variance, loss = eta, np.ones_like(eta), (y - eta) ** 2
        elif "binomial" in self.family:
            mean = expit(eta)
            variance, loss = mean * expit(-eta), 2 * (np.logaddexp(0, eta) - y * eta)
        else:
            mean = variance = np.exp(eta)
            loss = 2 * (xlogy(y, y) - y * eta - y + mean)
        hessian = (z.mT * (w * variance)[:, None]) @ z
        return loss @ w, w * (y - mean), hessian, (y - mean) ** 2 / variance @ w

    def risk_sets(self, z, eta):
        risk = self.w * np.exp(eta)
        at_risk = risk.cumsum(1)
        hazard = (self.w * self.y / at_risk)[:, ::-1].cumsum(1)[:, ::-1]
        return risk, at_risk, hazard, (risk[..., None] * z).cumsum(1) / at_risk[..., None]

    def scores(self, z, coef, residual):
        if self.family != "cox":
            return residual[..., None] * z
        risk, at_risk, _, means = self.risk_sets(z, (z @ coef[..., None])[..., 0])
        events = (self.w * self.y)[:, None]
        drift = (events / at_risk[..., None] * means)[:, ::-1].cumsum(1)[:, ::-1]
        return residual[..., None] * z - events * means + risk[..., None] * drift

    def row(self, terms):
        return self.row_of[sum(1 << self.terms.index(term) for term in terms)]

    def slopes_of(self, term):
        return self.slopes[:, self.owner == self.terms.index(term)][:, 0]

    def allowed(self, options, edge=0.0):
        """A positive edge lets the doubtful models in, and a negative one keeps them out."""
        forced = np.isin(self.terms, options.get("include", []))
        exempt = self.has @ self.needs | forced
        found = (self.has | ~exempt).all(1) & (self.value < np.inf)
        found &= self.size >= options.get("min_size", 0)
        found &= self.size <= options.get("max_size", np.inf)
        for rivals in options.get("exclusive", []):
            found &= self.has[:, np.isin(self.terms, rivals)].sum(1) < 2
        for name in {"signs", "bounds"} & set(options):
            given = options[name]
            given = given if isinstance(given, dict) else dict.fromkeys(self.numeric, given)
            for term, rule in given.items():
                slopes = self.slopes_of(term)
                rule = np.sign(slopes[self.row([term])]) if rule == "marginal" else rule
                low, high = {1: (0, None), -1: (None, 0)}.get(rule, rule)
                doubt = edge * (abs(slopes) + abs(slopes[self.row([term])]) / 100)
                found &= ~(slopes + doubt < (-np.inf if low is None else low))
                found &= ~(slopes - doubt > (np.inf if high is None else high))
        figures = {
            "max_vif": self.vifs.max(1),
            "max_correlation": self.correlation,
            "max_pvalue": (self.pvalues * ~exempt).max(1),
        }
        for name in set(figures) & set(options):
            found &= figures[name] <= options[name] * (1 + 10 * edge)
        return found

    def score(self, value, size, criterion):
        """Up to a constant."""
        n = self.y.sum() if self.family == "cox" else self.n
        if self.family == "gaussian":
            value = n * np.log(np.maximum(value, 1e-300))
        elif "quasi" in self.family:
            z = np.column_stack([self.x, np.ones(self.n)][: 1 + self.intercept])
            coef = np.linalg.lstsq(z, np.zeros(self.n))[0][None]
            z = np.linalg.qr(z)[0][None]
            coef = self.newton(z, np.zeros((1, *coef.shape[1:] * 2)))[0]
            value = value * (self.n - z.shape[2]) / self.derivatives(z, coef)[3][0]
        return value + size * {"aic": 2, "bic": np.log(n)}.get(criterion, criterion)

    def keywords(self):
        left = "Surv(time, y)" if self.family == "cox" else "y"
        formula = f"{left} ~ {' + '.join(self.terms)}"
        formula += " - 1" * (not self.intercept and self.family != "cox")
        given = {"X": formula, "data": self.data, "family": self.family, "ridge": self.ridge}
        return given | ({"weights": "w"} if "w" in self.data else {})

    def search(self, wide=False, **options):
        with choosing(wide):
            return parsubset.best_subsets(**self.keywords(), **{"n_jobs": 1} | options)

    def check(self, result, options):
        """Assert that each row is allowed, and that no allowed model belies its proof or bound."""
        table, criterion = result.table, options.get("criterion")
        rows = np.array([self.row(terms) for terms in table["terms"]], int)
        assert len(set(rows)) == len(rows) and self.allowed(options, EDGE)[rows].all()
        name = next(name for name in ("objective", "rss", "deviance") if name in table)
        np.testing.assert_allclose(table[name], self.value[rows], rtol=1e-6)
        assert table["proven"].all() or "time_limit" in options or "gap" in options

        sure, heaps = self.allowed(options, -EDGE), self.size * (criterion is None)
        scores = self.value * (1 + 1e-6)
        bounds = table["lower_bound"].to_numpy()
        if criterion:
            scores = self.score(scores, self.size, criterion)
            bounds = np.where(
                bounds > self.value.min() * (1 + 1e-6),  # or else it may have been raised to that
                self.score(bounds, self.size[rows], criterion),
                -np.inf,
            )
        for heap in np.unique(heaps[sure]):
            best = np.sort(scores[sure & (heaps == heap)])[: options.get("top", 1)]
            claimed = bounds[heaps[rows] == heap][: len(best)]
            assert len(claimed) == len(best) or not result.stats.finished, f"size {heap} lacks rows"
            assert (claimed <= best[: len(claimed)]).all(), f"size {heap}: {claimed} > {best}"
        if not (criterion and np.isinf(bounds).any()):
            return
        proven = table["proven"].to_numpy()
        own = self.score(self.value[rows], self.size[rows], criterion)[proven]
        assert (own[: sure.sum()] <= np.sort(scores[sure])[: len(own)]).all()


def draw(seed, family="gaussian", n=120, k=12, shape="factor", extras=(), **options):
    """Correlated columns whose effects fade and differ in sign, so that every rule bites."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, k))
    if shape == "orthogonal":
        x = np.linalg.qr(x - x.mean(0))[0] * n**0.5 + 0.02 * rng.normal(size=(n, k))
    elif shape == "factor":
        x += rng.normal(size=(n, 3)) @ rng.normal(size=(3, k))
    else:
        rho = {"chain": 0.8, "spectrum": 0.9999}[shape]
        for j in range(1, k):
            x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    eta = x / x.std(0) @ (rng.choice([-1, 1], k) * rng.uniform(0.7, 1) ** rng.permutation(k))
    if "twins" in extras:
        x[:, 3] = x[:, 4] + 10 ** rng.uniform(-5, -1) * rng.normal(size=n)
    if "copies" in extras:
        x[:, -1], x[:, -2] = -2 * x[:, -3], x[:, -4] - x[:, -5]
    if "units" in extras:
        x = (x + rng.normal(size=k)) * 10 ** rng.uniform(-2, 2, k)
    data = pd.DataFrame(x).add_prefix("x")
    terms = list(data)
    for name, levels in [("f", 3), ("g", 2)] * ("factors" in extras):
        codes = pd.qcut(
            x[:, levels] / x[:, levels].std() + rng.normal(size=n), levels, labels=False
        )
        data[name], terms = np.array(list("abc"))[codes], [*terms, name]
        eta += rng.normal(size=levels)[codes] * eta.std() / 3
    if "products" in extras:
        terms += ["x0:x1", "x0:f" if "f" in data else "x0:x2"]
        eta += stats.zscore(x[:, 0] * x[:, 1]) * eta.std() / 3
    eta = stats.zscore(eta) * rng.uniform(0.4, 1.2)
    if family == "gaussian":
        data["y"] = eta * rng.choice([1, 3]) + rng.normal(size=n)
    elif family == "cox":
        data["time"], data["y"] = rng.exponential(np.exp(-eta)), 1 * (rng.random(n) < 0.8)
    elif "binomial" in family:
        data["y"] = rng.binomial(1, expit(1.5 * eta))
    else:
        data["y"] = rng.poisson(np.exp(0.6 * eta))
    if "weights" in extras:
        weights = rng.uniform(0.2, 2, n)
        data["w"] = weights / weights.mean()
    return Models(data, terms, family, **options)
