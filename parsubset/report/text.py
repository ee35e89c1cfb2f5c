"""Names and numbers as text."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

FORMATS = {"r2": ".4f", "adj_r2": ".4f", "weight": ".3f", "frequency": ".3f", "pvalue": ".3g"}
FORMATS |= dict.fromkeys(["rss", "deviance", "objective"], "#.6g")
FORMATS |= dict.fromkeys(
    ["cp", "aic", "aicc", "bic", "ebic", "criterion", "loglik", "delta"], ".2f"
)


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
    return text + f" and {len(names) - most:,} more" if most and len(names) > most else text


def count(number: int, noun: str) -> str:
    """'1 row', or '1,000 rows'."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def ranges(values: Iterable[int]) -> str:
    """Distinct integers in short: '0-3, 7'."""
    numbers = set(map(int, values))
    starts = sorted(number for number in numbers if number - 1 not in numbers)
    ends = sorted(number for number in numbers if number + 1 not in numbers)
    return (
        ", ".join(f"{a}-{b}" if b > a else f"{a}" for a, b in zip(starts, ends, strict=True))
        or "none"
    )


def cell(column: str, value: Any) -> str:
    """A value from this column of a table, or a dash where it is undefined."""
    if isinstance(value, tuple):
        return joined(value)
    if not isinstance(value, float):
        return (
            {"True": "yes", "False": "no"}.get(str(value), "")
            if "proven" in column and not isinstance(value, str)
            else printable(str(value))
        )
    if math.isnan(value):
        return "-"
    return format(value, ".6g" if abs(value) > 1e7 else FORMATS.get(column, ".6g")).rstrip(".")


def percent(fraction: float, prefix: str = "") -> str:
    """A share; or nothing, where there is no bound to measure it from."""
    if not math.isfinite(fraction):
        return "no bound"
    return f"{prefix}{100 * fraction:{'.3g' if fraction < 1 else '.0f'}}%"
