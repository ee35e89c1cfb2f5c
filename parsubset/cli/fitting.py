"""The commands that fit models to a file."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.output import flat, print_text
from parsubset.cli.reading import CLUSTER_OPTIONS, given
from parsubset.cli.running import Outputs, Run
from parsubset.options.paths import PATHS
from parsubset.options.selection import RIDGES, Compare, CrossValidate, Folding, Infer, Validate
from parsubset.options.shown import AveragePlot, PathPlot, Plot, ScorePlot, ValidationPlot
from parsubset.options.subsets import AverageModels, BestSubsets, Direction, Stepwise, Where

FOR_FOLDS = shared.names_of(Folding) | {"rule"}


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
    type=click.Choice(get_args(Direction)),
    help="Select stepwise, and show how far each size is from the best.",
)
@shared.folds_option
@shared.rule_option
@shared.keywords_of(Folding)
@shared.output_option("Save the result as JSON; or if the name ends in .csv, the table.")
@shared.report_option
@shared.format_option
@shared.plot_option
@shared.kind_option(Plot)
@shared.cluster_options
@shared.file_options
def search(stepwise: str | None, **options: Any) -> None:
    """Find the subsets of FILE's columns that fit the response best, with proof.

    FILE is delimited text, a workbook, Parquet, Feather, or from R, Stata, SPSS or SAS. Text
    columns are factors, and enter whole. Rows with a gap are dropped, and counted.

    \b
    The five best subsets of each size up to 10, saved for show, predict and report:
      parsubset search data.csv --target y --top 5 --max-size 10 --output result.json
    The three best models by BIC, with interactions that keep their main effects:
      parsubset search data.csv --formula 'log(y) ~ (a + b + c)**2' --criterion bic --top 3
    Every logistic model within 2 of the least AIC, and a Cox model:
      parsubset search data.csv --target y --family binomial --criterion aic --within 2
      parsubset search data.csv --target time,event --family cox --criterion bic
    The best model with the expected signs, no VIF above 5, and only significant terms:
      parsubset search data.csv --target y --signs marginal --max-vif 5 --max-pvalue 0.05
    Choose the size and the penalty by cross-validation, among thousands of columns:
      parsubset search genes.csv --target y --max-size 8 --ridge 30,100 --cross-validate 5
    A long search on a cluster, which the same command resumes:
      parsubset search data.csv --target y --cluster slurm.yaml --checkpoint run.ckpt
    """
    exact = shared.names_of(BestSubsets)
    if stepwise:
        _refuse(options, exact - shared.names_of(Stepwise), "cannot be used with --stepwise")
        options["direction"] = stepwise
    if options["folds"]:
        unused = exact - shared.names_of(CrossValidate)
        _refuse(options, unused, "cannot be used with --cross-validate")
    else:
        _refuse(options, FOR_FOLDS, "needs --cross-validate")
        if isinstance(options["ridge"], list):
            raise click.UsageError("several values of --ridge need --cross-validate")
    outputs = Outputs.taken_from(options)
    may_be_wide = options["ridge"] and options["max_size"]
    draws_rows = outputs.plot_kind in ("residuals", "effects", *get_args(ScorePlot))
    needs_rows = options["folds"] or may_be_wide or outputs.report or draws_rows
    run = _fit("stepwise" if stepwise else "best_subsets", options, in_blocks=not needs_rows)
    run.deliver(run.found.table, outputs, as_json=not outputs.ends_in(".csv"))
    run.finish(run.fit.names, bool(run.fit._shortfall or getattr(run.found, "unfinished", 0)))


@click.command(short_help="Give each term's probability, and averaged coefficients.")
@shared.data_options
@shared.keywords_of(AverageModels)
@shared.output_option("Save the average as JSON; or if the name ends in .csv, the table.")
@shared.format_option
@shared.plot_option
@shared.kind_option(AveragePlot)
@shared.cluster_options
@shared.file_options
def average(**options: Any) -> None:
    """Weigh every model of FILE's columns, with proven bounds on each probability.

    \b
    By BIC, saved for show and predict:
      parsubset average data.csv --target y --criterion bic --output average.json
    Under Zellner's prior with each size equally likely, until each probability is known to 0.001:
      parsubset average data.csv --target y --g 100 --model-prior beta-binomial --tolerance 0.001
    """
    outputs, has_tolerance = Outputs.taken_from(options), options["tolerance"] is not None
    is_limited = has_tolerance and options["time_limit"] is not None
    run = Run.of(parsubset.average_models, options, in_blocks=True)
    frame = run.found.table.reset_index(allow_duplicates=True)
    run.deliver(frame, outputs, as_json=not outputs.ends_in(".csv"))
    run.finish(run.found.table.index, is_limited and not run.found.stats.finished)


@click.command(short_help="Measure the chosen model's performance, less its optimism.")
@shared.data_options
@shared.keywords_of(Validate)
@shared.output_option("Save the validation and its model as JSON; or as .csv, the table.")
@shared.report_option
@shared.format_option
@shared.plot_option
@shared.kind_option(ValidationPlot, default="")
@shared.cluster_options
@shared.file_options
def validate(**options: Any) -> None:
    """Choose one model from FILE, and repeat the whole search in bootstrap samples.

    A sample's model does better on that sample than on FILE. The mean excess is the optimism, which
    is taken off the chosen model's own figures. show, predict and score read the saved file.

    \b
      parsubset validate data.csv --target y --criterion aic --plot calibration.png
      parsubset validate data.csv --target time,event --family cox --times 5 --output cox.json
    """
    outputs = Outputs.taken_from(options)
    run = Run.of(parsubset.validate, options)
    names, run = run.fit.names, replace(run, fit=run.found)
    run.deliver(flat(run.found.table), outputs, as_json=not outputs.ends_in(".csv"))
    run.finish(names)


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
    run = Run.of(parsubset.infer, options)
    run.deliver(flat(run.found.table), outputs)
    run.finish(run.found.table.index)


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
    own = shared.names_of(PATHS[method])
    for_folds = FOR_FOLDS | shared.names_of(Where) | set(CLUSTER_OPTIONS)
    others = shared.names_of(*PATHS.values()) - own - for_folds - {"folds"}
    _refuse(options, others, f"is not for {method}")
    if not options["folds"]:
        _refuse(options, for_folds - own, "needs --cross-validate")
    outputs = Outputs.taken_from(options)
    if coef and not outputs.output:
        outputs = replace(outputs, form="csv")
    run = _fit(method, options)
    frame = _coefficients(run.fit) if coef else run.found.table
    run.deliver(frame, outputs, as_json=outputs.ends_in(".json"))
    if outputs.form == "table" and (run.fit._tuning or run.fit.criterion):
        print_text(f"\n{run.fit.best()}")
    run.finish(run.fit.names)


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
    outputs = Outputs.taken_from(options)
    run = Run.of(parsubset.compare, options)
    run.deliver(run.found.table, outputs)
    run.finish(run.found._design.encoding.names, not run.found.table["optimum_proven"].all())


def _refuse(options: dict[str, Any], names: Iterable[str], cause: str) -> None:
    if unwanted := given(dict(options), *names):
        raise click.UsageError(f"{shared.flag_of(min(unwanted))} {cause}")


def _fit(name: str, options: dict[str, Any], in_blocks: bool = False) -> Run:
    """Run the method of this name, inside a cross-validation if one is asked for."""
    rule = options.pop("rule")
    if options["folds"]:
        cross_validate: Any = parsubset.cross_validate
        return Run.of(partial(cross_validate, name), options, rule)
    return Run.of(getattr(parsubset, name), options, in_blocks=in_blocks)


def _coefficients(fitted: Any) -> Any:
    """One row a λ, and where there are several outputs, a row for each."""
    frame = fitted.coef.copy()
    if frame.columns.nlevels > 1:
        frame = frame.rename_axis(columns=["output", None]).stack("output", future_stack=True)
    if fitted._design.family.has_intercept:
        frame.insert(0, "Intercept", fitted.intercept.to_numpy().ravel(), allow_duplicates=True)
    return frame.reset_index(allow_duplicates=True)
