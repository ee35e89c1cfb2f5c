"""Notice a code for a gap, such as -999, that has been left among the numbers of a column."""

import shlex
from collections.abc import Sequence

import numpy as np

from parsubset.arrays import Bools, Floats
from parsubset.data.blocks import Complete, Roles
from parsubset.data.table import Table
from parsubset.io.messages import listed, warn

MOST_EXAMINED = 100  # of the columns that end at a code; in wide counts, many do by chance
FALSE_ALARMS = 0.01  # the rate that is allowed for a table whose columns all have very long tails
LEAST_PLAIN_CODE = 77  # smaller numbers are ordinary, unless they are the only negative ones
SIGN_REACH = 5  # to be the only negative value counts as lying so many ranges outside
OF_INSTRUMENTS = (999.25, 2**15 - 1, 2**15, 2**16 - 1)  # of well logs, and the ends of 16 bits

Codes = dict[str, list[float]]  # by column


def _usual_codes() -> Floats:
    """999, 998, 997, 888, 777, 999.9 and their like, in double and single precision."""
    nines = 10.0 ** np.arange(1, 11) - 1
    sizes = np.r_[np.add.outer(nines, [0, -1, -2, 0.9, 0.99]).ravel(), nines / 9 * 8, nines / 9 * 7]
    sizes = np.r_[sizes, OF_INSTRUMENTS]
    codes = np.r_[-sizes, sizes[sizes >= LEAST_PLAIN_CODE]].round(2)
    return np.unique(np.r_[codes, codes[abs(codes) < 1e5].astype(np.float32)])


CODES = _usual_codes()


def warn_of_gap_codes(found: Codes) -> None:
    if not found:
        return
    (name, codes), *others = found.items()
    shown = [int(code) if code.is_integer() else round(code, 2) for code in codes]
    flags = " ".join(f"--missing {shlex.quote(f'{name}={code}')}" for code in shown)
    likewise = f" (and likewise {listed(name for name, _ in others)})" if others else ""
    warn(
        f"column {name!r} has {listed(shown)} far outside its other values{likewise}, which is "
        f"fitted as a number; if that marks a gap, read the file with missing={ {name: shown} } "
        f"({flags}), or use frame.replace({ {name: shown} }, float('nan'))"
    )


def gap_codes(rows: Complete, roles: Roles) -> Codes:
    """Those among the predictors and the response."""
    return _in_columns(rows.y, roles.responses) | _in_columns(rows.x, roles.predictors)


def _in_columns(table: Table, wanted: Sequence[str]) -> Codes:
    """A column is examined only if its least or greatest value is a code."""
    names, ends = table.extremes
    is_code = _is_code(ends)
    if not table.size or not is_code.any():
        return {}
    sizes, used = np.where(is_code, abs(ends), 0).max(axis=0), set(wanted)
    suspects = [j for j in np.flatnonzero(sizes).tolist() if names[j] in used]
    suspects = sorted(suspects, key=lambda j: -sizes[j])[:MOST_EXAMINED]
    found = {names[j]: _far_codes(table.numbers([names[j]])[:, 0], len(used)) for j in suspects}
    return {name: codes for name, codes in found.items() if codes}


def _is_code(values: Floats) -> Bools:
    return CODES.take(CODES.searchsorted(values), mode="clip") == values


def _far_codes(column: Floats, columns: int) -> list[float]:
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    ordinary = np.flatnonzero(~_is_code(values))
    if len(ordinary) < 2:
        return []
    low, high = values[ordinary[[0, -1]]]
    distinct, step = ordinary[-1] - ordinary[0] + 1, min(1, np.diff(values).min())
    found = []
    for j in [*range(ordinary[0]), *range(ordinary[-1] + 1, len(values))]:
        code = float(values[j])
        gap = max(low - code, code - high) / (high - low)
        # A few values, such as the doses 5, 20 and 99, leave wide gaps by design.
        reach = gap if gap > max(0.5, 8 / distinct) else 0
        if code < 0 <= low and (code <= -LEAST_PLAIN_CODE or distinct > 20):
            reach = max(reach, SIGN_REACH)
        # The chance that a tail like 1/x reaches so far, and lands on this very number each time.
        if reach and (step / reach / abs(code)) ** counts[j] * columns < FALSE_ALARMS:
            found.append(code)
    return found
