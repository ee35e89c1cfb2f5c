"""Newton's method for Python, and a fit's way back to the data's units."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import eigh

from parsubset.arrays import Floats, Ints
from parsubset.compiled.columns import with_padding
from parsubset.compiled.jit import cached
from parsubset.compiled.memory import Record, addresses_of
from parsubset.compiled.rows import copy
from parsubset.design.design import Design
from parsubset.fitting.columns import Columns
from parsubset.fitting.estimate import Estimate
from parsubset.fitting.hessian import NEGLIGIBLE, peak_of
from parsubset.fitting.loss import INFORMATION, deviance_at_trial
from parsubset.fitting.newton import conclude, converge, start, take_step
from parsubset.fitting.rows import EPSILON, FitRows
from parsubset.fitting.separation import with_separation
from parsubset.fitting.state import open_fit
from parsubset.io.messages import listed, warn

FIT, START, STEP, REFIT, INFORM = range(5)
# Along a separating direction the curvature is rounding: as shares of a column's moment, and of its
# tolerance.
SUM_NOISE, COLUMN_NOISE = 1e-13, 0.1


@cached
def run(address: int, task: int) -> float:
    """FIT returns how the fit ended. STEP goes along `direction`, and returns how far."""
    fit = open_fit(address)
    if task == STEP:
        fit.reach = peak_of(fit, fit.direction, fit.ones)
        return take_step(fit, 1.0)
    if task == INFORM:  # the expected information takes the variances' place
        copy(fit.trial, fit.eta, fit.length)
        return deviance_at_trial(fit, INFORMATION)
    start(fit, True)
    if task == REFIT:
        copy(fit.beta, fit.last_beta, fit.size)
        start(fit, False)
    if task == START:
        return fit.objective
    ending = converge(fit, math.inf)
    if task == REFIT:
        copy(fit.last_beta, fit.beta, fit.size)
        return fit.floor if ending else fit.objective
    conclude(fit)
    return ending


class Fitter:
    """Room to fit any of these models, one at a time."""

    def __init__(
        self, design: Design, models: Sequence[Ints], ridge: float, meter: Record | None = None
    ) -> None:
        self._design, self._used = design, np.unique(np.concatenate(models))
        self._rows = rows = FitRows.of(design, ridge)
        self._columns = Columns.measured(design, self._used)
        self._loaded = self._columns.loaded(rows)
        self._record = rows.record(max(map(len, models)) * rows.outputs, meter)

    def choose(self, model: Ints) -> None:
        rows, arrays, self._places = (
            self._rows,
            self._record.arrays,
            np.searchsorted(self._used, model),
        )
        own = (rows.outputs * self._places[:, None] + np.arange(rows.outputs)).ravel()
        part = slice(rows.intercepts, rows.intercepts + len(own))
        arrays["raw"].view(np.int64)[part] = addresses_of(self._loaded)[own]
        arrays["tolerance"][part] = self._columns.tolerance[own // rows.outputs]
        self._record.set(size=part.stop)

    def objective_under(self, family: Any) -> float:
        """With another parameter in the row's formula, from the last fit. If it fails, a bound."""
        known = with_padding(family.known(self._rows.layout.y))
        self._record.set(known=known, parameter=family.parameter)
        return run(self._record.address, REFIT)

    def estimate(self, model: Ints) -> Estimate:
        design, rows, columns = self._design, self._rows, self._columns
        self.choose(model)
        if run(self._record.address, FIT) and design.is_whole:
            names = listed(design.encoding.names[j] for j in model) or "the null model"
            warn(f"the fit of {names} did not converge; look for outliers or rescale them")
        estimate = _read(
            self._record, rows, model, columns.centre[self._places], columns.norm[self._places]
        )
        if design.family.linear and design.intercept:  # whose layout has no intercept
            estimate.root[0, 0] = (rows.n * rows.layout.unit) ** -0.5
        if self._record.fields["may_separate"] and len(model):
            eta, residual = (
                self._record.arrays[name][: rows.count] for name in ("eta", "residual")
            )
            return with_separation(estimate, rows, design.sample.columns(model), eta, residual)
        return estimate


def by_newton(design: Design, models: Sequence[Ints], ridge: float) -> list[Estimate]:
    return list(map(Fitter(design, models, ridge).estimate, models))


def null_residuals(rows: FitRows) -> Floats:
    """For each of the sample's rows, how the null model's loss falls with its η."""
    record, layout = rows.record(0), rows.layout
    record.set(size=rows.intercepts)
    run(record.address, FIT)
    parts = record.arrays["residual"][: rows.count] * layout.loadings[0]
    return np.bincount(layout.source, parts, rows.n).astype(float)


def pearson_of(record: Record, rows: FitRows) -> float:
    residual, variance = (record.arrays[name][: rows.count] for name in ("residual", "variance"))
    return float((residual**2 / variance.clip(np.finfo(float).tiny)).sum())


def _read(record: Record, rows: FitRows, columns: Ints, centre: Floats, norm: Floats) -> Estimate:
    layout, first, arrays = rows.layout, rows.intercepts, record.arrays
    size, stride = int(record.fields["size"]), int(record.fields["stride"])
    hessian, reading = (
        arrays[name][: size * stride].reshape(size, stride)[:, :size]
        for name in ("hessian", "reading")
    )
    reading = reading if record.fields["rebased"] else np.eye(size)
    if record.fields["may_separate"]:  # a column's rounding must not pass for a predictor
        noise = SUM_NOISE * arrays["moments"] + (COLUMN_NOISE * arrays["rounding"]) ** 2
        hessian = hessian + np.diag(noise[:size])
    root = reading @ _inverse_root(hessian)
    beta, df = arrays["beta"][:size], float(len(columns))
    if rows.ridge:  # the covariance of a shrunken fit is a sandwich
        shrinkage = rows.ridge * root[first:].T @ root[first:]
        kept, turn = np.linalg.eigh(np.eye(size) - shrinkage)
        root, df = root @ turn * np.sqrt(kept.clip(0)), df - shrinkage.trace() / rows.outputs

    def in_units(values: Floats) -> Floats:
        """Columns of coefficients, with a row of zeros for no intercept."""
        lengths = np.append(np.full(first, rows.n**0.5), norm.repeat(rows.outputs))
        values = values / lengths[:, None]
        if layout.contrasts is not None:
            values = layout.contrasts @ values.reshape(size // rows.outputs, rows.outputs, -1)
        values = values.reshape(size, -1) if values.size else np.zeros((size, 0))
        return np.pad(values, ((0 if first else rows.outputs, 0), (0, 0)))

    levels, slopes = np.split(in_units(beta[:, None]).sum(axis=1), [first or rows.outputs])
    return Estimate(
        columns=columns,
        centre=centre,
        spread=norm / rows.n**0.5,
        levels=layout.centre + levels,
        slopes=layout.scale * slopes.reshape(-1, rows.outputs),
        root=np.pad(in_units(root), ((0, 0), (1, 0))) / layout.unit**0.5,
        loss=max(float(record.fields["objective"] - rows.ridge * beta[first:] @ beta[first:]), 0),
        df=df,
        pearson=pearson_of(record, rows),
        infinite=np.zeros(len(levels) + len(slopes), bool),
    )


def _inverse_root(matrix: Floats) -> Floats:
    scales = np.sqrt(matrix.diagonal().clip(NEGLIGIBLE))
    # NumPy's driver can fail to converge where many eigenvalues are equal.
    values, directions = eigh(matrix / scales / scales[:, None], check_finite=False)
    return directions / np.sqrt(values.clip(EPSILON)) / scales[:, None]
