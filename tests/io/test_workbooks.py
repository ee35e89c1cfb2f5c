from datetime import timedelta

import odfdo
import openpyxl
import pandas as pd
import pytest
import xlwt

from parsubset.errors import InputError
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

ROWS = {"f": ["u", "u", "u", "v", "v"], "a": [1, 2, 3, 4, 6], "y": [0.1, 2.5, 1 / 3, 4, 1e-20]}


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_a_merged_label_belongs_to_each_of_its_rows(tmp_path, name):
    pd.DataFrame(ROWS).set_index(["f", "a"]).to_excel(str(tmp_path / name), startrow=2)
    assert read_table(tmp_path / name).to_dict("list") == ROWS
    assert read_table(tmp_path / name, skip=3, header=False).x0.tolist() == ROWS["f"]


def test_an_old_workbook_with_a_hidden_sheet_and_merged_title_and_labels(tmp_path):
    book = xlwt.Workbook()
    old, sheet = book.add_sheet("old"), book.add_sheet("Data")
    old.write(0, 0, "draft")
    old.visibility = 1
    sheet.write_merge(0, 0, 1, 3, "Trial 4")
    sheet.write(1, 1, "f")
    sheet.write_merge(2, 4, 1, 1, "u")
    sheet.write_merge(5, 6, 1, 1, "v")
    for column, name in (2, "a"), (3, "y"):
        for row, cell in enumerate([name, *ROWS[name]], 1):
            sheet.write(row, column, cell)
    book.save(tmp_path / "a.xls")
    assert read_table(tmp_path / "a.xls").to_dict("list") == ROWS


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"z": range(99)}).to_excel(book, sheet_name="old", index=False)
        pd.DataFrame(ROWS).to_excel(book, sheet_name="Data", index=False)
        book.book["old"].sheet_state, book.book.active = "hidden", 1
    assert read_table(path).to_dict("list") == ROWS
    assert read_table(path, sheet="old").z.tolist() == list(range(99))


def test_a_sheet_without_a_header_is_refused(tmp_path):
    pd.DataFrame(ROWS).to_excel(tmp_path / "a.xlsx", header=False, index=False)
    with pytest.raises(InputError, match="--no-header"):
        read_table(tmp_path / "a.xlsx")


def test_comments_are_passed_over_and_a_duration_is_seconds(tmp_path):
    book = openpyxl.Workbook()
    for row in ["#Id", "Stay"], ["#1", 1], ["id", "stay"], [1, timedelta(hours=25)], [2, 60]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == {"id": [1, 2], "stay": [90000, 60]}


def test_a_merge_is_placed_after_repeated_rows_and_cells(tmp_path):
    def cell(text, more=""):
        inside = f"<text:p>{text}</text:p>"
        return f'<table:table-cell office:value-type="string" {more}>{inside}</table:table-cell>'

    twice, blank = 'table:number-columns-repeated="2"', "<table:table-cell/>"
    rows = [
        (1, cell("a") + cell("b") + cell("f")),
        (2, cell(1, twice) + cell("u")),
        (1, cell(2, twice) + cell("v", 'table:number-rows-spanned="2"')),
        (1, cell(3, twice) + "<table:covered-table-cell/>"),
        (1, cell(4, twice) + blank),
        (1_048_570, '<table:table-cell table:number-columns-repeated="1024"/>'),
    ]
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
    table = f'<table:table table:name="it\'s">{"".join(row.format(*x) for x in rows)}</table:table>'
    book = odfdo.Document("spreadsheet")
    book.body.clear()
    book.body.append(odfdo.Element.from_tag(table))
    book.save(tmp_path / "a.ods")
    assert read_table(tmp_path / "a.ods").f.fillna("").tolist() == ["u", "u", "v", "v", ""]
