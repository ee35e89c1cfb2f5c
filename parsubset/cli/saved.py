"""The commands that work from a saved file: `show`, `predict` and `report`."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli import output as printing
from parsubset.cli.reading import given, read_file
from parsubset.errors import InputError
from parsubset.io.atomic import write_atomically
from parsubset.options.shown import Interval, Kind, PathPlot, Per, Plot
from parsubset.report.page import Page, columns_of
from parsubset.report.text import joined

saved_argument = click.argument("saved", metavar="RESULT", type=shared.FILE)
model_options = shared.together(
    click.option("--size", type=shared.COUNT, metavar="N", help="The model of this size."),
    click.option("--rank", type=shared.POSITIVE, metavar="N", help="Within --size. [default: 1]"),
    click.option(
        "--row", type=shared.COUNT, metavar="N", help="The model in this row of the table, from 0."
    ),
    click.option(
        "--best",
        type=shared.word_or_number,
        metavar="CRITERION",
        help="The best model by aic, aicc, bic, ebic, cp, adj_r2 or a penalty; after a cross-validation, by min or 1se.",
    ),
)
CHOICE = ("size", "rank", "row", "best")


@click.command(short_help="Print a saved result, or one of its models.")
@saved_argument
@model_options
@click.option(
    "--chosen", "view", flag_value="chosen", help="The model that predict uses by default."
)
@click.option("--ranking", "view", flag_value="ranking", help="The models by --best, with weights.")
@click.option(
    "--average", "view", flag_value="average", help="The coefficients, averaged by those."
)
@click.option("--importance", "view", flag_value="importance", help="How much each term matters.")
@click.option(
    "--by",
    type=click.Choice(get_args(Per)),
    help="The rows of --importance. [default: term; in CSV, column]",
)
@shared.data_option
@shared.format_option
@shared.plot_option
@shared.kind_option(Plot, PathPlot)
@shared.file_options
def show(
    saved: Path,
    view: str | None,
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
      parsubset show result.json --plot map.png --plot-kind inclusion
    """
    choice = _choice(options, view and f"--{view}")
    if plot_kind and not plot:
        raise click.UsageError("--plot-kind needs --plot FILE")
    printing.check_outputs([saved, options["data"]], plot=plot)
    found, fit = _load(saved, options)
    criterion = (
        {"criterion": choice["best"]}
        if "best" in choice and choice["best"] not in ("min", "1se")
        else {}
    )
    draw = partial(fit.plot, plot_kind) if plot_kind else found.plot
    if view not in (None, "chosen"):
        per = {"by": by or ("column" if form == "csv" else "term")} if view == "importance" else {}
        frame = getattr(_search(fit, f"--{view}"), view)(**criterion, **per)
        page = Page(
            fit.training.heading(view.capitalize()), columns_of(frame, labels=view != "ranking")
        )
        text, index = page.text(), view != "ranking"
    elif choice or view:
        model, index = _model(fit, **choice), True
        text, frame = _described(model)
        if plot_kind in ("coefficients", "residuals") and hasattr(model, "plot"):
            draw, criterion = partial(model.plot, plot_kind), {}
    else:
        frame, text, index = found.table, found, False
    if plot:
        printing.save_plot(
            partial(draw, **criterion if hasattr(fit, "ranking") and found is fit else {}), plot
        )
    printing.show(text, frame, form, index)
    if form == "csv" and text is found:
        printing.notice(found.page().remarks())


@click.command(short_help="Predict new rows with a saved model.")
@saved_argument
@click.argument("file", type=shared.FILE)
@model_options
@click.option("--average", is_flag=True, help="Average the models, weighted by --best.")
@click.option(
    "--kind",
    type=click.Choice(get_args(Kind)),
    help="[default: response: the mean, probability or relative risk]",
)
@click.option(
    "--interval", type=click.Choice(get_args(Interval)), help="Add its ends, as low and high."
)
@click.option("--level", type=float, metavar="SHARE", help="Of --interval. [default: 0.95]")
@click.option(
    "--id",
    "carried",
    multiple=True,
    metavar="COLUMN",
    help="Carry this column through. Repeatable.",
)
@shared.output_option("Write the CSV here.")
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
    EBIC when the candidates outnumber half the rows.

    \b
      parsubset predict result.json new.csv --best bic
      parsubset predict result.json new.csv --size 4 --id patient --interval prediction
    """
    import pandas as pd

    choice, how = (
        _choice(options, "--average" if average else None),
        given(options, "kind", "interval", "level"),
    )
    printing.check_outputs([saved, file], output=output)
    fit, rows = _load(saved, {})[1], read_file(file, options, keep_empty=True, text=carried)
    if how.keys() - {"kind"} and (average or "interval" not in how or not hasattr(fit, "ranking")):
        raise click.UsageError("--interval is for one model of a search, and --level needs it")
    if average:
        values = _search(fit, "--average").predict_average(rows, choice.get("best"), **how)
    else:
        model = _model(fit, **choice)
        values = model.predict(rows, **how)
        printing.notice(
            f"Model of size {model.size} for {fit.training.subject()}: {joined(model.predictors, 200)}"
        )
    several = getattr(values, "ndim", 1) > 1 and "interval" not in how
    frame = pd.DataFrame(
        values,
        rows.index,
        list(map(str, fit.outputs)) if several else None if "interval" in how else ["prediction"],
    )
    if gaps := frame.iloc[:, 0].isna().sum():
        printing.notice(f"No prediction for {gaps:,} of {len(frame):,} rows: a value is missing.")
    for place, name in enumerate(carried):
        if name not in rows:
            raise InputError(f"--id {name!r} is not a column of '{file}'")
        frame.insert(place, name, rows[name], allow_duplicates=True)
    text = printing.as_csv(frame, index=not isinstance(rows.index, pd.RangeIndex))
    write_atomically(output, text) if output else printing.write(text)


@click.command(short_help="Write a saved result as one HTML page.")
@saved_argument
@click.option(
    "--output", type=shared.FILE, metavar="FILE", required=True, help="The page to write."
)
@shared.data_option
@shared.file_options
def report(saved: Path, output: Path, **options: Any) -> None:
    """Write a page with the chosen model, the ranking, importance, plots and the methods.

    It needs no Python and no network, and holds no rows. With --data it has a residual plot too,
    and for another family than least squares, importance over all models.

    \b
      parsubset report result.json --output report.html --data data.csv
    """
    printing.check_outputs([saved, options["data"]], output=output)
    _search(_load(saved, options)[1], "a report").report(output)


def _load(saved: Path, options: dict[str, Any]) -> tuple[Any, Any]:
    """What was saved, and its search or path."""
    data = options.pop("data", None)
    found = parsubset.load(saved, data=None if data is None else read_file(data, options))
    return found, getattr(found, "fit", found)


def _search(fit: Any, need: str) -> Any:
    if not hasattr(fit, "ranking"):
        raise InputError(f"{need} needs a saved search, and this is a penalised path")
    return fit


def _choice(options: dict[str, Any], of_all_models: str | None) -> dict[str, Any]:
    choice = given(options, *CHOICE)
    rivals = [f"--{name}" for name in choice if name != "rank"]
    if of_all_models and "best" not in choice:
        rivals.append(of_all_models)
    if len(rivals) > 1:
        raise click.UsageError(f"give either {rivals[0]} or {rivals[1]}")
    if "rank" in choice and "size" not in choice:
        raise click.UsageError("--rank needs --size")
    return choice


def _model(
    fit: Any, size: int | None = None, rank: int = 1, row: int | None = None, best: Any = None
) -> Any:
    if size is not None:
        return _search(fit, "--size").model(size, rank)
    if (
        row is None
        and best is None
        and not (hasattr(fit, "ranking") or fit.tuning or fit.criterion)
    ):
        raise InputError(
            "this path has chosen no model; give --row, or fit it with --cross-validate"
        )
    return fit.best(best) if row is None else fit.model_at(row)


def _described(model: Any) -> tuple[Any, Any]:
    """A model as text, and as a frame."""
    import pandas as pd

    frame = pd.DataFrame(model.coef).rename_axis("predictor")
    if not hasattr(model, "summary"):
        return model, frame
    frame["stderr"] = model.stderr
    return model.summary(), frame if model.ridge else frame.join([model.pvalues, model.conf_int()])
