"""Read the files of Stata, SPSS and SAS, whose codes may have labels."""

from collections import Counter
from collections.abc import Mapping
from datetime import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from parsubset.io.frames import tidy, with_integers
from parsubset.io.messages import warn
from parsubset.io.notation import Notation, if_a_gap

STATA_TICKS = 1_000  # in a second

Labels = Mapping[Any, str]  # by code


def read_labelled(path: Path, reader: str, notation: Notation) -> pd.DataFrame:
    """Declared missing values are gaps, and durations are seconds."""
    # These files name their encoding, though old ones not always rightly.
    encoding = None if notation.encoding == "utf-8" else notation.encoding
    options = {"encoding": encoding} if encoding else {}  # not every reader takes one
    read = partial(getattr(pyreadstat, reader), str(path), **options)
    frame, about = read()
    # pyreadstat takes a duration for a time of day, so that 25 hours would be one.
    objects = (name for name, dtype in frame.dtypes.items() if dtype == np.object_)
    if clocks := [name for name in objects if any(isinstance(x, time) for x in frame[name])]:
        ticks = read(usecols=clocks, disable_datetime_conversion=True)[0]
        frame[clocks] = ticks / (STATA_TICKS if reader == "read_dta" else 1)
    sets = about.value_labels
    if reader == "read_sas7bdat":  # SAS keeps the labels in a file of their own
        catalogues = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
        if catalogue := next(filter(Path.is_file, catalogues), None):
            sets = pyreadstat.read_sas7bcat(str(catalogue), encoding)[1].value_labels
    # pyreadstat widens singles, which must meet a gap's code in their own precision.
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    singles = [name for name in singles if frame[name].dtype == float and name not in clocks]
    frame = tidy(frame.astype(dict.fromkeys(singles, np.float32)), notation)
    frame = frame.astype(dict.fromkeys(singles, float))
    labels = {name: sets[key] for name, key in about.variable_to_label.items() if key in sets}
    return with_labels(frame, labels, notation)


def with_labels(
    frame: pd.DataFrame, labels: Mapping[str, Labels], notation: Notation
) -> pd.DataFrame:
    """A column whose values all have labels is a factor."""
    for name in labels:
        frame[name] = _decoded(frame[name], labels[name], notation.marks(name))
    return with_integers(frame)


def _decoded(codes: pd.Series, labels: Labels, marks: tuple[str, ...] | None) -> pd.Series:
    codes = codes.mask(codes.isin(["", *(c for c in labels if labels[c] in (marks or ()))]))
    used = sorted(codes.dropna().unique().tolist())
    known = [code for code in used if code in labels]
    if known and known == used:
        counts = Counter(labels[code] for code in used)
        names = [
            labels[c] if counts[labels[c]] == 1 else f"{labels[c]} ({_plain(c)})" for c in used
        ]
        return codes.astype(pd.CategoricalDtype(used, ordered=True)).cat.rename_categories(names)
    # Such labels may be the ends of a scale, or a code such as 99 for "refused".
    if known and marks is None:
        code = _plain(known[-1])
        warn(
            f"column {codes.name!r} keeps its codes, since only some have labels, such as {code} "
            f"({labels[known[-1]]!r}); {if_a_gap(str(codes.name), code)}"
        )
    return codes


def _plain(code: Any) -> str:
    return str(code).removesuffix(".0")
