"""Tell a file's format by its ending, and refuse by name those that are not read."""

import re
from pathlib import Path, PurePath

from parsubset.errors import InputError

PARQUET = (".parquet", ".pq", ".parq")
FEATHER = (".feather", ".ftr", ".arrow", ".ipc")
R_DATA = (".rds", ".rdata", ".rda")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PYREADSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
NOT_TEXT = (*PARQUET, *FEATHER, *R_DATA, *WORKBOOKS, *PYREADSTAT, ".zip")
COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")  # Arrow unpacks these as it reads text
# A response, then index:value pairs, of which one at least could not be a time of day.
LIBSVM = rb"\A(#.*\n|[-+.\d]*\s*\n)*+[-+.,\deE]+( qid:\d+)?([ \t]+\d\d?:[0-5]\d(?!\S))*+[ \t]+"
# Each format's endings, and how its content starts where another ending is common.
UNREAD = {
    "ARFF": (".arff", rb"(?im)^[ \t]*@relation\s"),
    "libsvm": (".libsvm .svm .svmlight", LIBSVM + rb"\d+:[-+.\deE]+(?!\S)"),
    "Matrix Market": (".mtx", rb"\A%%MatrixMarket"),
    "JSON": (".json .jsonl .ndjson", rb'\A\s*(\[\s*[\[{]|\{\s*")'),
    "XML or HTML": (".xml .html .htm", rb"(?i)\A\s*<(\?xml|!doctype|html|table)"),
    "MATLAB": (".mat", rb"\AMATLAB \d\.\d MAT"),
    "HDF5": (".h5 .hdf5 .hdf .h5ad", rb"\A\x89HDF"),
    "NetCDF": (".nc", rb"\ACDF[\x01\x02]"),
    "NumPy": (".npy .npz", rb"\A\x93NUMPY"),
    "Pickle": (".pkl .pickle .joblib", rb"\A\x80[\x02-\x05]"),
    "Database": (".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf", rb"\ASQLite format"),
    "Avro": (".avro", None),
    "ORC": (".orc", None),
    "fst or qs": (".fst .qs", None),
    "JMP or Minitab": (".jmp .mtw .mpx", None),
    "Numbers": (".numbers", None),
    "PDF or Word": (".pdf .docx", None),
}


def is_parquet_part(entry: Path) -> bool:
    """Whether a folder's entry is such a file, or a partition of them such as year=2020."""
    if entry.is_dir() and "=" in entry.name:
        return any(map(is_parquet_part, entry.iterdir()))
    return entry.suffix.lower() in PARQUET


def check_text(name: str, start: bytes) -> None:
    """Refuse a file whose name or first bytes show that it is not delimited text."""
    path = PurePath(name.lower())
    ending = (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix
    if ending in (*NOT_TEXT, ".tar", ".tgz", ".xz", ".7z", ".rar"):
        raise InputError(f"it is packed as {''.join(path.suffixes[-2:])}; unpack it")
    for kind, (endings, signature) in UNREAD.items():
        if ending in endings.split() or (signature and re.search(signature, start)):
            raise InputError(
                f"{kind} files are not read; save it as CSV, xlsx or Parquet, or if it is "
                "delimited text after all, give delimiter (--delimiter)"
            )
