"""The commands that fit models to a file: `search`, `infer`, `path` and `compare`."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.output import (
    INTERRUPTED,
    STOPPED,
    as_csv,
    check_outputs,
    notice,
    save_plot,
    show,
)
from parsubset.cli.reading import given, mention_identifiers, read_problem, workers
from parsubset.errors import InputError, Interrupted
from parsubset.io.atomic import write_atomically
from parsubset.options.declare import declared
from parsubset.options.paths import PATHS
from parsubset.options.selection import RIDGES, Compare, CrossValidate, Folding, Infer
from parsubset.options.shown import PathPlot
from parsubset.options.subsets import BestSubsets, Stepwise, Where

FOR_FOLDS = (*declared(Folding), "rule")
ELSEWHERE = ("cluster", "scheduler_file", "address")


class Outputs(NamedTuple):
    form: str
    output: Path | None
    plot: Path | None
    plot_kind: str | None
    rule: str

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> "Outputs":
        """Check, before any work, that the files can be written."""
        form, output, plot, kind, rule = (
            options.pop(name, None) for name in ("form", "output", "plot", "plot_kind", "rule")
        )
        if kind and not plot:
            raise click.UsageError("--plot-kind needs --plot FILE")
        inputs = [options[name] for name in ("file", "cluster", "scheduler_file")]
        check_outputs(inputs, checkpoint=options.get("checkpoint"), output=output, plot=plot)
        return cls(form, output, plot, kind, rule or "min")


@click.command(short_help="Find the best subsets of each size.")
@shared.data_options
@shared.keywords_of(BestSubsets, without=["ridge"])
@click.option(
    "--ridge",
    metavar="1,0.1",
    callback=shared.numbers,
    help=f"{RIDGES.help} Several need --cross-validate.",
)
@click.option(
    "--stepwise",
    type=click.Choice(["forward", "backward", "both"]),
    help="Select stepwise, and show how far each size is from the best.",
)
@shared.folds_option
@shared.rule_option
@shared.keywords_of(Folding)
@shared.output_option("Save the result as JSON; or if the name ends in .csv, the table.")
@click.option("--report", type=shared.FILE, metavar="FILE", help="Write the HTML report.")
@shared.format_option
@shared.plot_option
@shared.kind_option()
@shared.cluster_options
@shared.file_options
def search(stepwise: str | None, report: Path | None, **options: Any) -> None:
    """Find the subsets of FILE's columns that fit the response best, with proof.

    FILE is delimited text, a workbook, Parquet, Stata, SPSS or SAS. Text columns are factors, and
    enter whole. Rows with a gap are dropped, and counted.

    \b
    The five best subsets of each size up to 10, saved for show, predict and report:
      parsubset search data.csv --target y --top 5 --max-size 10 --output result.json
    The three best models by BIC, with interactions that keep their main effects:
      parsubset search data.csv --formula 'log(y) ~ (a + b + c)**2' --criterion bic --top 3
    Every logistic model within 2 of the least AIC, and a Cox model:
      parsubset search data.csv --target y --family binomial --criterion aic --within 2
      parsubset search data.csv --target time,event --family cox --criterion bic
    Choose the size and the penalty by cross-validation, among thousands of columns:
      parsubset search genes.csv --target y --max-size 8 --ridge 30,100 --cross-validate 5
    A long search on a cluster, which the same command resumes:
      parsubset search data.csv --target y --cluster slurm.yaml --checkpoint run.ckpt
    """
    exact = declared(BestSubsets).keys()
    _refuse(
        options,
        exact - declared(Stepwise).keys() if stepwise else (),
        "cannot be used with --stepwise",
    )
    _refuse(
        options,
        exact - declared(CrossValidate).keys() if options["folds"] else (),
        "cannot be used with --cross-validate",
    )
    _refuse(options, () if options["folds"] else FOR_FOLDS, "needs --cross-validate")
    if isinstance(options["ridge"], list) and not options["folds"]:
        raise click.UsageError("several values of --ridge need --cross-validate")
    check_outputs(
        [options["file"], options["output"], options["plot"], options["checkpoint"]], report=report
    )
    outputs = Outputs.taken_from(options)
    in_blocks = not (options["folds"] or report or outputs.plot_kind == "residuals")
    method = partial(parsubset.stepwise, direction=stepwise) if stepwise else parsubset.best_subsets
    if options["folds"]:
        method = partial(
            parsubset.cross_validate,
            "stepwise" if stepwise else "best_subsets",
            **({"direction": stepwise} if stepwise else {}),
        )
    found, status = _run(method, options, in_blocks)
    result = _fit_in(found, outputs.rule)
    as_table = outputs.output and outputs.output.suffix.lower() == ".csv"
    _deliver(found, found.table, outputs, result, None if as_table else result.save, status)
    if report:
        result.report(report)
    _finish(
        status or STOPPED * bool(result.shortfall or getattr(found, "unfinished", 0)), result.names
    )


@click.command(short_help="Give p-values and intervals that hold after selection.")
@shared.data_options
@shared.keywords_of(Infer)
@shared.output_option("Save what --format csv prints.")
@shared.format_option
@shared.cluster_options
@shared.file_options
def infer(**options: Any) -> None:
    """Test FILE's columns by repeated sample splitting, so that the selection is allowed for.

    Half the rows choose a model, and the other half test it. A factor gets one joint test.

    \b
      parsubset infer data.csv --target y
      parsubset infer data.csv --formula 'y ~ . - id' --family binomial --splits 100
    """
    outputs = Outputs.taken_from(options)
    found, status = _run(parsubset.infer, options)
    _deliver(found, found.table.reset_index(allow_duplicates=True), outputs)
    _finish(status, found.table.index)


@click.command(short_help="Fit the lasso, ridge or another penalised path.")
@shared.data_options
@click.option("--method", type=click.Choice(list(PATHS)), default="lasso", help="[default: lasso]")
@shared.keywords_of(*PATHS.values(), Folding, Where, without=["folds"])
@shared.folds_option
@shared.rule_option
@click.option("--coef", is_flag=True, help="Give every λ's coefficients as CSV, not the table.")
@shared.output_option("Save what --format csv prints; or if the name ends in .json, the path.")
@shared.format_option
@shared.plot_option
@shared.kind_option(PathPlot)
@shared.cluster_options
@shared.file_options
def path(method: str, coef: bool, **options: Any) -> None:
    """Fit a penalised regression to FILE, at every strength λ of the penalty.

    \b
    The lasso, with λ chosen by cross-validation, saved for predict:
      parsubset path data.csv --target y --cross-validate 10 --rule 1se --output lasso.json
    The ridge trace, and the fit of least GCV:
      parsubset path data.csv --target y --method ridge --plot trace.png
    A logistic elastic net's coefficients, with age unpenalised:
      parsubset path data.csv --target sex --family binomial --l1-ratio 0.5 --include age --coef
    Two responses at once:
      parsubset path data.csv --target height,weight --family mgaussian
    The group lasso, in which each factor is a group too:
      parsubset path data.csv --target y --method group_lasso --groups a,b,c --groups d,e
    """
    own, for_folds = declared(PATHS[method]).keys(), {*FOR_FOLDS, *declared(Where), *ELSEWHERE}
    every = {name for kind in PATHS.values() for name in declared(kind)} - {"folds"}
    _refuse(options, every - own - for_folds, f"is not for {method}")
    _refuse(options, () if options["folds"] else for_folds - own, "needs --cross-validate")
    outputs = Outputs.taken_from(options)
    fit = (
        partial(parsubset.cross_validate, method)
        if options["folds"]
        else getattr(parsubset, method)
    )
    found, status = _run(fit, options)
    fitted = _fit_in(found, outputs.rule)
    if coef and not outputs.output:
        outputs = outputs._replace(form="csv")
    as_json = outputs.output and outputs.output.suffix.lower() == ".json"
    _deliver(
        found,
        _coefficients(fitted) if coef else found.table,
        outputs,
        fitted,
        fitted.save if as_json else None,
        status,
    )
    if outputs.form == "table" and (fitted.tuning or fitted.criterion):
        show(f"\n{fitted.best()}", None, "table")
    _finish(status, fitted.names)


@click.command(short_help="Show what each method gives up against the best subsets.")
@shared.data_options
@shared.keywords_of(Compare)
@shared.output_option("Save what --format csv prints.")
@shared.format_option
@shared.plot_option
@shared.cluster_options
@shared.file_options
def compare(**options: Any) -> None:
    """Give each method's held-out error, its size, and its loss above the optimum of that size.

    The methods are best_subsets, stepwise, lasso, elastic_net, adaptive_lasso, ridge, pcr and
    vp_lasso; with groups or factors also group_lasso, sparse_group_lasso and pc_lasso; with --ridge
    or wide data also ridge_subsets; and on request lars. Each is tuned without the rows on which
    its error is measured.

    \b
    Every method, with a plot:
      parsubset compare data.csv --target y --plot compare.png
    Three of them, with a second for each exact search:
      parsubset compare data.csv --target y --methods best_subsets,lasso,ridge --time-limit 1
    """
    rule = options["rule"]
    outputs = Outputs.taken_from(options)
    found, status = _run(parsubset.compare, options | {"rule": rule})
    _deliver(found, found.table, outputs, status=status)
    _finish(
        status or STOPPED * (not found.table["optimum_proven"].all()), found.training.encoding.names
    )


def _refuse(options: dict[str, Any], names: Collection[str], cause: str) -> None:
    for name in given(dict(options), *sorted(names)):
        raise click.UsageError(f"{shared.flag_of(name)} {cause}")


def _run(
    function: Callable[..., Any], options: dict[str, Any], in_blocks: bool = False
) -> tuple[Any, int]:
    """What the function returns, or had found when it was interrupted; and the exit status."""
    x, y, keywords = read_problem(options, in_blocks)
    with workers(options) as where:
        try:
            return function(x, y, **keywords, **where, **given(options, *options)), 0
        except Interrupted as stop:
            return stop.result, INTERRUPTED


def _fit_in(found: Any, rule: str) -> Any:
    """The search or the path, which after a cross-validation knows its choice."""
    return found.tuned(rule) if hasattr(found, "tuned") else found


def _deliver(
    found: Any,
    frame: Any,
    outputs: Outputs,
    fit: Any = None,
    save: Callable[[Path], None] | None = None,
    status: int = 0,
) -> None:
    """Draw, save and print. Whatever fails, the table is printed, and no older file is lost."""
    output, fault = outputs.output, None
    try:
        if outputs.plot and not status:
            save_plot(
                partial(fit.plot, outputs.plot_kind) if outputs.plot_kind else found.plot,
                outputs.plot,
            )
    except (InputError, OSError) as error:
        output, fault = None if output and output.exists() else output, error
    try:
        if output:
            save(output) if save else write_atomically(output, as_csv(frame))
    finally:
        show(found, frame, outputs.form)
        if outputs.form == "csv":
            notice(found.page().remarks())
    if fault:
        raise fault


def _finish(status: int, names: Any) -> None:
    mention_identifiers(names)
    if status:
        cause = "Interrupted" if status == INTERRUPTED else "Stopped by the time limit"
        notice(f"{cause}: this is what was found so far.")
        raise click.exceptions.Exit(status)


def _coefficients(fitted: Any) -> Any:
    """One row a λ, and where there are several outputs, a row for each."""
    frame = fitted.coef.copy()
    if frame.columns.nlevels > 1:
        frame = frame.rename_axis(columns=["output", None]).stack("output", future_stack=True)
    if fitted.training.family.has_intercept:
        frame.insert(0, "Intercept", fitted.intercept.to_numpy().ravel(), allow_duplicates=True)
    return frame.reset_index(allow_duplicates=True)
