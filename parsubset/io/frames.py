"""Build the frame that every reader returns."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parsubset.errors import InputError
from parsubset.io.notation import Notation

# Past this many columns, work on each would cost more than parsing, so numbers stay one block.
WIDE = 5_000
MAX_INSERTED = 100  # each insertion rebuilds the frame's names, and pandas warns past this
LARGEST_WHOLE = 2**53  # up to here a float holds every whole number


def assemble(
    names: Sequence[str], numbers: NDArray[Any], others: Mapping[int, Any]
) -> pd.DataFrame:
    """A frame round a matrix, which is not copied, with the other columns at their positions."""
    rest = [name for j, name in enumerate(names) if j not in others] if others else list(names)
    frame = pd.DataFrame(numbers, columns=rest, copy=False)
    if len(others) >= MAX_INSERTED:
        more = pd.DataFrame({names[j]: column for j, column in others.items()})
        return pd.concat([frame, more], axis=1)[list(names)]
    for j in sorted(others):
        frame.insert(j, names[j], others[j])
    return frame


def with_integers(frame: pd.DataFrame) -> pd.DataFrame:
    """Make integers of columns of whole numbers, so that a level is called 2008 and not 2008.0."""
    if frame.shape[1] > WIDE:
        return frame
    floats = frame.select_dtypes("float")
    columns = zip(floats.columns, floats.to_numpy().T, strict=True)
    whole = {name: np.int64 for name, column in columns if is_whole(column)}
    return frame.astype(whole).copy() if whole else frame  # the copy joins the columns' blocks


def is_whole(column: NDArray[Any]) -> bool:
    """Whether floats can become integers."""
    if not len(column) or not column[0].is_integer():  # spares most columns a pass
        return False
    return bool(((column == np.rint(column)) & (abs(column) < LARGEST_WHOLE)).all())


def tidy(frame: pd.DataFrame, notation: Notation) -> pd.DataFrame:
    """The frame of a file whose columns have types, with gaps where the user says."""
    if not len(frame):
        raise InputError("it has a header but no rows")
    frame.columns = [str(name).strip() for name in frame.columns.tolist()]
    if not notation.missing:
        return frame
    gaps = np.zeros(frame.shape, bool)
    sizes = np.array([dtype.itemsize if dtype.kind == "f" else 0 for dtype in frame.dtypes])
    for marks, columns in notation.marked(frame.columns.tolist()):
        codes = notation.codes(marks)
        for size in set(sizes[columns]):
            values: Any = [*marks, *codes, *(Decimal(repr(code)) for code in codes)]
            if size:  # a float holds a code only to its own precision
                with np.errstate(over="ignore"):
                    values = np.array(codes).astype(f"f{size}").astype(float)
            alike = columns & (sizes == size)
            gaps[:, alike] |= frame.loc[:, alike].isin(values).to_numpy(bool)
    return frame.mask(gaps)
