"""Read the files of Stata, SPSS and SAS, whose codes may have labels."""

from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

from parsubset.io.frames import with_gaps, with_integers
from parsubset.io.messages import warn
from parsubset.io.notation import Notation, if_a_gap


def read_labelled(path: Path, reader: str, notation: Notation) -> pd.DataFrame:
    """Declared missing values are gaps. A column whose values all have labels is a factor."""
    # These files name their encoding, though old ones not always rightly.
    encoding = None if notation.encoding == "utf-8" else notation.encoding
    options = {"encoding": encoding} if encoding else {}  # not every reader takes one
    frame, about = getattr(pyreadstat, reader)(str(path), **options)
    labels = about.value_labels
    if reader == "read_sas7bdat":  # SAS keeps the labels in a file of their own
        catalogues = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
        if catalogue := next(filter(Path.is_file, catalogues), None):
            labels = pyreadstat.read_sas7bcat(str(catalogue), encoding)[1].value_labels
    frame = with_gaps(frame, notation)
    for name, key in about.variable_to_label.items():
        if key in labels:
            frame[name] = _decoded(frame[name], labels[key], notation)
    return with_integers(frame)


def _decoded(codes: pd.Series, labels: dict[Any, str], notation: Notation) -> pd.Series:
    marks = notation.missing or ()
    codes = codes.mask(codes.isin(["", *(code for code in labels if labels[code] in marks)]))
    used = sorted(codes.dropna().unique().tolist())
    known = [code for code in used if code in labels]
    if known and known == used:
        counts = Counter(labels[code] for code in used)
        names = [
            labels[c] if counts[labels[c]] == 1 else f"{labels[c]} ({_plain(c)})" for c in used
        ]
        return codes.astype(pd.CategoricalDtype(used, ordered=True)).cat.rename_categories(names)
    # Such labels may be the ends of a scale, or a code such as 99 for "refused".
    if known and notation.missing is None:
        code = _plain(known[-1])
        warn(
            f"column {codes.name!r} keeps its codes, since only some have labels, such as {code} "
            f"({labels[known[-1]]!r}); {if_a_gap(code)}"
        )
    return codes


def _plain(code: Any) -> str:
    return str(code).removesuffix(".0")
