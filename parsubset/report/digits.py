"""Numbers as a journal prints them: with the digits that their uncertainty supports."""

import math

MOST_DECIMALS, LARGEST = 7, 1e9  # beyond these a number has an exponent
LEAST_PVALUE = 0.001


def decimals(size: float, digits: int) -> int:
    """Those that show so many digits of a number of this size."""
    if not size or not math.isfinite(size):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(size))), 0)


def fixed(value: float, places: int) -> str:
    if not math.isfinite(value):
        return "-" if math.isnan(value) else "−∞" if value < 0 else "∞"
    if abs(value) >= LARGEST or (places > MOST_DECIMALS and abs(value) < 1):
        text = f"{value:z.{min(max(places - decimals(value, 1) + 1, 3), 12)}g}"
    else:
        text = f"{value:z,.{min(places, MOST_DECIMALS)}f}"
    return "−" + text[1:] if text.startswith("-") else text


def rounded(value: float, digits: int = 3) -> str:
    """Without zeros after the point."""
    text = fixed(value, decimals(value, digits))
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def interval(middle: float, low: float, high: float) -> str:
    """Of a ratio. Its ends show two digits of their distance, and each has two of its own."""
    if not middle:
        return "0"
    places = decimals(high - low if high > low else middle - 1, 2)
    middle_text, *ends = (
        fixed(x, max(places, decimals(x, 3 if x >= 1 else 2))) for x in (middle, low, high)
    )
    return middle_text if math.isnan(low) else f"{middle_text} ({' to '.join(ends)})"


def pvalue(value: float) -> str:
    if value < LEAST_PVALUE:
        return f"<{LEAST_PVALUE}"
    hides_its_side = round(value, 3) == 0.05
    return fixed(value, 4 if hides_its_side else 3 if value < 0.1 else 2)
