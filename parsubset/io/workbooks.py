"""Take the cells of one sheet from an Excel or OpenDocument workbook."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import python_calamine as calamine

from parsubset.errors import InputError
from parsubset.io.cells import TEXT, Cells
from parsubset.io.layout import find_layout
from parsubset.io.messages import listed
from parsubset.io.notation import Notation

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
COVER_RATIO = 2  # a first sheet that is this much smaller than another is likely to be notes

Merge = tuple[int, int, int]  # the column, and the first and last rows


def open_sheet(path: Path, notation: Notation) -> Cells:
    """The sheet that is asked for, or else the first that is not hidden."""
    content = _ods_content(path)
    # Newer releases of calamine want to be told, and older ones do not take the keyword.
    wanted = {"load_merged_cells": not content} if hasattr(calamine, "MergedCellsNotLoaded") else {}
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        names = _candidates(book, notation.sheet)
        sheet, *later = (book.get_sheet_by_name(name, **wanted) for name in names)
    if any(COVER_RATIO * sheet.height * sheet.width < one.height * one.width for one in later):
        raise InputError(
            f"its first sheet is not its main one; name one of {listed(names)} as sheet (--sheet)"
        )
    point = notation.decimal or ("," if notation.thousands == "." else ".")
    rows = [[_spell(cell, point) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    merges = _ods_merges(content, sheet.name) if content else _excel_merges(sheet)
    for column, first, last in merges:  # a label that spans rows belongs to each of them
        for row in rows[first + 1 : last + 1]:
            if column >= len(row) or row[column]:
                break
            row[column] = rows[first][column] if any(row) else ""
    del rows[: notation.skip or 0]
    layout = find_layout(rows, notation)
    cells = pa.array([cell for row in rows[layout.start :] for cell in row], TEXT)
    return Cells(layout, lambda: [cells], notation)


def _candidates(book: Any, name: str | None) -> list[str]:
    sheets = [one for one in book.sheets_metadata if one.typ == calamine.SheetTypeEnum.WorkSheet]
    shown = [one.name for one in sheets if one.visible == calamine.SheetVisibleEnum.Visible]
    if name is None and shown:
        return shown
    if name not in book.sheet_names:
        fault = "no sheet is visible" if name is None else f"sheet {name!r} not found"
        raise InputError(f"{fault}; name one of {listed(book.sheet_names)} as sheet (--sheet)")
    return [str(name)]


def _spell(cell: Any, point: str) -> str:
    """A number is spelled as those that were typed as text, so that one rule reads both."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", point)
    return str(cell).strip()


def _excel_merges(sheet: Any) -> list[Merge]:
    return [(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()]


def _ods_content(path: Path) -> bytes:
    """The sheets of an OpenDocument file, whatever its name. Empty for any other."""
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(path) as archive:
        return archive.read("content.xml")
    return b""


def _ods_merges(content: bytes, name: str) -> Iterator[Merge]:
    """Calamine does not report these."""
    if b"number-rows-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{ODS_TABLE}table")
    table, top = next(one for one in tables if one.get(f"{ODS_TABLE}name") == name), 0
    for row in table.iter(f"{ODS_TABLE}table-row"):
        left = 0
        for cell in row:
            if (span := int(cell.get(f"{ODS_TABLE}number-rows-spanned", 1))) > 1:
                yield left, top, top + span - 1
            left += int(cell.get(f"{ODS_TABLE}number-columns-repeated", 1))
        top += int(row.get(f"{ODS_TABLE}number-rows-repeated", 1))
