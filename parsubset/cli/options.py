"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

CRITERIA = click.Choice(["aic", "aicc", "bic", "cp", "adj_r2"], case_sensitive=False)
FILE = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=0)
POSITIVE = click.IntRange(min=1)

Decorator = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order that --help shows."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _names(flag: str, text: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="A,B", help=text)


# `reading.read_file` takes these out of a command's options.
file_options = together(
    click.option("--header/--no-header", default=None, help="Without one, columns are x0, x1, ..."),
    click.option("--delimiter", metavar="CHAR", help="Between cells. [default: as the file shows]"),
    click.option(
        "--decimal", metavar="CHAR", help="A point or comma. [default: as the file shows]"
    ),
    click.option("--thousands", metavar="CHAR", help="The mark between thousands, if any."),
    click.option("--encoding", metavar="NAME", help="Of a text file. [default: utf-8]"),
    click.option("--skip", type=COUNT, metavar="N", help="Lines above the header, if not found."),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="Marks a gap, in place of NA, NaN and the like. Repeatable.",
    ),
    click.option("--sheet", metavar="NAME", help="Of a workbook. [default: the first shown]"),
)

# `reading.read_problem` takes these, and the file options, out of a command's options.
data_options = together(
    click.argument("file", type=FILE),
    click.option("--target", metavar="COLUMN", help="The response. Other columns are candidates."),
    click.option("--formula", metavar="TEXT", help="In place of --target: 'y ~ a * b + log(c)'."),
    _names("--exclude", "Columns or terms that are in no model."),
    _names("--groups", "Columns that enter and leave together. Repeat it for each group."),
    click.option("--weights", metavar="COLUMN", help="The rows' weights."),
    click.option("--intercept/--no-intercept", default=None, help="[default: intercept]"),
)
constraint_options = together(
    _names("--include", "Columns or terms that are in every model."),
    _names("--exclusive", "Terms of which at most one may enter. Repeat it for each set."),
    click.option(
        "--hierarchy/--no-hierarchy",
        default=None,
        help="Whether a:b enters only with a and b. [default: hierarchy]",
    ),
)

# `reading.workers` takes these out of a command's options.
worker_options = together(
    click.option("--n-jobs", type=int, metavar="N", help="Local threads. [default: every core]"),
    click.option("--cluster", type=FILE, metavar="FILE", help="Start the cluster in this config."),
    click.option("--scheduler-file", type=FILE, metavar="FILE", help="Join a running cluster."),
    click.option("--address", metavar="URL", help="Join the running scheduler at this address."),
)

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv"]),
    default="table",
    help="What to print: a readable table, or CSV with every figure.",
)
plot_option = click.option("--plot", type=FILE, metavar="FILE", help="Draw to a PNG, SVG or PDF.")
kind_option = click.option(
    "--plot-kind",
    type=click.Choice(["criterion", "cp", "inclusion", "importance"]),
    help="What --plot draws. [default: the criterion by size]",
)
