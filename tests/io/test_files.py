import gzip
import os
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from parsubset.design.preparing import prepare
from parsubset.errors import InputError
from parsubset.io.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "dose,site,y\n0.5,Nîmes,1200\n1.25,None,980\n2,Nîmes,1530\n3.5,a b,4\n"
EXPECTED = {
    "dose": [0.5, 1.25, 2, 3.5],
    "site": ["Nîmes", "None", "Nîmes", "a b"],
    "y": [1200, 980, 1530, 4],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
ALIGNED = """dose   site     y
 0.5  Nîmes  1200
1.25   None   980

   2  Nîmes  1530\x20
 3.5  "a b"     4
"""
FROM_R = """\
"dose" "site" "y"
"1" 0.5 "Nîmes" 1200
"2" 1.25 "None" 980
"5" 2 "Nîmes" 1530
"7" 3.5 "a b" 4
"""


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
    "comments as wide as the table": (
        "#Dose,Site,Yield\n#NUMBER,TEXT,NUMBER\n#1,1,1\n" + CLEAN,
        {},
    ),
    "one such comment": ("% dose, site, yield\n\n" + CLEAN, {}),
    "comments below a title": ("Trial 4\n#Dose,Site,Yield\n#1,1,1\n" + CLEAN, {}),
    "more comments than rows": ("# a; b; c; d; e\n" * 9_000 + CLEAN, {}),
    "a comment with an open quote": ('// sizes,"5 and up\n' + CLEAN, {}),
    "comments above aligned columns": ("# my notes\n#\n# a, b\n" + ALIGNED, {}),
    "comments above write.table": ("# my notes\n" + FROM_R, {}),
    "separator line": ("sep=;\n" + EUROPEAN, {}),
    "empty rows": (CLEAN.replace("980\n", "980\n\n  \n,,\n") + ",,\n\n", {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "spaces before quotes": (CLEAN.replace(",", ", ").replace("None", '"None"'), {}),
    "closing delimiters": (CLEAN.replace("\n", ",\n"), {}),
    "closing delimiters in the rows": (CLEAN.replace("\n", ",\n").replace("y,", "y"), {}),
    "index column": (numbered(CLEAN, ","), {}),
    "index column saved twice": (numbered(CLEAN, "Unnamed: 0,"), {}),
    "row names from R": (numbered(CLEAN.replace(",", "\t"), "", "\t"), {}),
    "unquoted row names from R": (numbered(CLEAN, ""), {}),
    "write.table": (FROM_R, {}),
    "write.table with decimal commas": (FROM_R.replace(".", ","), {}),
    **{
        f"write.table with {mark!r}": (FROM_R.replace(" ", mark).replace(f"a{mark}b", "a b"), {})
        for mark in ",;\t|"
    },
    "aligned": (ALIGNED, {}),
    "aligned below a title": ("Trial 4\n\n" + ALIGNED, {}),
    "aligned by tabs too": (ALIGNED.replace("  1", "\t 1"), {}),
    "aligned, and the space stated": (ALIGNED, {"delimiter": " "}),
    "title with as many words as columns": ("Trial 4 spring\n" + CLEAN.replace(",", ", "), {}),
    "accents apart": (CLEAN.replace("î", "i\u0302", 1), {}),
    "cp1252": (CLEAN, {"encoding": "cp1252"}),
    "utf-16": (CLEAN, {"encoding": "utf-16"}),
}
REFUSED = {
    "": "empty",
    "a,b\n": "no rows",
    "1.5,2\n3,4\n": "no header",
    "#YY,MM,T\n#yr,mo,degC\n2020,1,3.5\n2020,2,1\n": "line 2 .* may be a comment.*--skip",
    "# made by a, b, c\nland,2019,2020\nu,1,2\nv,3,1\n": "may be a comment",
    "#id,f\nu,p\nv,q\n": "may be a comment",
    "# my notes\n1.5 7 2\n3.5 4 1\n": "no header",
    "a,b,a\n1,2,3\n": "repeated: 'a'",
    "a,,c,d\n1,2,3,4\n": "column 2 has values but no name",
    "a,b\n1,2\n3,4\n5,6,7\n8,9\n": r"row 3 \('5,6,7'\) has 3 cells",
    "a,b\n1,2\n3,4\n5": r"row 3 \('5'\) has 1 cell",
    "a,b\n1,5,2\n3,5,4\n": "decimal commas",
    "a;b\n1.234;2\n3;4\n": "'1.234' may have a decimal mark or",
    "a;b\n1,5;2\n3,5;1.200\n": "column 'b' has '1.200'.*--thousands",
    "u,1.5,2\nv,3,4\nu,5,6\n": "no header.*--no-header",
    "Ann,1,2,4\nBo,3,4,1\nCy,5,1,6\n": "no header",
    "u;1,5;NA\nv;3,5;4\nw;5;6\n": "no header",
    "u,n.d.,2\nv,3,4\nw,n.d.,6\nx,1,2\nz,2,2\n": "no header",
    "u ? 2\nv 3 4\nw 5 6\n": "no header",
    "u,p\nv,q\nu,q\nv,p\n": "no header",
    "u,,,\nv,1,2,3\nw,4,5,7\nv,1,1,1\n": "header",
    "a b c\n1 2 3\n4   6\n7 8 9\n": r"row 2 .* has 2 cells.*a gap needs a mark",
    "a;b\n1;2;3\n1;5;6\n": "has 2 cells, but most rows have 3",
    'a,b,c\n1,"u,3\n2,"v",4\n5,w,6\n': "quote",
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
        ("a.xlsx", b"a,b\n1,2\n", "format"),
        ("a.parquet", b"a,b\n1,2\n", "[Pp]arquet"),
        ("a.pkl", b"", "save it as"),
        ("a.dta", b"a,b\n1,2\n", "a.dta"),
    ],
    ids=range(6),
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
    with pytest.warns(UserWarning, match="'NA' among the labels of column 'region'.*--missing"):
        assert read_table(path).region.isna().sum() == 2


def test_a_stray_cell_among_decimal_commas_is_the_one_named(saved):
    with pytest.raises(InputError, match=r"'dose' has text in row 3 \('two'\)"):
        prepare(read_table(saved(EUROPEAN.replace("\n2;", "\ntwo;"))), "y")


@pytest.mark.parametrize("text", [CLEAN, EUROPEAN, ALIGNED, CLEAN.replace("\n", ",\n")])
def test_without_a_header_every_row_is_kept(saved, text):
    expected = dict(zip(["x0", "x1", "x2"], EXPECTED.values(), strict=True))
    assert read_table(saved(text), header=False, skip=1).to_dict("list") == expected
    assert read_table(saved(text.split("\n", 1)[1]), header=False).to_dict("list") == expected


def test_without_a_header_a_first_row_of_gaps_is_no_title(saved):
    assert read_table(saved("u,,\nv,1,2\n"), header=False).x0.tolist() == ["u", "v"]
    with pytest.raises(InputError, match=r"row 1.*--skip"):
        read_table(saved("Title\n1,2\n3,4\n"), header=False)


@pytest.mark.parametrize("names", ["land,2019,2020,2023", "id,1,2,3", "s,400,450,620", "0,1,2,3"])
def test_a_series_of_numbers_may_be_names(saved, names):
    path = saved(
        f"{names}\n4,1,3,2\n5,2,1,2\n7,3,2,1\n".replace("\n4", "\nu").replace("\n5", "\nv")
    )
    with pytest.warns(UserWarning, match="read as the header.*--no-header"):
        assert read_table(path).columns.tolist() == names.split(",")
    assert len(read_table(path, header=True)) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("site\nSite 1\nSite 2\n", {"site": ["Site 1", "Site 2"]}),
        ("body mass\n1\n2\n", {"body mass": [1, 2]}),
        ("site name\ty\nSite 1\t2\nSite 2\t3\n", {"site name": ["Site 1", "Site 2"], "y": [2, 3]}),
        ("a b\n+1 2\n3 4e1\n", {"a": [1, 3], "b": [2, 40]}),
        ("a b\nr1 1 2\nr2 3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a  b  c\n1.0   2\tu\n3.0   4\tv\n", {"a": [1, 3], "b": [2, 4], "c": ["u", "v"]}),
        ('"a" "b"\n"1" 1 "5\\" disk"\n"2" 2 "u"\n', {"a": [1, 2], "b": ['5" disk', "u"]}),
        ('a,b\n"u, ""v""",1\n"p\nq\nr",2\n', {"a": ['u, "v"', "p\nq\nr"], "b": [1, 2]}),
    ],
)
def test_spaces_and_quotes_part_only_what_they_should(saved, text, expected):
    assert read_table(saved(text)).to_dict("list") == expected


def test_a_single_space_may_stand_beside_an_empty_cell(saved):
    for options in {}, {"delimiter": " "}:
        frame = read_table(saved("a b c\n1  3\n4 5 6\n7 8 9\n"), **options)
        assert frame.fillna(0).to_dict("list") == {"a": [1, 4, 7], "b": [0, 5, 8], "c": [3, 6, 9]}


def test_blocks_of_a_file_join_as_one(saved, monkeypatch):
    monkeypatch.setattr("parsubset.io.delimited.BLOCK_CHARACTERS", 1)
    frame = read_table(saved('a,b,c\n1,01,u\n2,02,"p\nq\nr"\n\n3,02,u\n4,x,u\n'))
    assert frame.to_dict("list") == {
        "a": [1, 2, 3, 4],
        "b": ["01", "02", "02", "x"],
        "c": ["u", "p\nq\nr", "u", "u"],
    }


@pytest.mark.parametrize("mark", ["?", ".", "-", "n.d."])
def test_a_mark_among_numbers_is_named_with_its_option(saved, mark):
    path = saved(f"a,y\n1,2\n{mark},3\nNA,1\n4,5\n2,2\n")
    with pytest.raises(InputError, match=r"'a' has text in row 2.*--missing"):
        prepare(read_table(path, missing=[]), "y")
    assert prepare(read_table(path, missing=mark), "y").x.ravel().tolist() == [1, 4, 2]


def test_a_mark_among_labels_is_named_with_its_option(saved):
    with pytest.warns(UserWarning, match=r"'f' has '\?'.*--missing"):
        prepare(read_table(saved("f,y\nu,2\n?,3\nu,1\nv,5\n")), "y")
    signs = read_table(saved("f,y\n+,2\n-,3\n+,1\n-,5\n"))
    assert prepare(signs, "y").encoding.names == ("f[T.-]",)


def test_a_level_called_na_leaves_na_a_gap_among_numbers(saved):
    frame = read_table(saved("f,a\nNA,1\nEU,NA\n"), missing=[""])
    assert frame.fillna(0).to_dict("list") == {"f": ["NA", "EU"], "a": [1, 0]}


def test_a_number_for_a_gap_is_matched_by_value(saved, tmp_path):
    read_table(path := saved("a,b\n-999.0,1\n2.5,-999\n")).to_parquet(tmp_path / "a.pq")
    for file in path, tmp_path / "a.pq":
        frame = read_table(file, missing=[-999])
        assert frame.fillna(0).to_dict("list") == {"a": [0, 2.5], "b": [1, 0]}


@pytest.mark.parametrize("name", ["data/train.csv", "train.xlsx", "train.parquet"])
def test_an_archive_of_one_table_is_that_table(tmp_path, name):
    writer = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[name.split(".")[1]]
    getattr(pd.DataFrame(EXPECTED), writer)(table := tmp_path / name.replace("/", "-"), index=False)
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(table, name)
        for other in "data/", "__MACOSX/._train.csv", ".DS_Store", "README.txt", "codebook.pdf":
            archive.writestr(other, "")
    assert read_table(path).to_dict("list") == EXPECTED
    assert list(read_table(path, in_blocks=True).columns) == list(EXPECTED)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("test.csv", CLEAN)
    with pytest.raises(InputError, match=r"train.*'test\.csv'; unpack it"):
        read_table(path)


def test_a_pipe_is_read():
    out, into = os.pipe()
    os.write(into, CLEAN.encode())
    os.close(into)
    assert read_table(f"/dev/fd/{out}").to_dict("list") == EXPECTED
    os.close(out)


def test_text_needs_no_other_reader_and_nothing_from_a_higher_folder(saved):
    code = "import sys, parsubset; parsubset.read_table(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, saved(CLEAN)], capture_output=True, text=True
    )
    loaded = set(done.stdout.split())
    assert "parsubset.io.cells" in loaded
    assert not loaded & {"parsubset.data", "pyarrow.parquet", "pyreadstat", "python_calamine"}


def test_skip_confirms_a_header_of_numbers_but_not_in_silence(saved):
    with pytest.warns(UserWarning, match="row 2 .* is read as the header.*--no-header"):
        frame = read_table(saved("Title\n7,5\n1,2\n"), skip=1)
    assert frame.to_dict("list") == {"7": [1], "5": [2]}


def test_row_names_are_the_index(saved):
    assert read_table(saved(FROM_R)).index.tolist() == [1, 2, 5, 7]
    assert read_table(saved(",a\nNi\u0302mes,1\nNA,2\n")).index.tolist() == ["Nîmes", "NA"]


@pytest.mark.parametrize("text", ["id", ["id"]])
def test_a_column_may_be_kept_as_text(saved, text):
    frame = read_table(saved("id,a\n007,1\n010,2\n"), text=text)
    assert frame.to_dict("list") == {"id": ["007", "010"], "a": [1, 2]}


@pytest.mark.parametrize("name", ["#", "#id", "# of rooms", "% fat"])
@pytest.mark.parametrize("end", ["", ","])
def test_a_header_may_start_as_a_comment_does(saved, name, end):
    frame = read_table(saved(f"# notes\n{name},a\n7,1.5{end}\n3,2{end}\n"))
    assert frame.to_dict("list") == {name: [7, 3], "a": [1.5, 2]}


def test_a_row_is_never_taken_for_a_comment(saved):
    rows = "#fff,1\nred,2\n#000,4\n"
    assert read_table(saved("# notes\ncolour,a\n" + rows)).a.tolist() == [1, 2, 4]
    with pytest.raises(InputError, match="may be a comment"):
        read_table(saved(rows), header=False)
    assert read_table(saved(rows), header=False, skip=0).x1.tolist() == [1, 2, 4]
    assert read_table(saved("# notes\n#N/A,1\n3,2\n"), header=False).x1.tolist() == [1, 2]
