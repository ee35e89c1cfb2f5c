"""`score`, a saved model on other rows."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from parsubset.cli import options as shared
from parsubset.cli.output import as_csv, check_outputs, print_text, save_plot, write
from parsubset.cli.reading import read_file
from parsubset.cli.saved import Choice, choice_options, load, require_search, saved_argument
from parsubset.options.shown import ScorePlot
from parsubset.report.page import Page, columns_of
from parsubset.report.text import joined, printable


@click.command(short_help="Measure how well a saved model predicts other rows.")
@saved_argument
@click.argument("file", type=shared.FILE)
@choice_options
@shared.times_option
@shared.data_option
@shared.format_option
@shared.plot_option
@shared.kind_option(ScorePlot, default="")
@shared.file_options
def score(
    saved: Path,
    file: Path,
    times: Any,
    form: str,
    plot: Path | None,
    plot_kind: str | None,
    **options: Any,
) -> None:
    """Compare a model's predictions for FILE's rows with their response.

    Least squares has r2 and rmse; counts and amounts d2 and rmse; events and classes auc and brier;
    Cox concordance, and with --times brier. All have a calibration slope, which is 1 at best.

    \b
      parsubset score result.json new.csv --plot calibration.png
      parsubset score cox.json new.csv --times 5 --plot curves.png --plot-kind survival
    """
    choice = Choice.taken_from(options, None)
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
    check_outputs([saved, file, options["data"], choice.refit], plot=plot)
    _, fit = load(saved, dict(options), choice.rule)
    del options["data"]
    model = choice.model_in(require_search(fit, "a score"), options)
    rows = read_file(file, options)
    frame = model.score(rows, times=times).to_frame()
    if form == "csv":
        write(as_csv(frame, index=True))
    else:
        heading = f"On {printable(str(file))}, the model of {joined(model.terms)}"
        print_text(Page(heading, columns_of(frame, labels=True)).text())
    if plot:
        times = None if plot_kind == "survival" else times
        save_plot(partial(model.plot, plot_kind or "calibration", data=rows, times=times), plot)
