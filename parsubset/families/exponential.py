"""What the families share whose deviance is a sum over the rows, with one linear predictor."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from parsubset.arrays import Floats, Ints
from parsubset.data.response import Response
from parsubset.data.sample import Sample
from parsubset.errors import InputError
from parsubset.families.base import Family, Layout, Predictor, Row, mean_mass, with_ones
from parsubset.families.measures import Outcome

# For a GLM, statsmodels answers these with HC0.
LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}
TINY = float(np.finfo(float).tiny)


class RowFamily(Family):
    """The defaults suit a log link."""

    @property
    def deviance_power(self) -> float:
        """That of Tweedie's deviance by which predictions are judged."""
        return 1.0

    def known(self, y: Floats) -> Floats:
        """The second argument of the row's formula."""
        return np.log(np.where(y > 0, y, 1))

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def variance(self, mean: Floats) -> Floats:
        """The variance function."""
        return mean

    def null_intercept(self, sample: Sample) -> float:
        offset = sample.offsets
        exposure = sample.mass @ np.exp(offset - offset.max())
        return float(np.log(sample.mass @ sample.y / exposure) - offset.max())

    @abstractmethod
    def in_statsmodels(self, families: Any) -> Any:
        """Its own among `statsmodels.api.families`."""

    def check(self, sample: Sample, response: Response) -> None:
        if sample.offset is None or not sample.y.any():  # equal counts may be unequal rates
            super().check(sample, response)

    def lay_out(self, sample: Sample, response: Response, intercept: bool) -> Layout:
        unit, ones = mean_mass(sample), np.ones((1, sample.n))
        known, mass, sizes = self.known(sample.y), sample.mass / unit, self.magnitude(sample.y)
        return Layout(
            source=np.arange(sample.n),
            y=sample.y,
            known=known,
            mass=mass,
            offset=sample.offsets,
            loadings=ones,
            intercepts=ones[:intercept],
            start=np.array([self.null_intercept(sample)] * intercept),
            unit=unit,
            rounding=float(np.linalg.norm(mass * sizes * (1 + abs(known)))),
            slope_unit=float(np.sqrt(np.average(sizes**2, weights=mass))),
        )

    def magnitude(self, y: Floats) -> Floats:
        """The size of the terms in a row's loss."""
        return y

    def at(self, y: Floats, eta: Floats) -> Row:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.row(y, self.known(y), eta, self.parameter)

    def residuals(self, sample: Sample, eta: Floats) -> tuple[Floats, Floats]:
        mean = self.mean(eta[:, 0])
        return sample.y - mean, self.variance(mean) / sample.mass

    def scores(self, sample: Sample, eta: Floats, x: Floats) -> Floats:
        return (sample.mass * self.at(sample.y, eta[:, 0])[1])[:, None] * with_ones(x)

    def held_out(self, sample: Sample, train: Ints, test: Ints, eta: Predictor) -> Floats:
        y = sample.y.reshape(sample.n, 1, -1)[test]
        return 2 * sample.mass[test, None] * self.at(y, eta(test))[0].sum(axis=-1)

    def outcomes(
        self, response: Response, sample: Sample, eta: Floats, risks: Mapping[float, Floats]
    ) -> list[Outcome]:
        return [Outcome(response.name, sample.y, self.mean(eta[:, 0]), sample.mass)]

    def measures(self, sample: Sample, eta: Floats, outcomes: list[Outcome]) -> dict[str, float]:
        """`d2` is the share of the deviance explained, beyond any exposure."""
        from sklearn.metrics import d2_tweedie_score

        (amounts,), exposure, power = outcomes, np.exp(sample.offsets), self.deviance_power
        weights = sample.mass * exposure ** (2 - power)
        rates, predicted = sample.y / exposure, (amounts.predicted / exposure).clip(TINY)
        d2 = np.nan
        if np.ptp(rates) and np.isfinite(predicted).all():
            d2 = d2_tweedie_score(rates, predicted, sample_weight=weights, power=power)
        return {"d2": d2, "rmse": amounts.mean_square**0.5}

    def twin(self, sample: Sample, response: Response, x: Any, options: dict[str, Any]) -> Any:
        import statsmodels.api as sm

        y = pd.Series(sample.y, x.index, name=response.name)
        if (trials := sample.trials) is not None:
            y = pd.DataFrame({"successes": y * trials, "failures": (1 - y) * trials})
        family = self.in_statsmodels(sm.families)
        model = sm.GLM(y, x, family, offset=sample.offset, var_weights=sample.weights)
        plain = model.fit()
        if self.estimates_dispersion:  # statsmodels' own scale, "X2", leaves out the trials
            options = {"scale": float(plain.pearson_chi2 / model.df_resid), "use_t": True} | options
        fit = model.fit(**options)
        if (kind := str(options.get("cov_type")).upper()) in ("HC0", "HC1", *LEVERAGE_POWERS):
            eta = x.to_numpy() @ plain.params.to_numpy() + sample.offsets
            fit._results.cov_params_default = self._sandwich(sample, eta, x.to_numpy(), kind)
        return fit

    def _sandwich(self, sample: Sample, eta: Floats, x: Floats, kind: str) -> Floats:
        """As R's vcovHC."""
        _, residual, _, information = (sample.mass * part for part in self.at(sample.y, eta))
        bread = np.linalg.inv(x.T * information @ x)
        room = 1 - information * (x @ bread * x).sum(axis=1)
        if kind in LEVERAGE_POWERS and room.min() < np.sqrt(np.finfo(float).eps):
            row = sample.kept[room.argmin()] + 1
            raise InputError(f"{kind} is undefined, since row {row} has leverage 1; use HC0")
        squares = residual**2 / room ** LEVERAGE_POWERS.get(kind, 0)
        factor = sample.n / (sample.n - x.shape[1]) if kind == "HC1" else 1
        return factor * bread @ (x.T * squares @ x) @ bread
