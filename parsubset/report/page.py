"""A table between a heading and notes, for a terminal or a notebook."""

import html
import shutil
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from parsubset.report.text import cell, printable

LEAST_NAMES_WIDTH = 24  # the room for a row's names, however narrow the terminal
MOST_NAME_LINES = 3  # a longer list is shown by its changes from the row above

Columns = Mapping[str, Sequence[Any]]


class Page(NamedTuple):
    """A last column of tuples of names is wrapped. A first column without a heading has labels."""

    heading: str
    table: Columns
    notes: Sequence[str] = ()

    def text(self) -> str:
        width = shutil.get_terminal_size((100, 24)).columns
        lines, abridged = _lines(self.table, width)
        notes = ["+ and - are changes from the row above."] * abridged + list(self.notes)
        first, *rest = (
            textwrap.fill(text, width, break_on_hyphens=False) for text in [self.heading, *notes]
        )
        return "\n\n".join(filter(None, [first, "\n".join(lines), "\n".join(rest)]))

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
    def page(self) -> Page:
        """The heading, the table and the notes that are printed."""

    def __repr__(self) -> str:
        return self.page().text()

    def _repr_html_(self) -> str:
        return self.page().html()


def columns_of(frame: Any, labels: bool = False) -> Columns:
    """A frame's columns, after its index if that has `labels`."""
    columns = {str(name): values.tolist() for name, values in frame.items()}
    return {"": list(map(str, frame.index))} | columns if labels else columns


def paragraphs(texts: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(text)}</p>" for text in texts)


def table_html(table: Columns) -> str:
    """With every name escaped."""
    lefts = [
        ' style="text-align:left"' * (not name or _has_names(values))
        for name, values in table.items()
    ]

    def row(tag: str, texts: Sequence[str]) -> str:
        cells = (
            f"<{tag}{left}>{html.escape(text)}</{tag}>"
            for left, text in zip(lefts, texts, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head, *rows = zip(*map(_texts, table, table.values()), strict=True)
    return f"<table><thead>{row('th', head)}</thead><tbody>{''.join(row('td', r) for r in rows)}</tbody></table>"


def _texts(name: str, values: Sequence[Any]) -> list[str]:
    return [printable(name), *(cell(name, value) for value in values)]


def _has_names(values: Sequence[Any]) -> bool:
    return len(values) > 0 and isinstance(values[0], tuple)


def _lines(table: Columns, width: int) -> tuple[list[str], bool]:
    """The table's lines, and whether any row of names is abridged."""
    columns = []
    for name, values in table.items():
        if _has_names(values):
            continue
        texts = _texts(name, values)
        longest = max(map(len, texts))
        columns.append([text.rjust(longest) if name else text.ljust(longest) for text in texts])
    lines, abridged = list(map("  ".join, zip(*columns, strict=True))), False
    for name, values in table.items():
        if _has_names(values):
            indent = len(lines[0]) + 2
            cells, abridged = _name_cells(values, max(width - indent, LEAST_NAMES_WIDTH))
            wrapped = (("\n" + " " * indent).join(parts) for parts in [[name], *cells])
            lines = list(map("  ".join, zip(lines, wrapped, strict=True)))
    return [line.rstrip() for line in lines], abridged


def _name_cells(rows: Sequence[tuple[str, ...]], room: int) -> tuple[list[list[str]], bool]:
    cells, abridged = [], False
    for above, names in zip([(), *rows], rows, strict=False):
        lines, before, now = _packed(names, ",", room), set(above), set(names)
        changes = [f"+{name}" for name in names if name not in before]
        changes += [f"-{name}" for name in above if name not in now]
        if len(lines) > MOST_NAME_LINES and 0 < len(changes) < len(names):
            lines, abridged = _packed(changes, "", room), True
        cells.append(lines)
    return cells, abridged


def _packed(names: Sequence[str], comma: str, room: int) -> list[str]:
    """Lines that break only between names."""
    lines: list[str] = []
    for name in map(printable, names):
        if lines and len(lines[-1]) + len(name + comma) < room:
            lines[-1] += f" {name}{comma}"
        else:
            lines.append(name + comma)
    return [*lines[:-1], lines[-1].removesuffix(comma)] if lines else ["(none)"]
