"""Take the cells of one sheet from an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from parsubset.errors import InputError
from parsubset.io.cells import TEXT, Cells
from parsubset.io.layout import find_layout
from parsubset.io.messages import listed
from parsubset.io.notation import Notation

ROWS_SPANNED = "table:number-rows-spanned"
COVER_RATIO = 2  # a first sheet that is this much smaller than another is likely to be notes

Merge = tuple[int, int, int]  # the column, and the first and last rows


def open_sheet(path: Path, notation: Notation) -> Cells:
    """The sheet that is asked for, or else the first that is not hidden."""
    is_ods = path.suffix.lower() == ".ods"
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        names = _candidates(book, notation.sheet)
        sheet, *later = (
            book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names
        )
    if any(COVER_RATIO * sheet.height * sheet.width < one.height * one.width for one in later):
        raise InputError(
            f"its first sheet is not its main one; name one of {listed(names)} as sheet (--sheet)"
        )
    point = notation.decimal or ("," if notation.thousands == "." else ".")
    rows = [[_spell(cell, point) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    merges = _ods_merges(path, sheet) if is_ods else _excel_merges(sheet)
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
    cell = cell.total_seconds() if isinstance(cell, timedelta) else cell
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", point)
    return str(cell).strip()


def _excel_merges(sheet: Any) -> list[Merge]:
    return [(left, top, bottom) for (top, left), (bottom, _) in sheet.merged_cell_ranges or ()]


def _ods_merges(path: Path, sheet: Any) -> Iterator[Merge]:
    """Calamine does not report these."""
    import odfdo

    table: Any = odfdo.Document(path).body.get_table(name=sheet.name)
    if sheet.end and table.get_element(f"descendant::*[@{ROWS_SPANNED} > 1]"):
        for row in table.traverse(end=sheet.end[0]):  # a million empty rows may follow
            for cell in row.traverse(end=sheet.end[1]):
                if span := cell.get_attribute_integer(ROWS_SPANNED):
                    yield cell.x, row.y, row.y + span - 1
