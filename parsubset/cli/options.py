"""The command's options: those that mirror Python's keywords, and its own."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, get_args

import click

from parsubset.options import kinds
from parsubset.options.declare import Declared, declared
from parsubset.options.selection import RULE, TIMES, Rule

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


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def names_of(*classes: Any) -> set[str]:
    """The keywords that these classes of options declare."""
    return {name for options in classes for name in declared(options)}


def keywords_of(*classes: Any, without: Collection[str] = ()) -> Decorator:
    """An option for each keyword that a command line can give. One that is not given is None."""
    found: dict[str, list[Declared]] = {}
    for options in classes:
        for name, field in declared(options).items():
            if type(field.option) is not kinds.Option and name not in without:
                found.setdefault(name, []).append(field)
    return together(*(_mirror(name, fields) for name, fields in found.items()))


def word_or_number(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text.lower()


def _mirror(name: str, fields: list[Declared]) -> Decorator:
    """One option for a keyword, which several methods may declare."""
    kind = fields[0].option
    flag = flag_of(name)
    text = kind.help + _repetition(kind) + _default({field.default for field in fields})
    if isinstance(kind, kinds.Switch):
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=text)
    choices = getattr(kind, "names", ())
    # A subclass comes before its base.
    forms: dict[type, dict[str, Any]] = {
        kinds.Numbers: {"metavar": "1,0.1", "callback": numbers},
        kinds.Whole: {"type": int, "metavar": "N"},
        kinds.Number: {"type": float, "metavar": "NUMBER"},
        kinds.ChoiceOrNumber: {"type": word_or_number, "metavar": f"[{'|'.join(choices)}|NUMBER]"},
        kinds.Choice: {"type": click.Choice(choices, case_sensitive=False)},
        kinds.File: {"type": FILE, "metavar": "FILE"},
        kinds.Text: {"metavar": "NAME"},
        kinds.Words: {"metavar": "A,B", "callback": _words},
        kinds.Names: {"metavar": "A,B", "multiple": True},
        kinds.NameLists: {"metavar": "A,B", "multiple": True},
        kinds.NameMap: {"metavar": "TERM=A,B", "multiple": True},
        kinds.Signs: {"metavar": "[TERM=]SIGN", "multiple": True},
        kinds.Prior: {"metavar": "[TERM=]PRIOR", "multiple": True, "callback": _prior},
        kinds.Ranges: {"metavar": "[TERM=]LOW,HIGH", "multiple": True},
    }
    form = next(form for base, form in forms.items() if isinstance(kind, base))
    return click.option(flag, help=text, **form)


def _repetition(kind: kinds.Option) -> str:
    return (
        " Repeat it for each."
        if isinstance(kind, kinds.NameLists | kinds.NameMap | kinds.Ranges)
        else ""
    )


def _default(defaults: set[Any]) -> str:
    """For the help text, if the methods agree on one that is worth saying."""
    default, *others = defaults
    if others or not default or isinstance(default, tuple):
        return ""
    return f" [default: {'yes' if default is True else default}]"


def _words(context: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",")]


def _prior(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> Any:
    parts = (text.rpartition("=") for text in texts)
    given = {name.strip(): word_or_number(value.strip()) for name, _, value in parts}
    return given[""] if list(given) == [""] else given or None


def numbers(context: click.Context, option: click.Parameter, text: str | None) -> Any:
    try:
        values = [float(word) for word in _words(context, option, text) or ()]
    except ValueError:
        message = f"{option.name} must be numbers between commas, not {text!r}"
        raise click.UsageError(message) from None
    return values[0] if len(values) == 1 else values or None


# `reading.read_file` takes these out of a command's options.
FILE_OPTIONS = {
    "header": click.option(
        "--header/--no-header", default=None, help="Without one, columns are x0, x1, ..."
    ),
    "delimiter": click.option(
        "--delimiter", metavar="CHAR", help="Between cells. [default: as the file shows]"
    ),
    "decimal": click.option(
        "--decimal", metavar="CHAR", help="A point or comma. [default: as the file shows]"
    ),
    "thousands": click.option(
        "--thousands", metavar="CHAR", help="The mark between thousands, if any."
    ),
    "encoding": click.option("--encoding", metavar="NAME", help="Of a text file. [default: utf-8]"),
    "skip": click.option(
        "--skip", type=COUNT, metavar="N", help="Lines above the header, if not found."
    ),
    "missing": click.option(
        "--missing",
        multiple=True,
        metavar="[COLUMN=]TEXT",
        help="Marks a gap, in one column or all, in place of NA and the like. Repeatable.",
    ),
    "sheet": click.option(
        "--sheet", metavar="NAME", help="Of a workbook, or a data frame in an R workspace."
    ),
}
file_options = together(*FILE_OPTIONS.values())

# `reading.read_problem` takes these out.
data_options = together(
    click.argument("file", type=FILE),
    click.option(
        "--target",
        metavar="COLUMN",
        help="The response, or two columns such as time,event. The others are candidates.",
    ),
    click.option("--formula", metavar="TEXT", help="In place of --target: 'y ~ a * b + log(c)'."),
)
# `reading.workers` takes these out.
cluster_options = together(
    click.option("--cluster", type=FILE, metavar="FILE", help="Start the cluster in this config."),
    click.option("--scheduler-file", type=FILE, metavar="FILE", help="Join a running cluster."),
    click.option("--address", metavar="URL", help="Join the running scheduler at this address."),
)
folds_option = click.option(
    "--cross-validate",
    "folds",
    type=click.IntRange(min=2),
    metavar="FOLDS",
    help="Repeat the fit in so many folds, and choose the model by its held-out error.",
)
rule_option = click.option(
    "--rule",
    type=click.Choice(get_args(Rule)),
    help=f"{RULE.help} [default: min]",
)
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv"]),
    default="table",
    help="What to print: a readable table, or CSV with every figure.",
)
plot_option = click.option("--plot", type=FILE, metavar="FILE", help="Draw to a PNG, SVG or PDF.")
times_option = click.option("--times", metavar="1,5", callback=numbers, help=TIMES.help)
report_option = click.option("--report", type=FILE, metavar="FILE", help="Write the HTML report.")
data_option = click.option(
    "--data", type=FILE, metavar="FILE", help="The rows that were fitted, for what needs them."
)


def kind_option(*literals: Any, default: str = ", or a cross-validation's curve") -> Decorator:
    names = list(dict.fromkeys(name for literal in literals for name in get_args(literal)))
    return click.option(
        "--plot-kind",
        type=click.Choice(names),
        help=f"What --plot draws. [default: {names[0]}{default}]",
    )


def output_option(text: str) -> Decorator:
    return click.option("--output", type=FILE, metavar="FILE", help=text)
