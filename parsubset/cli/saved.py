"""What the commands that read a saved file share: loading it, and choosing a model in it."""

from pathlib import Path
from typing import Any, NamedTuple, get_args

import click

import parsubset
from parsubset.cli import options as shared
from parsubset.cli.reading import given, read_file
from parsubset.errors import InputError
from parsubset.options.selection import Rule

saved_argument = click.argument("saved", metavar="RESULT", type=shared.FILE)
# `Choice.taken_from` takes these out.
choice_options = shared.together(
    click.option("--size", type=shared.COUNT, metavar="N", help="The model of this size."),
    click.option("--rank", type=shared.POSITIVE, metavar="N", help="Within --size. [default: 1]"),
    click.option("--row", type=shared.COUNT, metavar="N", help="The model in this row, from 0."),
    click.option(
        "--best",
        type=shared.word_or_number,
        metavar="CRITERION",
        help="The best model by aic, aicc, bic, ebic, ebicc, cp, adj_r2 or a penalty; after a "
        "cross-validation, by min or 1se.",
    ),
    click.option("--top", type=shared.POSITIVE, metavar="N", help="Weigh only the N best models."),
    click.option("--refit", type=shared.FILE, metavar="FILE", help="Fit its terms to these rows."),
)


class Choice(NamedTuple):
    """One model; or the criterion and the number of the models to weigh."""

    size: int | None = None
    rank: int | None = None
    row: int | None = None
    best: str | float | None = None
    top: int | None = None
    refit: Path | None = None

    @classmethod
    def taken_from(cls, options: dict[str, Any], view: str | None) -> "Choice":
        """`view` names the flag that was given beside these, if any."""
        taken = given(options, *cls._fields)
        rivals: list[str] = [name for name in ("size", "row", "best") if name in taken]
        if view and "best" not in taken:
            rivals.append(view)
        if len(rivals) > 1:
            raise click.UsageError(f"give either --{rivals[0]} or --{rivals[1]}")
        if view and "refit" in taken:
            raise click.UsageError(f"--refit is for one model, so it cannot be used with --{view}")
        if "rank" in taken and "size" not in taken:
            raise click.UsageError("--rank needs --size")
        if "top" in taken and view not in ("average", "importance"):
            raise click.UsageError("--top is for --average and --importance")
        return cls(**taken)

    @property
    def rule(self) -> Any:
        return self.best if self.best in get_args(Rule) else None

    @property
    def criterion(self) -> str | float | None:
        return None if self.rule else self.best

    def model_in(self, fit: Any, options: dict[str, Any]) -> Any:
        """`options` say how to read a file."""
        if self.refit is None:
            return self._chosen(fit)
        rows = read_file(self.refit, dict(options))
        return self._chosen(require_search(fit, "--refit")).refit(rows)

    def _chosen(self, fit: Any) -> Any:
        if self.size is not None:
            return require_search(fit, "--size").model(self.size, self.rank or 1)
        if self.row is not None:
            return fit.model_at(self.row)
        if self.criterion is not None:
            require_search(fit, f"--best {self.best}")
        elif not (is_search(fit) or fit._tuning or fit.criterion):
            raise InputError("this path has chosen no model; give --row, or cross-validate it")
        return fit.best(self.best)


def load(saved: Path, options: dict[str, Any], rule: Any = None) -> tuple[Any, Any]:
    """What was saved, with the rows of `--data`; and the search or path that it is or has."""
    file = options.pop("data", None)
    found = parsubset.load(saved, data=None if file is None else read_file(file, options))
    return found, fit_in(found, rule)


def fit_in(found: Any, rule: Any) -> Any:
    """The search or path behind a validation of either kind; anything else as it is."""
    return (
        found.tuned(rule or "min") if hasattr(found, "tuned") else getattr(found, "result", found)
    )


def is_search(fit: Any) -> bool:
    return isinstance(fit, parsubset.Result)


def require_search(fit: Any, need: str) -> Any:
    if not is_search(fit):
        raise InputError(f"{need} needs a saved search, and this is a penalised path")
    return fit
