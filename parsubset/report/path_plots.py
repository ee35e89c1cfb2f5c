"""Coefficient paths."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from parsubset.errors import InputError
from parsubset.report.text import printable
from parsubset.results.plots import LONGEST_NAME, OTHER, axes

if TYPE_CHECKING:
    from parsubset.results.path import Path

NAMED = 10  # the lines that get a colour and a name: as many as the palette has


def draw_path(path: "Path", kind: str, ax: Axes | None) -> Axes:
    """Draw the standardised coefficients, from the most shrunken fit to the least."""
    if kind not in ("lambda", "fraction"):
        raise InputError(f"unknown plot {kind!r}; choose from lambda, fraction")
    order = np.argsort(-path.lambdas, kind="stable")
    coef = (path.slopes * path.spreads[:, None]).reshape(len(order), -1)
    ax = axes(ax, (8.0, 4.5))
    if kind == "lambda":
        x = path.lambdas
        lambda_axis(ax, x)
    else:
        norms = np.abs(coef).sum(axis=1)
        x = norms / (norms.max() or 1)
        ax.set_xlabel("Shrinkage fraction, ‖β‖₁ / max ‖β‖₁")
    # A line is named for being large along the whole path, not only at its unstable end.
    heights = np.abs(coef).max(axis=1, keepdims=True)
    prominence = (np.abs(coef) / np.where(heights > 0, heights, 1)).sum(axis=0)
    lines = np.argsort(-prominence, kind="stable")[: np.count_nonzero(prominence)]
    style = {"marker": "." if "step" in path.figures or len(x) == 1 else None}  # LARS's knots
    if len(lines) > NAMED:
        ax.plot(x[order], coef[order][:, lines[NAMED:]], color=OTHER, linewidth=0.7)
    named = [ax.plot(x[order], coef[order, line], **style)[0] for line in lines[:NAMED]]  # type: ignore[arg-type]
    labels = [_label(path, line) for line in lines[:NAMED]]
    if path.criterion:
        named.append(ax.axvline(x[path.best().row], color="0.3", linestyle="--", linewidth=1))
        labels.append(f"Least {path.criterion}")
    legend = ax.legend(named, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)
    ax.axhline(0, color="black", linewidth=0.5)
    ax.set(ylabel="Coefficient × the predictor's standard deviation", title=path.method)
    return ax


def lambda_axis(ax: Axes, lambdas: np.ndarray) -> None:
    """A logarithmic axis on which λ falls to the right, and which has room for λ = 0."""
    if lambdas.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale(
            "symlog", linthresh=10 ** np.floor(np.log10(min(lambdas[lambdas > 0], default=1)))
        )
    ax.xaxis.set_inverted(True)
    ax.set_xlabel("λ")


def _label(path: "Path", line: int) -> str:
    predictor, output = divmod(line, path.slopes.shape[2])
    name = path.encoding.names[predictor][:LONGEST_NAME]
    return printable(f"{name} ({path.outputs[output]})" if path.slopes.shape[2] > 1 else name)
