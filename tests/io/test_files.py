import gzip

import numpy as np
import pandas as pd
import pytest

from parsubset.data.design import prepare
from parsubset.errors import InputError
from parsubset.io.files import read_table

CLEAN = "dose,site,y\n0.5,Nîmes,1200\n1.25,None,980\n2,Nîmes,1530\n3.5,a b,4\n"
EXPECTED = {
    "dose": [0.5, 1.25, 2, 3.5],
    "site": ["Nîmes", "None", "Nîmes", "a b"],
    "y": [1200, 980, 1530, 4],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def numbered(text, corner, delimiter=","):
    header, *rows = text.splitlines()
    return "\n".join([corner + header, *(f"{j}{delimiter}{row}" for j, row in enumerate(rows))])


SAVED = {
    "clean": (CLEAN, {}),
    "byte-order mark and Windows line ends": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old Mac line ends": (("Title\n" + CLEAN).replace("\n", "\r"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "decimal commas": (EUROPEAN, {}),
    "quoted decimal commas": (
        CLEAN.replace("0.5", '"0,5"').replace("1.25", '"1,25"').replace("3.5", '"3,5"'),
        {},
    ),
    "points between thousands": (EUROPEAN.replace("1200", "1.200"), {"thousands": "."}),
    "spaces between thousands": (EUROPEAN.replace("1200", "1\u00a0200"), {"thousands": " "}),
    "title": ("Trial 4, spring\n\n" + CLEAN, {}),
    "padded title": ("Trial 4,,\nExported,2024,\n,,\n" + CLEAN, {}),
    "title as wide as the table": ("Trial 4, spring, final\n" + CLEAN, {"skip": 1}),
    "separator line": ("sep=;\n" + EUROPEAN, {}),
    "empty rows": (CLEAN.replace("980\n", "980\n\n  \n,,\n") + ",,\n\n", {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "spaces before quotes": (CLEAN.replace(",", ", ").replace("None", '"None"'), {}),
    "closing delimiters": (CLEAN.replace("\n", ",\n"), {}),
    "closing delimiters in the rows": (CLEAN.replace("\n", ",\n").replace("y,", "y"), {}),
    "index column": (numbered(CLEAN, ","), {}),
    "index column saved twice": (numbered(CLEAN, "Unnamed: 0,"), {}),
    "row names from R": (numbered(CLEAN.replace(",", "\t"), "", "\t"), {}),
    "accents apart": (CLEAN.replace("î", "i\u0302", 1), {}),
    "cp1252": (CLEAN, {"encoding": "cp1252"}),
    "utf-16": (CLEAN, {"encoding": "utf-16"}),
}
REFUSED = {
    "": "empty",
    "a,b\n": "no rows",
    "1.5,2\n3,4\n": "no header",
    "a,b,a\n1,2,3\n": "repeated: 'a'",
    "a,,c,d\n1,2,3,4\n": "column 2 has values but no name",
    "a,b\n1,2\n3,4\n5,6,7\n8,9\n": r"row 3 \('5,6,7'\) has 3 cells",
    "a,b\n1,2\n3,4\n5": r"row 3 \('5'\) has 1 cell",
    "a,b\n1,5,2\n3,5,4\n": "decimal commas",
    "a;b\n1.234;2\n3;4\n": "'1.234' may have a decimal mark or",
    "a;b\n1,5;2\n3,5;1.200\n": "column 'b' has '1.200'.*--thousands",
    'a,b\n1,u\n2,"v\n3,w\n4,u\n': "quote",
    ",a,b\np,1,2\nq,3,5\nr,4,1\nTotal,8,8\n": "totals",
    "a,b,c\n1,2,1\n3,5,1\n4,1,2\n8,8,4\n": "totals",
}


@pytest.fixture
def saved(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return tmp_path / "data.csv"

    return write


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, name):
    text, options = SAVED[name]
    path = saved(text, options.get("encoding", "utf-8"))
    assert read_table(path, **options).to_dict("list") == EXPECTED


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_a_doubtful_file_is_refused_by_name_and_cause(saved, text, message):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_table(saved(text))


def test_other_formats(tmp_path):
    frame = pd.DataFrame(EXPECTED)
    frame.rename(columns={"dose": " dose "}).to_parquet(tmp_path / "a.parquet")
    frame.to_excel(tmp_path / "a.XLSX", startrow=2, startcol=1, engine="openpyxl")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    for path in tmp_path.iterdir():
        assert read_table(path).to_dict("list") == EXPECTED
    with pytest.raises(InputError, match="'second' not found"):
        read_table(tmp_path / "a.XLSX", sheet="second")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN.encode("cp1252"), "--encoding"),
        ("a.csv", b"a,b\n" + b"1,u\n" * 50_000 + b"2,\xe9\n", "--encoding"),
        ("a.xlsx", b"a,b\n1,2\n", "not a zip file"),
        ("a.parquet", b"a,b\n1,2\n", "[Pp]arquet"),
        ("a.xls", b"", "save it as"),
    ],
    ids=range(5),
)
def test_a_file_of_another_kind_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


def test_a_workbook_with_a_cover_sheet_and_numbers_typed_as_text(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["draft"]}).to_excel(book, sheet_name="About", index=False)
        rows = pd.DataFrame({"a": [1.234, "1.234", "2,5"], "b": [1, 2, 4]})
        rows.to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(InputError, match=r"'About', 'Data'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet="Data", thousands=".").a.tolist() == [1.234, 1234, 2.5]


def test_every_digit_is_read(saved):
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    assert read_table(saved("\n".join(["a", *map(str, values)]))).a.tolist() == values.tolist()


def test_gaps_and_truth_values(saved):
    path = saved("a,b,region\nTRUE,1,NA\nfalse,?,EU\n,2,NA\nTrue,3,EU\n")
    design = prepare(read_table(path, missing=["?"]), "b")
    assert (design.x.tolist(), design.dropped) == ([[1, 1], [1, 0]], 2)
    assert read_table(path).region.isna().sum() == 2


def test_a_stray_cell_among_decimal_commas_is_the_one_named(saved):
    with pytest.raises(InputError, match=r"'dose' has text in row 3 \('two'\)"):
        prepare(read_table(saved(EUROPEAN.replace("\n2;", "\ntwo;"))), "y")
