"""One subset's fit as figures: its coefficients, their errors and their tests."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from parsubset.arrays import Bools, Floats, Ints
from parsubset.design.design import Design
from parsubset.errors import InputError
from parsubset.families.base import Family
from parsubset.families.survival import Baseline
from parsubset.fitting.estimate import Estimate, Linear
from parsubset.fitting.wald import tail, wald, widest_term
from parsubset.options.kinds import Number
from parsubset.results.inflation import inflations
from parsubset.search.constraints import Constraints
from parsubset.search.criteria import Criteria

# A smaller level is surely an error rate, which statsmodels takes in its place.
LEVEL = Number("", 0.25, 1)


@dataclass(frozen=True, eq=False, repr=False)
class Coefficients:
    """The part of a `Model` that needs no rows."""

    _design: Design
    _criteria: Criteria
    _estimate: Estimate
    # The other columns of its terms, which its own determine
    _left_out: Ints = field(default_factory=lambda: np.arange(0))
    _constraints: Constraints | None = None
    _stored_baseline: Baseline | None = None
    terms: tuple[str, ...] = ()
    ridge: float = 0.0
    proven: bool = False

    @property
    def columns(self) -> Ints:
        """The predictors' positions among the candidates."""
        return self._estimate.columns

    @property
    def predictors(self) -> tuple[str, ...]:
        """The names of the columns that have a coefficient, in the data's order."""
        return tuple(self._design.encoding.names[column] for column in self.columns)

    @property
    def size(self) -> int:
        """The number of predictor columns."""
        return len(self.columns)

    @property
    def formula(self) -> str:
        """The model's own formula."""
        design = self._design
        terms = design.encoding.formula_terms(np.union1d(self.columns, self._left_out))
        right = " + ".join([*terms, *design.response.formula_terms()]) or "1"
        if design.family.has_intercept and not design.intercept:
            right += " - 1"
        return f"{design.response.formula_side()} ~ {right}"

    @property
    def df_resid(self) -> float:
        """The residual degrees of freedom; effective ones under a ridge penalty."""
        slopes = self._estimate.df if self.ridge else self.size
        return self._design.n - self._criteria.coefficients(slopes)

    @cached_property
    def figures(self) -> dict[str, float]:
        """The measures of fit, named as in the table."""
        values = self._criteria.figures(
            np.array([self.size]), np.array([self._estimate.df]), np.array([self._estimate.loss])
        )
        return {name: float(value[0]) for name, value in values.items()}

    @property
    def deviance(self) -> float:
        """For least squares, the weighted residual sum of squares. It is zero for an exact fit."""
        return float(self._criteria.reported(np.array(self._estimate.loss)))

    rss = deviance

    @property
    def loglik(self) -> float:
        """The log-likelihood, as in R."""
        return float(self._criteria.log_likelihood(np.array(self._estimate.loss)))

    @property
    def sigma(self) -> float:
        """The root of the dispersion: for least squares, the residual standard error."""
        if not self._design.family.estimates_dispersion:
            return self.parameters.get("residual_variance", 1.0) ** 0.5
        pearson = self._criteria.settled(np.array(self._estimate.pearson)) * self._criteria.unit
        return float(np.sqrt(pearson / self.df_resid)) if self.df_resid > 0 else np.nan

    @property
    def parameters(self) -> dict[str, float]:
        """Those estimated beside the coefficients: `theta`, or a random intercept's
        `group_variance`, `residual_variance` and intraclass correlation `icc`."""
        return dict(self._estimate.parameters)

    @property
    def group_effects(self) -> dict[str, pd.Series]:
        """For a random intercept or each absorbed factor, what its levels add to a prediction."""
        pairs = zip(self._design.response.groups, self._estimate.effects, strict=True)
        return {one.label: pd.Series(effects, one.levels, name="effect") for one, effects in pairs}

    @property
    def infinite(self) -> tuple[str, ...]:
        """The coefficients that separation drives to infinity."""
        return tuple(self._labels[self._is_infinite])

    @property
    def coef(self) -> pd.Series:
        """The coefficients, `Intercept` first."""
        return pd.Series(self._coef, self._labels, name="coef")

    @property
    def cov(self) -> pd.DataFrame:
        """The coefficients' covariance."""
        return pd.DataFrame(self._root @ self._root.T, self._labels, self._labels)

    @property
    def stderr(self) -> pd.Series:
        """The coefficients' standard errors."""
        return pd.Series(self._stderr, self._labels, name="stderr")

    @property
    def pvalues(self) -> pd.Series:
        """Of each coefficient's Wald test. A shrunken or infinite one has none."""
        statistic = -abs(self.coef / self.stderr)
        if self.ridge or not self.sigma:
            statistic *= np.nan
        return (2 * special.stdtr(self._freedom, statistic)).rename("pvalue")

    def anova(self) -> pd.DataFrame:
        """Each term's joint Wald test, given all the other terms. It ignores the selection.

        Returns
        -------
        DataFrame
            `df`, `statistic` and `pvalue`. The statistic is F where `summary` has t, and else χ².

        Examples
        --------
        >>> import parsubset
        >>> data = {"f": list("aabbcc"), "y": [1, 2, 4, 5, 7, 9]}
        >>> model = parsubset.best_subsets("y ~ f", data=data).best()
        >>> model.anova().round(3).loc["f"].to_dict()
        {'df': 2.0, 'statistic': 21.167, 'pvalue': 0.017}
        """
        if self.ridge:
            raise InputError("a ridge fit is biased, so it has no plain tests; see `infer`")
        first, freedom, rows = self._first_slope, self._freedom, {}
        for term, own in self._slopes_by_term.items():
            slopes, root = self._coef[first:][own], self._root[first:][own]
            has_test = np.isfinite(slopes).all() and self.sigma > 0
            has_test &= len(own) <= widest_term(self._estimate.clusters)
            chi2 = wald(slopes, root) if has_test else np.nan
            statistic = chi2 if freedom == np.inf else chi2 / len(own)
            rows[term] = len(own), statistic, tail(chi2, len(own), freedom)
        return table_of_tests(rows)

    @cached_property
    def vif(self) -> pd.Series:
        """Each term's variance inflation, as `max_vif` measures it."""
        design, constraints, known = self._design, self._constraints, self._estimate.correlations
        assert constraints is not None
        if self.size and known is None and (known := design.correlations(self.columns)) is None:
            design.require_rows("`vif`")
        owners = constraints.term_of[self.columns]
        values = (
            inflations(known, owners, constraints)
            if known is not None and self.size
            else np.ones(0)
        )
        terms, outputs = self._slopes_by_term, self._criteria.outputs
        first = [own[0] // outputs for own in terms.values()]
        return pd.Series(values[first], list(terms), name="vif")

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Each coefficient's Wald interval, which ignores the selection.

        Returns
        -------
        DataFrame
            `low` and `high`, a row a coefficient.

        Examples
        --------
        >>> import parsubset
        >>> model = parsubset.best_subsets([[1], [2], [3], [4]], [3.1, 4.9, 7.0, 9.2]).model(1)
        >>> model.conf_int(0.9).round(2).loc["x0"].to_dict()
        {'low': 1.85, 'high': 2.23}
        """
        reach = self._quantile(level) * self.stderr
        return pd.DataFrame({"low": self.coef - reach, "high": self.coef + reach})

    def ratios(self, level: float = 0.95) -> pd.DataFrame:
        """Each predictor's odds, rate or hazard ratio.

        Returns
        -------
        DataFrame
            `ratio`, and its interval from `low` to `high`, which a ridge fit does not have.

        Examples
        --------
        >>> import parsubset
        >>> treated, cured = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 0, 1, 1]
        >>> model = parsubset.best_subsets(treated, cured, family="binomial").model(1)
        >>> model.ratios().round(2).loc["x0"].to_dict()
        {'ratio': 3.0, 'low': 0.15, 'high': 59.89}
        """
        if not self._design.family.ratio:
            raise InputError("least squares has no ratios; see coef and conf_int")
        table = self.coef.to_frame("ratio")
        if not self.ridge:
            table = table.join(self.conf_int(level))
        with np.errstate(over="ignore"):
            return table.iloc[self._first_slope :].apply(np.exp)

    @property
    def _family(self) -> Family:
        return self._design.family.fixed(self._estimate.parameters)

    def _linear(self) -> Linear:
        return Linear.of([self._estimate])

    @property
    def _coef(self) -> Floats:
        estimate = self._estimate
        intercepts = self._design.family.intercept_sign * self._linear().intercepts
        values = np.append(intercepts, estimate.slopes)[self._estimated]
        return np.where(self._is_infinite, np.copysign(np.inf, values), values)

    @property
    def _stderr(self) -> Floats:
        return np.hypot.reduce(self._root, axis=1, initial=0.0)  # never overflows

    @property
    def _scaled_root(self) -> Floats:
        """Of the covariance of the levels and slopes."""
        robust = self._estimate.robust_root
        scale = self.sigma if self._design.family.estimates_dispersion else 1.0
        return scale * self._estimate.root if robust is None else robust

    def _quantile(self, level: float) -> float:
        LEVEL.check("level, the coverage,", level)
        if self.ridge:
            raise InputError("a ridge fit is biased, so it has no plain intervals; see `infer`")
        return special.stdtrit(self._freedom, (1 + level) / 2)

    @property
    def _freedom(self) -> float:
        """Of Student's t; infinite for the normal."""
        if clusters := self._estimate.clusters:
            return clusters - 1
        return self.df_resid if self._design.family.estimates_dispersion else np.inf

    @property
    def _slopes_by_term(self) -> dict[str, Ints]:
        """Their places among the slopes, for each term that has any."""
        assert self._constraints is not None
        owners = self._constraints.term_of[self.columns].repeat(self._criteria.outputs)
        names = dict(zip(sorted(self._constraints.terms_of(self.columns)), self.terms, strict=True))
        return {names[term]: np.flatnonzero(owners == term) for term in np.unique(owners)}

    @property
    def _estimated(self) -> slice:
        """The part of [intercept, slopes] that the model has."""
        return slice(len(self._estimate.levels) - self._first_slope, None)

    @property
    def _first_slope(self) -> int:
        """Its place among the coefficients."""
        return len(self._estimate.levels) * self._design.has_intercept

    @property
    def _is_infinite(self) -> Bools:
        return self._estimate.infinite[self._estimated]

    @cached_property
    def _labels(self) -> pd.Index:
        return pd.Index(
            self._family.labels(self._design.response, self.predictors)[self._estimated]
        )

    @cached_property
    def _root(self) -> Floats:
        """root·rootᵀ is the coefficients' covariance."""
        estimate = self._estimate
        levels, slopes = np.split(self._scaled_root, [len(estimate.levels)])
        levels = levels - np.tensordot(
            estimate.centre, slopes.reshape(*estimate.slopes.shape, slopes.shape[1]), 1
        )
        root = np.vstack([self._design.family.intercept_sign * levels, slopes])[self._estimated]
        return np.where(self._is_infinite[:, None], np.nan, root)


def table_of_tests(rows: dict[str, tuple[int, float, float]]) -> pd.DataFrame:
    index = pd.Index(list(rows), name="term")
    return pd.DataFrame(list(rows.values()), index, ["df", "statistic", "pvalue"])
