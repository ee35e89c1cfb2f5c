"""Every model of a problem, its value, and whether a search allows it.

A verdict is NO, MAYBE or YES, so that the least of several is their conjunction. MAYBE is for a
model on the very edge of a rule, which a search may list or not.
"""

import itertools
from functools import cached_property

import numpy as np
from scipy import stats
from scipy.optimize import nnls
from scipy.special import comb

from tests.stress.fitting import Fits, lift, orthonormalise
from tests.stress.losses import damped, family_of

NO, MAYBE, YES = range(3)
QUASI = ("quasibinomial", "quasipoisson", "tweedie")
RULES = {"signs", "bounds", "max_vif", "max_correlation", "max_pvalue"}


def inside(low, high, least, most):
    """Whether a figure that is known to be from low to high is from least to most."""
    return YES if least <= low and high <= most else NO if high < least or low > most else MAYBE


class Oracle:
    def __init__(self, problem, shrunken=True):
        self.problem, self.needs = problem, problem.needs
        self.family = family = family_of(problem)
        self.ridge, names = problem.options.get("ridge", 0) * shrunken, list(problem.terms)
        blocks, owners = list(problem.terms.values()), list(names)
        factors = [name for name in names if name in ("f", "g")] * (family.base.shape[1] == 0)
        if factors:  # without an intercept, a model's first factor has all its levels
            blocks.insert(
                0, 1 - blocks[0].sum(1, keepdims=True) if self.ridge else np.ones((family.n, 1))
            )
            owners.insert(0, "")
        self.x = np.hstack([*blocks, np.zeros((family.n, 1))])
        self.owner = np.repeat(owners, [block.shape[1] for block in blocks])
        bringers = set(factors[:1] if self.ridge else factors)

        alone = [{name} for name in problem.numeric]  # for marginal signs
        sizes = range((problem.most or len(names)) + 1)
        sets = [frozenset(s) for size in sizes for s in itertools.combinations(names, size)]
        sets = [s for s in sets if self.needed(s) <= s or s in alone]
        sets += [frozenset(names)] * bool(problem.most)
        chosen = [[o in s or (o == "" and bool(s & bringers)) for o in self.owner] for s in sets]
        self.models = {}
        # The full model, which criteria need, is fitted apart, as it may be far wider.
        for part in (slice(-1), slice(-1, None)) if problem.most else [slice(None)]:
            self.fit(sets[part], np.array(chosen[part]))
        self.full = self.models[frozenset(names)]

    def fit(self, sets, chosen):
        family, w = self.family, self.family.w
        columns = np.sort(np.where(chosen, np.arange(len(self.owner)), len(self.owner)), 1)
        columns = columns[:, : chosen.sum(1).max()]
        centre = np.average(self.x, 0, w) * (family.base.shape[1] > 0)
        penalty = np.sqrt(self.ridge * family.mean_given * np.average((self.x - centre) ** 2, 0, w))
        live = family.live.max(1)
        x = (self.x * live[:, None])[:, columns].transpose(1, 0, 2)
        q, rows, maps, left = orthonormalise(x, family.base, w * live, penalty[columns])
        fits = Fits(family, q, rows).fit()
        for i, terms in enumerate(sets):
            parts = columns[i], q[i], rows[i], maps[i], left[i]
            self.models[terms] = Model(self, terms, *parts, fits, i)

    def needed(self, terms):
        return set().union(*(self.needs.get(term, ()) for term in terms))

    def forced(self, options):
        include = set(options.get("include", ()))
        return frozenset(include | self.needed(include))

    def idle(self, model, terms, surely=False):
        """Whether one of these terms adds nothing to the model's others."""
        others = (self.models.get(model.terms - {term}) for term in terms)
        return any(o and o.size == model.size and not (surely and o.on_edge) for o in others)

    def allows(self, model, options):
        exempt = self.forced(options) | self.needed(model.terms)
        clash = any(len(model.terms & set(group)) > 1 for group in options.get("exclusive", ()))
        too_many = len(model.terms) > (self.problem.most or np.inf)
        if clash or too_many or not exempt <= model.terms:
            return NO
        if model.on_edge:
            return MAYBE
        sized = options.get("min_size", 0) <= model.size <= options.get("max_size", np.inf)
        if not sized or self.idle(model, model.terms - exempt, surely=True):
            return NO
        if any(getattr(self.models.get(model.terms - {t}), "on_edge", 0) for t in model.terms):
            return MAYBE  # since that model's rank is in doubt
        verdict = min(self.rule_verdicts(model, options, exempt), default=YES)
        return MAYBE if RULES & set(options) and not model.is_plain else verdict

    def rule_verdicts(self, model, options, exempt):
        if not model.is_plain or (
            "max_vif" in options and model.collinearity and not model.is_plain
        ):
            yield MAYBE
            return
        for term in model.terms:
            numeric = term in self.problem.numeric
            sign, ends = (
                rule.get(term) if isinstance(rule, dict) else rule if numeric else None
                for rule in (options.get("signs"), options.get("bounds"))
            )
            if sign == "marginal":
                low, high = self.models[frozenset([term])].range_of(term)
                sign = 1 if low > 0 else -1 if high < 0 else 0
            if sign is not None:
                half = (0, np.inf) if sign > 0 else (-np.inf, 0)
                yield inside(*model.range_of(term), *half) if sign else MAYBE
            if ends:
                least, most = (
                    e if e is not None else i for e, i in zip(ends, (-np.inf, np.inf), strict=True)
                )
                yield inside(*model.range_of(term), least, most)
            if "max_pvalue" in options and term not in exempt:
                yield inside(*model.pvalue_of(term), 0, options["max_pvalue"])
        for name in {"max_vif", "max_correlation"} & set(options):
            figure = model.collinearity[name]
            yield inside(figure * (1 - 1e-6), figure * (1 + 1e-6), 0, options[name])

    def scorer(self, options):
        """The criterion as a function of a value and a size. It is NaN where it is undefined."""
        family, name, full = self.family, options["criterion"], self.full
        n = family.y.sum() if self.problem.family == "cox" else family.n
        if self.problem.family in ("multinomial", "ordinal"):
            n = max(round(family.w.sum()), n)
        free, scale = family.free.shape[1], full.dispersion
        forced = len(self.forced(options))
        others = sum(model.size for model in self.models.values() if len(model.terms) == 1) - forced

        def score(value, size):
            p = np.float64(free + size * family.contrast.shape[1])
            k = p + family.extra
            if self.problem.family == "gaussian" and family.grid is None:
                value = max(value, 0)
            if name == "cp":
                return value / scale - n + 2 * p
            if name == "adj_r2":
                return value / (n - p) if p < n else np.nan
            fit = value / scale if self.problem.family in QUASI else family.minus_two_loglik(value)
            if name == "aicc":
                return fit + 2 * k * n / (n - k - 1) if k < n - 1 else np.nan
            fit += 2 * np.log(comb(others, size - forced)) if name == "ebic" else 0
            return fit + k * {"aic": 2, "bic": np.log(n), "ebic": np.log(n)}.get(name, name)

        return score


class Model:
    def __init__(self, oracle, terms, columns, q, rows, maps, left, fits, index):
        self.oracle, self.family, self.terms = oracle, oracle.family, terms
        self.q, self.rows, self.maps, self.kept = q, rows, maps, left > 0
        self.x, self.size = oracle.x[:, columns], int(self.kept.sum())
        self.owner = np.append(oracle.owner, "-")[columns]
        # A row of the map has the length 1 / (what the other columns leave of that column).
        inflation = np.linalg.norm(maps, axis=1) * np.sqrt(self.family.w @ self.x**2)
        self.on_edge = inflation.max() > 3e8
        # Else the rules depend on which columns are left out, or on the coding.
        self.is_plain = self.size == (self.owner != "-").sum() and "" not in self.owner
        self.spare = self.family.n - self.family.free.shape[1] - self.size
        self.take(fits, index)
        self.on_edge |= not np.isfinite(self.range).all()  # as an exact mixed model is

    def take(self, fits, i):
        family = self.family
        self.z, self.coef, self.t, self.value = fits.z[i], fits.coef[i], fits.t[[i]], fits.value[i]
        self.eta, self.penalty = fits.eta([i], self.coef[None]), fits.penalty[i]
        self.slopes = self.maps @ self.coef[family.free.shape[1] :].reshape(len(self.maps), -1)

    @cached_property
    def range(self):
        """The values that rounding and convergence could excuse."""
        family, loss = self.family, self.family.loss(self.eta, self.t)
        sizes = abs(self.x) @ abs(self.slopes).sum(1) + abs(family.offset)
        pulls = abs(family.slopes(self.eta, self.t)).reshape(family.n, -1).sum(1)
        self.slack = 1e-7 * abs(loss[0]) + family.floor + 1e-14 * pulls @ sizes
        self.slack += family.w @ (4e-15 * sizes) ** 2 * (family.grid is not None)
        # Huge coefficients can profit from the rounding in q. The raw columns show by how much.
        made = self.q @ self.coef[family.free.shape[1] :].reshape(self.slopes.shape)
        drift = (self.x.astype(np.longdouble) @ self.slopes - made).astype(float)
        drift -= family.base @ np.linalg.lstsq(family.base, drift)[0]
        drift = (drift @ family.contrast.T * family.live).ravel()
        self.slack += 2 * abs(family.loss(self.eta + drift, self.t) - loss)[0]
        shifts = family.reported(loss + self.slack * np.arange(-1, 2), self.t)
        margin = 1e-7 * abs(self.value) + 1e-7 * (family.grid is not None)
        if self.oracle.problem.kind == "random_intercept" and self.t[0, 0] < 2e-12:
            margin += 0.01  # the likelihood has no maximum, and at t's end its RSS has few digits
        return self.value + shifts[::2] - shifts[1] + [-margin, margin]

    def refit_from(self, fitted):
        """Try the coefficients of the product's model, in case they are the better ones."""
        family, fits = self.family, Fits(self.family, self.q[None], self.rows[None])
        link = fitted.predict(self.oracle.problem.data, kind="link")
        link = np.asarray(link, float).reshape(family.n, -1)
        if self.oracle.problem.family == "ordinal":
            thresholds = -fitted._linear().intercepts[0]  # which are finite there
            link = np.r_[0, thresholds, 0][family.y.astype(int)[:, None] + [1, 0]] - link
        elif len(family.contrast) > 2:
            link = np.pad(link, [(0, 0), (len(family.contrast) - link.shape[1], 0)])
        else:
            link = link * family.contrast.T
        root = np.sqrt(family.w[:, None] * family.live).ravel()
        coef = np.linalg.lstsq(root[:, None] * self.z, root * (link.ravel() - fits.offset))[0]
        fits.coef[0] = coef
        if fits.fit(fineness=8).value[0] < self.value:
            self.take(fits, 0)
            for name in ("range", "covariances", "dispersion"):
                vars(self).pop(name, None)

    @cached_property
    def dispersion(self):
        """Pearson's, for the families that have one. NaN if the fit leaves nothing to tell by."""
        family, name = self.family, self.oracle.problem.family
        if name not in (*QUASI, "gaussian", "gamma"):
            return 1.0
        loss = family.loss(self.eta, self.t)[0]
        if self.spare <= 0 or self.on_edge or loss < 1e4 * family.floor:
            return np.nan
        if name == "gaussian":
            return loss / (self.spare if family.grid is None else family.n)
        squares = family.slopes(self.eta, self.t) ** 2
        return (
            np.sum(squares / family.information(self.eta, self.t), where=squares > 0) / self.spare
        )

    @cached_property
    def covariances(self):
        """Two inverses. Where a direction is nearly flat, rounding can spoil either."""
        hessian = self.family.expected_curvature(self.z[None], self.eta, self.t) + self.penalty
        return np.linalg.inv(damped(hessian))[0], np.linalg.pinv(hessian[0], 1e-15, hermitian=True)

    @cached_property
    def escapes(self):
        """For each column, the verdicts on whether separation lets it fall and rise for ever."""
        verdicts = np.full((len(self.kept), 2), NO)
        if self.oracle.ridge or self.oracle.problem.family in ("gaussian", "gamma"):
            return verdicts
        # Raw columns, since orthogonal ones would break exact ties.
        scale = [np.median(abs(c[c != 0])) if c.any() else 1 for c in self.x.T]
        cone = self.family.cone(lift(self.family, (self.x / scale)[None])[0])
        cone = cone[cone.any(1)]
        cone = (cone / np.linalg.norm(cone, axis=1, keepdims=True)).T

        def grows(direction):
            """By Farkas's lemma it cannot, exactly if its negative is a positive sum of rows."""
            weights = nnls(cone, -direction, maxiter=100 * max(cone.shape))[0]
            miss = np.linalg.norm(way := cone @ weights + direction)
            # Its answer can be wrong in a degenerate cone, so the way out is checked.
            if way @ direction > 1e-6 * miss > 1e-12 and (way @ cone).min() > -1e-8 * miss:
                return YES
            return NO if miss < 1e-10 and weights.sum() < 1e6 else MAYBE

        if cone.size and grows(cone.mean(1)):
            units = np.eye(len(cone))[self.family.free.shape[1] :].reshape(
                len(scale), -1, len(cone)
            )
            for j in np.flatnonzero(self.kept):
                verdicts[j] = [max(grows(sign * unit) for unit in units[j]) for sign in (-1, 1)]
        return verdicts if verdicts.any() or not self.is_faint else verdicts + MAYBE

    @property
    def is_faint(self):
        """Whether only chances near 0 hold some direction. Doubles cannot tell that from none."""
        own, milder = (
            damped(self.family.curvature(self.z[None], self.eta * share, self.t))[0]
            for share in (1, 0.25)
        )
        flat = np.linalg.eigvalsh(own) < 1e-14 * own.trace()
        if flat.sum() > (~self.z.any(0)).sum():
            return True
        return abs(np.linalg.eigvals(np.linalg.solve(milder, own))).min() < 1e-6

    def rows_of(self, term):
        rows = np.kron(self.maps[self.owner == term], np.eye(self.family.contrast.shape[1]))
        return np.pad(rows, [(0, 0), (self.family.free.shape[1], 0)])

    def range_of(self, term):
        """The range in which the coefficient of a term of one column lies."""
        falls, rises = self.escapes[self.owner == term][0]
        if falls or rises:
            return (
                np.inf if rises - falls == 2 else -np.inf,
                -np.inf if falls - rises == 2 else np.inf,
            )
        row, _ = self.rows_of(term)[0], self.range
        doubt = np.sqrt(abs(row @ self.covariances[0] @ row) * self.slack / 10)
        return row @ self.coef - doubt, row @ self.coef + doubt

    def pvalue_of(self, term):
        """The range in which the p-value of the term's Wald test lies."""
        if (escapes := self.escapes[self.owner == term]).any():
            # One that may go either way is undetermined, and R's test then ignores it.
            return (1, 1) if (np.ptp(escapes, axis=1) == YES).any() else (0, 1)
        if np.ptp(self.range) > 0.01 + 1e-4 * abs(self.value):  # this fit has followed rounding
            return 0, 1
        rows = np.linalg.qr(self.rows_of(term).T)[0].T
        one, other = (np.sort(self.wald_range(rows, inverse)) for inverse in self.covariances)
        return one[[0, -1]] if np.allclose(one[[0, -1]], other[[0, -1]], 0.01, 1e-4) else (0, 1)

    def wald_range(self, rows, inverse):
        spread = rows @ inverse
        if self.family.sampled:
            spread = spread @ self.family.row_scores(self.z, self.eta, self.t).T
        covariance = spread @ spread.T if self.family.sampled else spread @ rows.T * self.dispersion
        if not np.isfinite(covariance).all() or np.linalg.cond(covariance) > 1e10:
            return 0, 1
        effect, df, kind = rows @ self.coef, len(rows), self.oracle.problem.kind
        wald = effect @ np.linalg.solve(covariance, effect) * np.array([0.99, 1.01])
        by_f, by_chi2 = stats.f.sf(wald / df, df, self.spare), stats.chi2.sf(wald, df)
        either = np.r_[by_f, by_chi2] if kind in ("gamma", "random_intercept") else by_chi2
        return by_f if kind in ("gaussian", "absorb", *QUASI) else either

    @cached_property
    def collinearity(self):
        """The greatest variance inflation and correlation, between terms that are unrelated."""
        w, needed = self.family.w, self.oracle.needed
        x = np.sqrt(w)[:, None] * (self.x - np.average(self.x, 0, w))
        x /= np.where(np.ptp(self.x, axis=0) > 0, np.linalg.norm(x, axis=0), np.nan)
        vifs, correlations = [1.0], [0.0]
        volume = lambda x: np.prod(np.linalg.qr(x, "r").diagonal() ** 2) * (len(x.T) < len(x))  # noqa: E731
        for term in self.terms:
            rest = [
                o
                for o in self.terms - {term}
                if o not in needed([term]) and term not in needed([o])
            ]
            own, others = x[:, self.owner == term], x[:, np.isin(self.owner, rest)]
            if rest:
                fitted = np.linalg.lstsq(np.nan_to_num(others), np.nan_to_num(own), 1e-12)[0]
                inflation = volume(own) / volume(
                    own - others @ fitted
                )  # the others may be dependent
                vifs.append(inflation ** (1 / own.shape[1]))
                self.is_plain &= volume(own) > 1e-12  # or else it is 0/0, and the verdict open
                correlations.append(abs(own.T @ others).max())
        return {"max_vif": np.max(vifs), "max_correlation": np.max(correlations)}
