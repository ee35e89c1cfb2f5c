"""`parsubset search`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.output import as_csv, check_outputs, notice, save_plot, show
from parsubset.cli.reading import given, mention_identifiers, read_problem, workers
from parsubset.errors import InputError, Interrupted
from parsubset.io.atomic import write_atomically

STOPPED, INTERRUPTED = 3, 130
EXACT_ONLY = ("top", "criterion", "gap", "depth", "checkpoint")
NOT_IN_FOLDS = ("top", "criterion", "checkpoint", "progress")


@click.command(short_help="Find the best subsets of each size.")
@shared.data_options
@shared.constraint_options
@click.option("--top", type=int, metavar="N", help="Subsets to keep of each size. [default: 1]")
@click.option("--min-size", type=int, metavar="N", help="The fewest predictor columns.")
@click.option("--max-size", type=int, metavar="N", help="The most predictor columns.")
@click.option("--criterion", type=shared.CRITERIA, help="Find the --top best of whatever size.")
@click.option(
    "--stepwise",
    type=click.Choice(["forward", "backward", "both"]),
    help="Select stepwise, and show how far each size is from the best.",
)
@click.option(
    "--cross-validate",
    "folds",
    type=click.IntRange(min=2),
    metavar="FOLDS",
    help="Repeat the search in so many folds, and show each size's held-out error.",
)
@click.option("--seed", type=shared.COUNT, metavar="N", help="Deals the folds. [default: 0]")
@click.option("--output", type=shared.FILE, metavar="FILE", help="Save the result, as JSON.")
@shared.format_option
@shared.plot_option
@shared.kind_option
@click.option("--time-limit", type=float, metavar="SECONDS", help="Then report the best so far.")
@click.option("--gap", type=float, metavar="SHARE", help="Accept an RSS this near the optimum.")
@click.option("--checkpoint", type=shared.FILE, metavar="FILE", help="Keep, and resume from, this.")
@click.option("--depth", type=int, metavar="N", help="Where the tree is cut into tasks.")
@click.option("--progress/--no-progress", default=None, help="[default: a bar on a terminal]")
@shared.worker_options
@shared.file_options
def search(
    output: Path | None, form: str, plot: Path | None, plot_kind: str | None, **options: Any
) -> None:
    """Find the subsets of FILE's columns that fit the response best, with proof.

    FILE is CSV, TSV, Parquet or xlsx. Text columns are factors, and enter whole. Rows with a gap
    are dropped, and counted.

    \b
    The five best subsets of each size up to 10, saved for show and predict:
      parsubset search data.csv --target y --top 5 --max-size 10 --output result.json
    The three best models by BIC, with interactions that keep their main effects:
      parsubset search data.csv --formula 'log(y) ~ (a + b + c)**2' --criterion bic --top 3
    Choose the size by cross-validation, without two columns:
      parsubset search data.csv --target y --exclude id,date --cross-validate 10 --plot cv.png
    A long search on a cluster, which the same command resumes:
      parsubset search data.csv --target y --cluster slurm.yaml --checkpoint run.ckpt
    """
    _check_combination(options, plot, plot_kind)
    inputs = [options[name] for name in ("file", "cluster", "scheduler_file")]
    check_outputs(inputs, checkpoint=options["checkpoint"], output=output, plot=plot)
    direction, folds = options.pop("stepwise"), options.pop("folds")
    x, y, keywords = read_problem(options, blocks=folds is None)
    method = parsubset.best_subsets
    if direction:
        method, keywords["direction"] = parsubset.stepwise, direction
    if folds:
        method = partial(parsubset.cross_validate, method, folds=folds)
    status = 0
    with workers(options) as where:
        try:
            found = method(x, y, **keywords, **where, **given(options, *options))
        except Interrupted as stop:
            if direction or folds:  # what it holds is not what was asked for
                raise
            found, status = stop.result, INTERRUPTED
    result = found.fit if folds else found
    draw = found.plot if plot_kind is None else partial(result.plot, plot_kind)
    try:
        if plot and not status:
            save_plot(draw, plot)
    except InputError:  # the search is not lost, but a failed run overwrites nothing
        _report(found, result, None if output and output.exists() else output, form)
        raise
    _report(found, result, output, form)
    if not status and (not result.stats.finished or (folds and found.unfinished)):
        status = STOPPED
    if status:
        cause = "Interrupted" if status == INTERRUPTED else "Stopped by the time limit"
        notice(f"{cause}: these are the best models found so far.")
        raise click.exceptions.Exit(status)


def _report(found: Any, result: Any, output: Path | None, form: str) -> None:
    if output and output.suffix.lower() == ".csv":
        write_atomically(output, as_csv(found.table))
    elif output:
        result.save(output)
    show(found, found.table, form)
    if form == "csv":
        notice(remarks(result) if found is result else "\n".join([found.heading(), *found.notes()]))
    mention_identifiers(result.names)


def remarks(result: Any) -> str:
    """What the readable table says above and below its rows."""
    from parsubset.results.display import heading, notes

    return "\n".join([heading(result), *notes(result)])


def _check_combination(options: dict[str, Any], plot: Path | None, plot_kind: str | None) -> None:
    for mode, flag, unused in (
        ("stepwise", "--stepwise", EXACT_ONLY),
        ("folds", "--cross-validate", NOT_IN_FOLDS),
    ):
        for name in unused if options[mode] else ():
            if options[name] is not None:
                raise click.UsageError(f"--{name} cannot be used with {flag}")
    if options["seed"] is not None and not options["folds"]:
        raise click.UsageError("--seed needs --cross-validate")
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
