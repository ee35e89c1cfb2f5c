"""Arrow's tables as frames. Its categories come in order of appearance, which means nothing."""

from typing import Any

import pandas as pd


def to_pandas(data: Any) -> Any:
    """Also of polars. Categories are sorted, unless they are ordered, or came from pandas or R."""
    cells = data.to_pandas()
    metadata = getattr(getattr(data, "schema", None), "metadata", None) or {}
    if b"pandas" in metadata or b"r" in metadata:
        return cells
    if isinstance(cells, pd.Series):
        return _sorted(cells) if _is_unordered(cells.dtype) else cells
    for place, dtype in enumerate(cells.dtypes.tolist()):
        if _is_unordered(dtype):
            cells.isetitem(place, _sorted(cells.iloc[:, place]))
    return cells


def _is_unordered(dtype: Any) -> bool:
    return isinstance(dtype, pd.CategoricalDtype) and not dtype.ordered


def _sorted(cells: pd.Series) -> pd.Series:
    used = cells.cat.remove_unused_categories()
    return used.cat.reorder_categories(used.cat.categories.sort_values())
