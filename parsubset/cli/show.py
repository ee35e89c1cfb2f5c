"""`show` and `report`, which present a saved file."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, cast, get_args

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.output import (
    as_csv,
    check_outputs,
    flat,
    print_found,
    print_text,
    save_plot,
    write,
)
from parsubset.cli.reading import read_file
from parsubset.cli.saved import (
    Choice,
    choice_options,
    is_average,
    is_search,
    load,
    require_search,
    saved_argument,
)
from parsubset.options.shown import AveragePlot, ModelPlot, PathPlot, Per, Plot, ValidationPlot
from parsubset.report.page import Page, columns_of

MOST_ROWS = 60  # of a ranking or importance that is printed as text
PARTS = {
    "anova": "Wald tests of each term, given the others. They ignore the selection.",
    "hazards_test": "Tests of proportional hazards: a small p-value says that a ratio changes.",
    "effects": "The linear predictor along each column, less that at its median or reference",
}


@click.command(short_help="Print a saved result, or one of its models.")
@saved_argument
@choice_options
@click.option("--chosen", "view", flag_value="chosen", help="The model that predict would use.")
@click.option("--ranking", "view", flag_value="ranking", help="The models by --best, with weights.")
@click.option("--average", "view", flag_value="average", help="Coefficients, averaged by those.")
@click.option("--importance", "view", flag_value="importance", help="How much each term matters.")
@click.option("--anova", "part", flag_value="anova", help="The model's joint test of each term.")
@click.option(
    "--hazards-test",
    "part",
    flag_value="hazards_test",
    help="Of proportional hazards; needs --data.",
)
@click.option("--effects", "part", flag_value="effects", help="Its curve along each column.")
@click.option(
    "--by",
    type=click.Choice(get_args(Per)),
    help="The rows of --importance. [default: term; in CSV, column]",
)
@shared.data_option
@shared.format_option
@shared.plot_option
@shared.kind_option(Plot, PathPlot, AveragePlot, ValidationPlot)
@shared.file_options
def show(
    saved: Path,
    view: str | None,
    part: str | None,
    by: str | None,
    form: str,
    plot: Path | None,
    plot_kind: str | None,
    **options: Any,
) -> None:
    """Print the table that `search` or `path` saved, or one model's coefficients.

    \b
      parsubset show result.json
      parsubset show result.json --size 4 --rank 2
      parsubset show result.json --best bic --format csv
      parsubset show result.json --ranking --best aic
      parsubset show result.json --anova --refit data.csv
      parsubset show result.json --plot map.png --plot-kind inclusion
    """
    if part and view:
        raise click.UsageError(f"give either {shared.flag_of(part)} or --{view}")
    choice = Choice.taken_from(options, view)
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
    if by and view != "importance":
        raise click.UsageError("--by needs --importance")
    check_outputs([saved, options["data"], choice.refit], plot=plot)
    found, fit = load(saved, dict(options), choice.rule)
    chosen = cache(partial(choice.model_in, fit, options))
    if view and view != "chosen":
        _print_view(require_search(fit, f"--{view}"), view, choice, by, form)
    elif part:
        require_search(fit, shared.flag_of(part))
        _print_part(chosen(), part, form)
    elif view or choice != Choice():
        _print_model(chosen(), form)
    else:
        print_found(found, flat(found.table), form)
    if plot:
        save_plot(_drawing(found, fit, choice, chosen, plot_kind), plot)


@click.command(short_help="Write a saved result as one HTML page.")
@saved_argument
@click.option("--output", type=shared.FILE, metavar="FILE", required=True, help="The HTML page.")
@shared.data_option
@click.option("--validation", type=shared.FILE, metavar="FILE", help="What validate saved.")
@click.option("--external", type=shared.FILE, metavar="FILE", help="Other rows to score it on.")
@shared.times_option
@shared.file_options
def report(
    saved: Path,
    output: Path,
    validation: Path | None,
    external: Path | None,
    times: Any,
    **options: Any,
) -> None:
    """Write a page with the data, the chosen model, its performance, its rivals and the methods.

    It needs no Python and no network, and lists no rows. With --data it has the performance on
    those too, and importance is always over all models. RESULT may be what validate saved.

    \b
      parsubset report result.json --output report.html --data data.csv
      parsubset report validated.json --output report.html --data data.csv --external new.csv
    """
    check_outputs([saved, options["data"], validation, external], output=output)
    found, fit = load(saved, dict(options))
    del options["data"]
    checked = parsubset.load(validation) if validation else None
    if checked is None and isinstance(found, parsubset.Validation):
        checked = found
    rows = read_file(external, options) if external else None
    require_search(fit, "a report").report(output, validation=checked, external=rows, times=times)


def _print_model(model: Any, form: str) -> None:
    import pandas as pd

    is_subset = hasattr(model, "summary")
    if form == "table":
        print_text(model.summary() if is_subset else model)
        return
    frame = pd.DataFrame(model.coef).rename_axis("predictor")
    if is_subset and not model.ridge:
        frame = frame.join([model.stderr, model.pvalues, model.conf_int()])
    if is_subset and model._design.family.ratio:
        frame = frame.join(
            model.ratios().rename(columns={"low": "ratio_low", "high": "ratio_high"})
        )
    write(as_csv(frame, index=True))


def _print_part(model: Any, part: str, form: str) -> None:
    frame = flat(getattr(model, part)())
    if form == "csv":
        write(as_csv(frame))
    else:
        print_text(Page(PARTS[part], columns_of(frame)).text())


def _print_view(result: Any, view: str, choice: Choice, by: str | None, form: str) -> None:
    """The ranking, the average or the importance."""
    from parsubset.report import description

    if view == "ranking":
        frame = result.ranking(choice.criterion).rename_axis("row")
    elif view == "average":
        frame = result.average(choice.criterion, choice.top)
    else:
        by = by or ("column" if form == "csv" else "term")
        frame = result.importance(choice.criterion, choice.top, by=by)
    if form == "csv":
        write(as_csv(frame, index=True))
        return
    heading, notes = description.of_weighing(result._subsets, view, choice.criterion, choice.top)
    if len(frame) > MOST_ROWS and view != "average":
        notes.append(f"Showing the leading {MOST_ROWS} of {len(frame):,} rows; CSV has all.")
        frame = frame.head(MOST_ROWS)
    if view == "importance":
        frame = frame.map("{:.3f}".format)
    table = columns_of(frame.reset_index()) if view == "ranking" else columns_of(frame, labels=True)
    print_text(Page(heading, table, notes).text())


def _drawing(
    found: Any, fit: Any, choice: Choice, chosen: Callable[[], Any], kind: str | None
) -> Callable[[], Any]:
    """By default, what the command that saved the file would have drawn."""
    if kind is None and choice.criterion is None:
        if found is fit and not is_average(fit) and fit._tuning:
            return partial(fit.plot, "validation")
        return found.plot
    if isinstance(found, parsubset.Validation) and kind in get_args(ValidationPlot):
        return partial(found.plot, cast(ValidationPlot, kind))
    if not is_search(fit):
        return partial(fit.plot, kind)
    if kind in get_args(ModelPlot):
        return partial(chosen().plot, kind)
    return partial(fit.plot, kind or "criterion", choice.criterion)
