"""Read a data frame that R saved. `rdata` parses the file, and evaluates nothing in it."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rdata import conversion, parser

from parsubset.errors import InputError
from parsubset.io.frames import tidy
from parsubset.io.labelled import Labels, with_labels
from parsubset.io.messages import check_distinct, listed
from parsubset.io.notation import Notation


class Labelled(NamedTuple):
    """A column that R's haven took from Stata, SPSS or SAS."""

    codes: pd.Series
    labels: Labels


def read_r(path: Path, notation: Notation) -> pd.DataFrame:
    """The file's one data frame, or the one that `sheet` names."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor")  # a tibble is a data frame too
        found = dict(_data_frames(parser.parse_file(path, extension=path.suffix.lower())))
        if not found:
            raise InputError("it holds no data frame; in R, save as.data.frame(x)")
        name = notation.sheet or next(iter(found))
        if name not in found or (len(found) > 1 and not notation.sheet):
            raise InputError(f"name one of its data frames, {listed(found)}, as sheet (--sheet)")
        frame, labels = conversion.convert(found[name], CLASSES, default_encoding=notation.encoding)
    return with_labels(tidy(frame, notation), labels, notation)


def _data_frames(file: parser.RData) -> Iterator[tuple[str, parser.RData]]:
    """`rdata` cannot convert a whole workspace that holds a function, so the rest is left out."""
    rest: Any = file.object
    objects = {"": rest}
    while rest.info.type is parser.RObjectType.LIST:  # an .rds file is one object, with no name
        name = str(conversion.convert(replace(file, object=rest.tag)))
        objects[name], rest = rest.value
    for name, one in objects.items():
        if one.info.type is parser.RObjectType.VEC and one.info.object:
            attributes = conversion.convert(replace(file, object=one.attributes))
            if "data.frame" in attributes["class"]:
                yield name, replace(file, object=one)


def _frame(columns: Any, attributes: Any) -> tuple[pd.DataFrame, dict[str, Labels]]:
    check_distinct(attributes["names"].tolist())  # or `rdata` would keep only the last
    flat, labels = {}, {}
    for name, column in columns.items():
        if isinstance(column, Labelled):
            column, labels[name.strip()] = column.codes.to_numpy(), column.labels
        if getattr(column, "ndim", 1) == 1:
            flat[name] = column.to_numpy() if hasattr(column, "coords") else column
        else:  # a matrix, as scale and Surv make, is spread as write.csv spreads it
            part = column.to_pandas() if hasattr(column, "coords") else pd.DataFrame(column)
            for key, values in part.items():
                key = key + 1 if isinstance(key, int) else key
                flat[f"{name}.{key}" if part.shape[1] > 1 else name] = values.to_numpy()
    frame = conversion.dataframe_constructor(flat, attributes)
    if isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(drop=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("Int32"), float))
    return frame.mask(frame.isna()), labels  # R's NA is a NaN that makes NumPy warn


def _labelled(values: Any, attributes: Any) -> Labelled:
    codes = pd.Series(values)
    codes = codes.mask(codes.isin(attributes.get("na_values", ())))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    labels = attributes.get("labels")  # `rdata` keeps the names of numbers only
    pairs = labels.to_pandas().items() if hasattr(labels, "coords") else ()
    return Labelled(codes, {code: str(label) for label, code in pairs})


def _integer64(values: Any, attributes: Any) -> Any:
    """bit64 keeps a whole number in the bits of a double. The least one is its gap."""
    whole = np.asarray(values).view(np.int64)
    return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)


CLASSES: dict[Any, Any] = {
    "data.frame": _frame,
    "factor": conversion.DEFAULT_CLASS_MAP["factor"],
    "ordered": conversion.DEFAULT_CLASS_MAP["ordered"],
    "haven_labelled": _labelled,
    "integer64": _integer64,
    "Date": lambda days, _: pd.to_datetime(pd.Series(days), unit="D").to_numpy(),
    "POSIXct": lambda seconds, _: pd.to_datetime(pd.Series(seconds), unit="s").to_numpy(),
}
