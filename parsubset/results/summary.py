"""A model as text."""

from typing import TYPE_CHECKING

from parsubset.report.text import aligned, count, figure, printable

if TYPE_CHECKING:
    from parsubset.results.model import Model


class Text(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def brief(model: "Model") -> str:
    """A model's heading and coefficients."""
    return "\n".join([_model_heading(model), *_coefficients(model, {})])


def full(model: "Model") -> Text:
    """A model's coefficients with their t-tests, and its measures of fit."""
    from scipy.special import stdtr

    tests = {}
    if model.rss:
        t = model.coef / model.stderr
        tests = {
            "stderr": [f"{value:.6g}" for value in model.stderr],
            "t": [f"{value:.2f}" for value in t],
            "p-value": [f"{value:.3g}" for value in 2 * stdtr(model.df_resid, -abs(t))],
        }
    cells = {name: figure(name, value) for name, value in model.figures.items()}
    closing = [
        f"Residual standard error {model.sigma:.6g} on {model.df_resid} degrees of freedom",
        "RSS {rss}, R² {r2}, adjusted R² {adj_r2}".format(**cells),
        "Cp {cp}, AIC {aic}, AICc {aicc}, BIC {bic}".format(**cells),
        "",
        "The standard errors and p-values ignore the selection: these predictors were",
        "chosen for fitting these rows well, so the p-values are too small.",
    ]
    if not model.rss:
        closing = ["This is an exact fit: RSS is zero to rounding, so there are no t-tests."]
    return Text("\n".join([_model_heading(model), "", *_coefficients(model, tests), "", *closing]))


def _model_heading(model: "Model") -> str:
    training = model.training
    text = f"Model for {printable(training.response)}: {count(model.size, 'predictor')}, "
    return (
        text + count(training.reduction.n, "row") + ("" if model.proven else " (not proven best)")
    )


def _coefficients(model: "Model", tests: dict[str, list[str]]) -> list[str]:
    names = ["", *map(printable, model.coef.index)]
    lines = aligned({"coef": [f"{value:.6g}" for value in model.coef], **tests})
    width = max(map(len, names))
    return [f"{name:{width}}  {line}" for name, line in zip(names, lines, strict=True)]
