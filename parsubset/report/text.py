"""Names and numbers as text."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

USUAL_FORMAT = ".6g"
LARGEST_FIXED = 1e7  # a larger number is printed with an exponent, whatever its column
FORMATS = {
    column: spec
    for spec, columns in {
        "#.6g": ["rss", "deviance", "objective"],
        ".4f": ["r2", "adj_r2"],
        ".3f": ["weight", "frequency"],
        ".2f": [
            "cp",
            "aic",
            "aicc",
            "bic",
            "ebic",
            "ebicc",
            "criterion",
            "loglik",
            "delta",
            "t",
            "z",
            "statistic",
        ],
        ".3g": ["pvalue", "p-value"],
        "#.4g": [
            *["apparent", "optimism", "corrected", "score"],
            *["low", "high", "2.5%", "97.5%", "mean", "standard deviation"],
            *["odds ratio", "rate ratio", "hazard ratio", "ratio_low", "ratio_high"],
        ],
    }.items()
    for column in columns
}


class Text(str):
    """Text that a prompt or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def printable(name: str) -> str:
    """A name with its line breaks and terminal control characters spelled out."""
    if name.isprintable():
        return name
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in name)


def joined(names: Sequence[str], most: int | None = None) -> str:
    """Names between commas."""
    text = ", ".join(map(printable, names[:most])) or "(none)"
    if most and len(names) > most:
        text += f" and {len(names) - most:,} more"
    return text


def count(number: int, noun: str) -> str:
    """'1 row', or '1,000 rows'."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def ranges(values: Iterable[int]) -> str:
    """Distinct integers in short: '0-3, 7'."""
    numbers = set(map(int, values))
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    runs = (f"{a}-{b}" if b > a else f"{a}" for a, b in zip(starts, ends, strict=True))
    return ", ".join(runs) or "none"


def cell(column: str, value: Any) -> str:
    """A value from this column of a table, or a dash where it is undefined."""
    if isinstance(value, tuple):
        return joined(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return printable(str(value))
    if math.isnan(value):
        return "-"
    spec = USUAL_FORMAT if abs(value) > LARGEST_FIXED else FORMATS.get(column, USUAL_FORMAT)
    return format(value, "z" + spec).rstrip(".")


def percent(fraction: float, prefix: str = "") -> str:
    """A share, unless there is no bound to measure it from."""
    if not math.isfinite(fraction):
        return "no bound"
    spec = ".3g" if fraction < 0.99 else ".0f"
    return f"{prefix}{100 * fraction:{spec}}%"
