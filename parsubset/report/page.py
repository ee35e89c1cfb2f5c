"""A table between a heading and notes, for a terminal or a notebook."""

import html
import shutil
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from parsubset.report.spelling import legible
from parsubset.report.text import cell, joined, printable

LEAST_NAMES_WIDTH = 24  # the room for a row's names, however narrow the terminal
MOST_NAME_LINES = 3  # a longer list is shown by its changes from the row above
GUTTER = "  "

Columns = Mapping[str, Sequence[Any]]


class Page(NamedTuple):
    """A column of tuples of names is wrapped. A first column without a heading has labels."""

    heading: str
    table: Columns
    notes: Sequence[str] = ()

    def text(self) -> str:
        width = shutil.get_terminal_size((100, 24)).columns
        table = self.table
        above = [self.heading]
        below = list(self.notes)
        lines, abridged = _lines(table, width)
        if abridged:
            table, shared = without_shared_names(table)
            above += ["", *shared] if shared else []
            lines, abridged = _lines(table, width)
        if abridged:
            below.insert(0, "+ and - are changes from the row above.")
        parts = _filled(above, width), "\n".join(lines), _filled(below, width)
        return legible("\n\n".join(filter(None, parts)), sys.stdout)

    def html(self) -> str:
        body = paragraphs([self.heading]) + table_html(self.table) + paragraphs(self.notes)
        # These classes keep MathJax from reading the text between two dollar signs as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def remarks(self) -> str:
        """All but the table."""
        return "\n".join([self.heading, *self.notes])


class Printed(ABC):
    """Whatever prints as a page."""

    @abstractmethod
    def _page(self) -> Page:
        """The heading, the table and the notes that are printed."""

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def columns_of(frame: Any, labels: bool = False) -> Columns:
    """A frame's columns, after its index if that has `labels`."""
    columns = {"": list(map(str, frame.index))} if labels else {}
    return columns | {str(name): values.tolist() for name, values in frame.items()}


def without_shared_names(table: Columns) -> tuple[Columns, list[str]]:
    """The table without the names that all its rows have, and a note of those if there are any."""
    column = _names_column(table)
    if column is None or len(rows := table[column]) < 2:
        return table, []
    shared = set(rows[0]).intersection(*rows)
    if not shared:
        return table, []
    others = [tuple(name for name in row if name not in shared) for row in rows]
    names = joined([name for name in rows[0] if name in shared])
    return {**table, column: others}, [f"Beside the terms in its row, each model has {names}."]


def paragraphs(texts: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(text)}</p>" for text in texts if text)


def table_html(table: Columns, kinds: Sequence[str] = ()) -> str:
    """With every name escaped. `kinds` are the rows' classes in a style sheet."""
    on_the_left = "", _names_column(table)
    styles = [' style="text-align:left"' if name in on_the_left else "" for name in table]

    def row(tag: str, texts: Sequence[str], kind: str = "") -> str:
        pairs = zip(styles, map(html.escape, texts), strict=True)
        cells = "".join(f"<{tag}{style}>{text}</{tag}>" for style, text in pairs)
        return f'<tr class="{kind}">{cells}</tr>' if kind else f"<tr>{cells}</tr>"

    head, *rows = zip(*map(_texts, table, table.values()), strict=True)
    body = "".join(row("td", texts, kind) for texts, kind in zip_longest(rows, kinds))
    return f"<table><thead>{row('th', head)}</thead><tbody>{body}</tbody></table>"


def _filled(texts: Sequence[str], width: int) -> str:
    return "\n".join(textwrap.fill(text, width, break_on_hyphens=False) for text in texts)


def _texts(name: str, values: Sequence[Any]) -> list[str]:
    return [printable(name), *(cell(name, value) for value in values)]


def _names_column(table: Columns) -> str | None:
    found = (name for name, values in table.items() if len(values) and isinstance(values[0], tuple))
    return next(found, None)


def _lines(table: Columns, width: int) -> tuple[list[str], bool]:
    """The table's lines, with any names last; and whether a row of those is abridged."""
    wrapped = _names_column(table)
    columns = [_aligned(name, values) for name, values in table.items() if name != wrapped]
    lines = [GUTTER.join(texts) for texts in zip(*columns, strict=True)]
    if wrapped is None:
        return [line.rstrip() for line in lines], False
    indent = len(lines[0] + GUTTER)
    cells, abridged = _name_cells(table[wrapped], max(width - indent, LEAST_NAMES_WIDTH))
    new_line = "\n" + " " * indent
    pairs = zip(lines, [[wrapped], *cells], strict=True)
    return [line + GUTTER + new_line.join(parts) for line, parts in pairs], abridged


def _aligned(name: str, values: Sequence[Any]) -> list[str]:
    texts = [legible(text, sys.stdout) for text in _texts(name, values)]
    longest = max(map(len, texts))
    return [text.rjust(longest) if name else text.ljust(longest) for text in texts]


def _name_cells(rows: Sequence[tuple[str, ...]], room: int) -> tuple[list[list[str]], bool]:
    cells = []
    abridged = False
    for above, names in zip([(), *rows], rows, strict=False):
        lines = _packed(names, ",", room)
        changes = _only_in(names, above, "+") + _only_in(above, names, "-")
        if len(lines) > MOST_NAME_LINES and 0 < len(changes) < len(names):
            lines = _packed(changes, "", room)
            abridged = True
        cells.append(lines)
    return cells, abridged


def _only_in(names: Sequence[str], others: Sequence[str], sign: str) -> list[str]:
    shared = set(others)
    return [sign + name for name in names if name not in shared]


def _packed(names: Sequence[str], comma: str, room: int) -> list[str]:
    """Lines that break only between names."""
    lines: list[str] = []
    for name in map(printable, names):
        if lines and len(lines[-1]) + len(name + comma) < room:
            lines[-1] += f" {name}{comma}"
        else:
            lines.append(name + comma)
    return [*lines[:-1], lines[-1].removesuffix(comma)] if lines else ["(none)"]
