"""The plots of one model."""

import numpy as np
from matplotlib.axes import Axes

from parsubset.report import model_plots
from parsubset.report.axes import short
from parsubset.results.fit import Fit


def coefficients(fit: Fit, ax: Axes | None) -> Axes:
    training = fit.training
    table = fit.coef.to_frame().assign(low=np.nan, high=np.nan)
    if not fit.ridge:
        table[["low", "high"]] = fit.conf_int()
    table = table.loc[list(fit.predictors)]
    label = (training.family.ratio or "coefficient").capitalize()
    # In their own units, one column's interval would dwarf the others.
    if fit.reduction and fit.reduction.intercept:
        is_dummy = training.encoding.are_dummies(fit.columns)
        table = table.mul(np.where(is_dummy, 1, fit.reduction.spreads(fit.columns)), axis=0)
        if not is_dummy.all():
            label += " per SD or level" if is_dummy.any() else " per standard deviation"
    if not fit.ridge:
        label += ", with 95% interval"
    return model_plots.intervals(table, label, bool(training.family.ratio), ax)


def residuals(fit: Fit, ax: Axes | None, points: bool = True) -> Axes:
    rows = fit.training.require_rows("the residual plot")
    values = fit.residuals.to_numpy()
    eta = fit.eta(rows)
    weighted = fit.training.family.derivatives(rows, eta[:, None]).variance
    if weighted is None:  # Cox: the variance is the expected number of events
        ax = model_plots.residuals(eta, values, abs(rows.y[:, 1] - values), points, ax)
        ax.set(xlabel="Linear predictor", ylabel="Martingale residual")
        return ax
    variances = weighted[:, 0] * (fit.sigma / rows.mass) ** 2
    ax = model_plots.residuals(fit.fitted.to_numpy(), values, variances, points, ax)
    ax.set_xlabel(f"Fitted {short(fit.training.response.name)}", parse_math=False)
    ax.set_ylabel("Residual")
    return ax
