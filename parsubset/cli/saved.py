"""`parsubset show` and `parsubset predict`, which work from a saved result."""

from functools import partial
from pathlib import Path
from typing import Any

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli import output as printing
from parsubset.cli.reading import read_file
from parsubset.cli.search import remarks
from parsubset.io.atomic import write_atomically

model_options = shared.together(
    click.argument("saved", metavar="RESULT", type=shared.FILE),
    click.option("--size", type=shared.COUNT, metavar="N", help="The model of this size."),
    click.option("--rank", type=shared.POSITIVE, metavar="N", help="Within --size. [default: 1]"),
    click.option("--best", type=shared.CRITERIA, help="The best model by this criterion."),
)


@click.command(short_help="Print a saved result, or one of its models.")
@model_options
@click.option("--importance", is_flag=True, help="How much each column matters in the models.")
@shared.format_option
@shared.plot_option
@shared.kind_option
def show(
    saved: Path,
    importance: bool,
    form: str,
    plot: Path | None,
    plot_kind: str | None,
    **choice: Any,
) -> None:
    """Print the table that `search --output` saved, or one model's coefficients.

    \b
      parsubset show result.json
      parsubset show result.json --size 4 --rank 2
      parsubset show result.json --best bic --format csv
      parsubset show result.json --plot map.png --plot-kind inclusion
    """
    _check_choice(choice, "--importance" if importance else None)
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
    printing.check_outputs([saved], plot=plot)
    result = parsubset.load(saved)
    if importance:
        from parsubset.report.text import printable

        frame = result.importance(choice["best"]).rename_axis("predictor")
        text = frame.rename(index=printable).to_string(
            float_format="{:.3f}".format, index_names=False
        )
    elif choice["size"] is not None or choice["best"]:
        model = _model(result, **choice)
        frame = model.coef.to_frame("coef").assign(stderr=model.stderr).rename_axis("predictor")
        text = model.summary()
    else:
        frame, text = result.table, result
    if plot:
        printing.save_plot(partial(result.plot, plot_kind or "criterion", choice["best"]), plot)
    printing.show(text, frame, form, index=text is not result)
    if form == "csv" and text is result:
        printing.notice(remarks(result))


@click.command(short_help="Predict new rows with a saved model.")
@model_options
@click.argument("file", type=shared.FILE)
@click.option("--average", is_flag=True, help="Average the models, weighted by --best.")
@click.option("--output", type=shared.FILE, metavar="FILE", help="Write the CSV here.")
@shared.file_options
def predict(saved: Path, file: Path, average: bool, output: Path | None, **options: Any) -> None:
    """Predict the response for each row of FILE, and print that as CSV.

    Columns are matched by name, and only the model's are needed. A row with a gap gives NaN. The
    default model is the best by the search's criterion, or else by BIC.

    \b
      parsubset predict result.json new.csv --best bic
      parsubset predict result.json new.csv --size 4 --output predictions.csv
    """
    import pandas as pd

    choice = {name: options.pop(name) for name in ("size", "rank", "best")}
    _check_choice(choice, "--average" if average else None)
    printing.check_outputs([saved, file], output=output)
    result, rows = parsubset.load(saved), read_file(file, options, keep_empty=True)
    if average:
        values = result.predict_average(rows, choice["best"])
    else:
        model = _model(result, **choice)
        values = model.predict(rows)
        printing.notice(f"Model of size {model.size}: {', '.join(model.predictors) or '(none)'}")
    frame = pd.DataFrame({"prediction": values}, rows.index)
    if gaps := frame["prediction"].isna().sum():
        printing.notice(f"No prediction for {gaps:,} of {len(frame):,} rows: a value is missing.")
    text = printing.as_csv(frame, index=not isinstance(rows.index, pd.RangeIndex))
    if output:
        write_atomically(output, text)
    else:
        click.echo(text, nl=False)


def _check_choice(choice: dict[str, Any], of_all_models: str | None) -> None:
    if choice["size"] is not None and (other := "--best" if choice["best"] else of_all_models):
        raise click.UsageError(f"give either --size or {other}")
    if choice["rank"] and choice["size"] is None:
        raise click.UsageError("--rank needs --size")


def _model(result: Any, size: int | None, rank: int | None, best: str | None) -> Any:
    return result.best(best) if size is None else result.model(size, rank or 1)
