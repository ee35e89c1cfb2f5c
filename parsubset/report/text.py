"""Names, numbers and columns as text."""

from collections.abc import Sequence

import numpy as np

from parsubset.arrays import Ints

FORMATS = {
    "rss": "#.6g",
    "r2": ".4f",
    "adj_r2": ".4f",
    "cp": ".2f",
    "aic": ".2f",
    "aicc": ".2f",
    "bic": ".2f",
}


def printable(name: str) -> str:
    """A name with its line breaks and terminal control characters spelled out."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def listed(names: Sequence[str]) -> str:
    """Names between commas."""
    return ", ".join(map(printable, names)) or "(none)"


def count(number: int, noun: str) -> str:
    """'1 row', or '1,000 rows'."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def ranges(values: Ints) -> str:
    """Sorted integers in short: '0-3, 7'."""
    runs = np.split(values, np.flatnonzero(np.diff(values) > 1) + 1) if len(values) else []
    return ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs) or "none"


def figure(name: str, value: float) -> str:
    """A value from this column of the table, or a dash where it is undefined."""
    if np.isnan(value):
        return "-"
    return format(value, "#.6g" if abs(value) > 1e7 else FORMATS[name]).rstrip(".")


def aligned(cells: dict[str, list[str]]) -> list[str]:
    """Lines of right-aligned columns, the first with their headings."""
    columns = [[name, *values] for name, values in cells.items()]
    widths = [max(map(len, column)) for column in columns]
    return ["  ".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]
