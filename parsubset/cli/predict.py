"""`predict`, from a saved file."""

from pathlib import Path
from typing import Any, get_args

import click

from parsubset.cli import options as shared
from parsubset.cli.output import as_csv, check_outputs, notice, write
from parsubset.cli.reading import given, read_file
from parsubset.cli.saved import Choice, choice_options, load, require_search, saved_argument
from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.options.shown import Interval, ModelKind
from parsubset.report.text import joined

MOST_NAMES = 200  # in the notice of which model predicts


@click.command(short_help="Predict new rows with a saved model.")
@saved_argument
@click.argument("file", type=shared.FILE)
@choice_options
@click.option("--average", is_flag=True, help="Average the models, weighted by --best.")
@click.option(
    "--kind",
    type=click.Choice(get_args(ModelKind)),
    help="[default: response, which is the mean, probability or relative risk]",
)
@shared.times_option
@click.option("--interval", type=click.Choice(get_args(Interval)), help="Add its low and high.")
@click.option("--level", type=float, metavar="SHARE", help="Of --interval. [default: 0.95]")
@click.option("--id", "carried", multiple=True, metavar="COLUMN", help="Copy it out. Repeatable.")
@shared.output_option("Write the CSV here.")
@shared.data_option
@shared.file_options
def predict(
    saved: Path,
    file: Path,
    average: bool,
    carried: tuple[str, ...],
    output: Path | None,
    **options: Any,
) -> None:
    """Predict the response for each row of FILE, and print that as CSV.

    Columns are matched by name, and only the model's are needed. A row with a gap gives NaN. The
    default model is the best by the search's criterion or cross-validation, or else by BIC; by
    EBICc when the candidates outnumber half the rows.

    \b
      parsubset predict result.json new.csv --best bic
      parsubset predict result.json new.csv --size 4 --id patient --interval prediction
      parsubset predict cox.json new.csv --kind survival --times 1,5
    """
    import pandas as pd

    choice = Choice.taken_from(options, "average" if average else None)
    how = given(options, "kind", "interval", "level", "times")
    if "times" in how:
        how.setdefault("kind", "survival")
    if average and how.get("kind") == "survival":
        raise click.UsageError("survival is for one model, so it cannot be used with --average")
    if "level" in how and "interval" not in how:
        raise click.UsageError("--level needs --interval")
    if average and "interval" in how:
        raise click.UsageError("--interval is for one model, so it cannot be used with --average")
    check_outputs([saved, file, options["data"], choice.refit], output=output)
    _, fit = load(saved, dict(options), choice.rule)
    del options["data"]
    rows = read_file(file, dict(options), keep_empty=True, text=carried)
    if absent := [name for name in carried if name not in rows]:
        raise InputError(f"--id {absent[0]!r} is not a column of '{file}'")

    if average:
        result = require_search(fit, "--average")
        values = result.predict_average(rows, choice.best, choice.top, **how)
    else:
        values = _by_one_model(fit, choice.model_in(fit, options), rows, how)
    frame = pd.DataFrame(values, rows.index)
    if "times" in how:
        frame.columns = [f"survival_{time:g}" for time in frame.columns]
    elif "interval" not in how:
        outputs = fit._design.family.outputs(fit._design.response)[-frame.shape[1] :]
        frame.columns = list(map(str, outputs)) if values.ndim > 1 else ["prediction"]
    if gaps := frame.iloc[:, 0].isna().sum():
        notice(f"No prediction for {gaps:,} of {len(frame):,} rows: a value is missing.")
    for place, name in enumerate(carried):
        frame.insert(place, name, rows[name], allow_duplicates=True)
    text = as_csv(frame, index=not isinstance(rows.index, pd.RangeIndex))
    if output:
        write_atomically(output, text)
    else:
        write(text)


def _by_one_model(fit: Any, model: Any, rows: Any, how: dict[str, Any]) -> Any:
    from parsubset.report.headings import subject

    if "interval" in how:
        require_search(fit, "--interval")
    if how.get("kind") == "survival":
        require_search(fit, "--kind survival")
    values = model.predict(rows, **how)
    names = joined(model.predictors, MOST_NAMES)
    notice(f"Model of size {model.size} for {subject(fit._design)}: {names}")
    return values
