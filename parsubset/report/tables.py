"""How paths, cross-validations and comparisons are printed."""

import html
import shutil
import textwrap
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd

from parsubset.report.text import aligned, count, printable


class Report(ABC):
    """A table between a heading and notes, for a terminal or a notebook."""

    @abstractmethod
    def heading(self) -> str: ...

    @abstractmethod
    def shown(self) -> pd.DataFrame: ...

    @abstractmethod
    def notes(self) -> list[str]: ...

    def __repr__(self) -> str:
        width = shutil.get_terminal_size((100, 24)).columns
        first, *rest = (textwrap.fill(text, width) for text in [self.heading(), *self.notes()])
        return "\n\n".join([first, as_text(self.shown()), "\n".join(rest)]).rstrip()

    def _repr_html_(self) -> str:
        first, *rest = (f"<p>{html.escape(text)}</p>" for text in [self.heading(), *self.notes()])
        table = self.shown().map(_cell).to_html(index=False, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore">{first}{table}{"".join(rest)}</div>'


def heading(subject: str, candidates: int, n: int, dropped: int) -> str:
    """What was done, to how much data."""
    text = f"{subject}: {count(candidates, 'candidate')}, {count(n, 'row')}"
    return text + f" ({dropped:,} more dropped for missing values)" * bool(dropped)


def as_text(table: pd.DataFrame) -> str:
    """The table's cells, aligned, with users' text made safe for a terminal."""
    cells = {_cell(name): [*map(_cell, values)] for name, values in table.items()}
    return "\n".join(line.rstrip() for line in aligned(cells))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "-" if value != value else f"{value:.6g}"
    return printable(str(value))
