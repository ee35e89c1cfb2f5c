"""`parsubset path` and `parsubset compare`."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.output import as_csv, check_outputs, notice, save_plot, show
from parsubset.cli.reading import given, mention_identifiers, read_problem, workers
from parsubset.cli.search import STOPPED
from parsubset.io.atomic import write_atomically

METHODS = ["lasso", "adaptive_lasso", "lars", "ridge", "pcr", "group_lasso", "pc_lasso", "vp_lasso"]
FAMILIES = ["gaussian", "binomial", "poisson", "multinomial", "mgaussian"]
FOR_FOLDS = ("rule", "n_jobs", "cluster", "scheduler_file", "address")
OWN = ("lambdas", "l1_ratio", "family", "grouped", "gamma", "variant", "sigma2", "ratio", "theta")

rule_option = click.option(
    "--rule",
    type=click.Choice(["min", "1se"]),
    help="Least error, or the simplest within a standard error of it. [default: min]",
)
seed_option = click.option(
    "--seed", type=shared.COUNT, metavar="N", help="Deals the folds. [default: 0]"
)
output_option = click.option(
    "--output", type=shared.FILE, metavar="FILE", help="Save what --format csv prints."
)


def _split(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


@click.command(short_help="Fit the lasso, ridge or another penalised path.")
@shared.data_options
@click.option("--method", type=click.Choice(METHODS), default="lasso", help="[default: lasso]")
@click.option("--lambdas", metavar="1,0.1", callback=_split, help="[default: 100 values]")
@click.option("--l1-ratio", type=float, metavar="SHARE", help="Elastic net; sparse group lasso.")
@click.option("--family", type=click.Choice(FAMILIES), help="The lasso's response.")
@click.option("--grouped", is_flag=True, default=None, help="Multinomial: all classes or none.")
@click.option("--gamma", type=float, help="The power in the adaptive lasso's weights.")
@click.option("--variant", type=click.Choice(["lasso", "lar"]), help="Of LARS.")
@click.option("--sigma2", type=float, help="The error variance in LARS's Cp.")
@click.option("--ratio", type=float, metavar="SHARE", help="Of pc_lasso and vp_lasso.")
@click.option("--theta", type=float, help="Of pc_lasso, in place of --ratio.")
@click.option(
    "--standardize/--no-standardize",
    default=None,
    help="[default: standardize, except in the three grouped methods]",
)
@click.option(
    "--cross-validate",
    "folds",
    type=click.IntRange(min=2),
    metavar="FOLDS",
    help="Show each λ's held-out error, and the model that --rule chooses.",
)
@rule_option
@seed_option
@click.option("--coef", is_flag=True, help="Give every λ's coefficients as CSV, not the table.")
@output_option
@shared.format_option
@shared.plot_option
@click.option(
    "--plot-kind",
    type=click.Choice(["lambda", "fraction"]),
    help="Draw the coefficients against this. [default: lambda, or the cross-validation curve]",
)
@shared.worker_options
@shared.file_options
def path(
    method: str,
    folds: int | None,
    coef: bool,
    output: Path | None,
    form: str,
    plot: Path | None,
    plot_kind: str | None,
    **options: Any,
) -> None:
    """Fit a penalised regression to FILE, at every strength λ of the penalty.

    \b
    The lasso, with λ chosen by cross-validation:
      parsubset path data.csv --target y --cross-validate 10 --rule 1se --plot cv.png
    The ridge trace, and the fit of least GCV:
      parsubset path data.csv --target y --method ridge --plot trace.png
    A logistic elastic net's coefficients:
      parsubset path data.csv --target sex --family binomial --l1-ratio 0.5 --coef
    Two responses at once:
      parsubset path data.csv --target height,weight --family mgaussian
    The group lasso, in which each factor is a group too:
      parsubset path data.csv --target y --method group_lasso --groups a,b,c --groups d,e
    """
    fit = getattr(parsubset, method)
    accepted = {*inspect.signature(fit).parameters, *([*FOR_FOLDS, "seed"] if folds else [])}
    for name in (*OWN, "groups", *FOR_FOLDS, "seed"):
        if options[name] not in (None, ()) and name not in accepted:
            cause = (
                "needs --cross-validate" if name in (*FOR_FOLDS, "seed") else f"is not for {method}"
            )
            raise click.UsageError(f"--{name.replace('_', '-')} {cause}")
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
    _check_outputs(options, output, plot)
    rule = options.pop("rule") or "min"
    x, y, keywords = read_problem(options)
    if options["family"] == "mgaussian" and y is not None and y not in x.columns:
        y = [name.strip() for name in y.split(",")]
    if folds:
        fit = partial(parsubset.cross_validate, fit, folds=folds)
    with workers(options) as where:
        found = fit(x, y, **keywords, **where, **given(options, *options))
    fitted = found.fit if folds else found
    if plot:
        save_plot(found.plot if plot_kind is None else partial(fitted.plot, plot_kind), plot)
    frame = _coefficients(fitted) if coef else found.table
    _report(found, frame, output, "csv" if coef and not output else form)
    if form == "table" and (output or not coef) and (folds or fitted.criterion):
        click.echo(f"\n{found.best(rule) if folds else fitted.best()}")
    mention_identifiers(fitted.names)


@click.command(short_help="Show what each method gives up against the best subsets.")
@shared.data_options
@click.option("--methods", metavar="A,B", callback=_split, help="[default: those that apply]")
@click.option("--folds", type=int, metavar="N", help="For the held-out error. [default: 5]")
@click.option("--inner-folds", type=int, metavar="N", help="For tuning in each. [default: 5]")
@rule_option
@seed_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="Of each search. [default: 10]")
@output_option
@shared.format_option
@shared.plot_option
@shared.worker_options
@shared.file_options
def compare(output: Path | None, form: str, plot: Path | None, **options: Any) -> None:
    """Give each method's held-out error, its size, and its RSS above the optimum of that size.

    The methods are best_subsets, stepwise, lasso, elastic_net, adaptive_lasso, ridge, pcr and
    vp_lasso; with groups or factors also group_lasso, sparse_group_lasso and pc_lasso; and on
    request lars. Each is tuned without the rows on which its error is measured.

    \b
    Every method, with a plot:
      parsubset compare data.csv --target y --plot compare.png
    Three of them, with a second for each exact search:
      parsubset compare data.csv --target y --methods best_subsets,lasso,ridge --time-limit 1
    """
    _check_outputs(options, output, plot)
    x, y, keywords = read_problem(options)
    with workers(options) as where:
        found = parsubset.compare(x, y, **keywords, **where, **given(options, *options))
    if plot:
        save_plot(found.plot, plot)
    _report(found, found.table, output, form)
    if not found.table["optimum_proven"].all():
        raise click.exceptions.Exit(STOPPED)


def _check_outputs(options: dict[str, Any], output: Path | None, plot: Path | None) -> None:
    if output and output.suffix.lower() == ".json":
        raise click.UsageError("--output writes CSV here; only a search is saved as JSON")
    inputs = [options[name] for name in ("file", "cluster", "scheduler_file")]
    check_outputs(inputs, output=output, plot=plot)


def _coefficients(fitted: Any) -> Any:
    """One row a λ, and where there are several outputs, a row for each."""
    frame = fitted.coef.copy()
    intercepts = fitted.intercept.to_numpy().ravel()
    if frame.columns.nlevels > 1:
        frame = frame.rename_axis(columns=["output", None]).stack("output", future_stack=True)
    frame.insert(0, "Intercept", intercepts, allow_duplicates=True)
    return frame.reset_index(allow_duplicates=True)


def _report(found: Any, frame: Any, output: Path | None, form: str) -> None:
    if output:
        write_atomically(output, as_csv(frame))
    show(found, frame, form)
    if form == "csv":
        notice("\n".join([found.heading(), *found.notes()]))
