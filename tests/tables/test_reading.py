import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import tables
from analysis.errors import InputError
from analysis.tables import formats

CLEAN = "school,code,test_score,passed\nSão Paulo,01001,1234.5,1\nZürich,01002,-0.25,0\n"
EXPECTED = {
    "test_score": [1234.5, -0.25],
    "passed": [1.0, 0.0],
    "school": ["São Paulo", "Zürich"],
    "code": ["01001", "01002"],
}
ROWS = [
    ["school", "code", "test_score", "passed"],
    ["São Paulo", "01001", 1234.5, "yes"],
    ["Zürich", "01002", -0.25, "no"],
]


def read(path, **options):
    return tables.read(path, ["test_score", "passed"], labels=["school", "code"], **options)


def workbook(**sheets):
    with pd.ExcelWriter(data := io.BytesIO(), engine="openpyxl") as book:
        for name, rows in sheets.items():
            pd.DataFrame(map(pd.Series, rows)).to_excel(
                book, sheet_name=name, header=False, index=False
            )
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace("1234.5", "1 234,5").replace("-0.25", "−25%"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("school,code,test_score", " SCHOOL ,Códe,Test Score"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(",1\n", ",TRUE\n").replace(",0\n", ",No\n"),
        "Results, by school; 2020\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    ],
)
def test_each_way_of_saving_gives_the_same_values(save, content):
    assert read(save(content)).to_dict("list") == EXPECTED


def test_parquet_and_workbooks_give_the_same_values(save):
    assert read(save(pd.DataFrame(EXPECTED).to_parquet(), "a.parquet")).to_dict("list") == EXPECTED
    frame = read(save(workbook(About=[["Notes"]], Data=[["A title"], *ROWS]), "a.xlsx"))
    assert frame.to_dict("list") == EXPECTED
    assert list(frame.index) == [3, 4]


def test_two_sheets_with_the_columns_need_a_choice(save):
    path = save(workbook(One=ROWS, Two=ROWS[:2]), "a.xlsx")
    with pytest.raises(InputError, match=r"'One', 'Two'.*`sheet`"):
        read(path)
    assert len(read(path, sheet="Two")) == 1


def test_rows_keep_their_numbers_and_none_is_lost_unannounced(save):
    frame = tables.read(save("Title\nx,g\n1,7\n\nn/a,7\n3,NA\n4,8\n"), ["x"], labels=["g"])
    kept, left_out = tables.drop_incomplete(frame)
    assert list(kept.index) == [3, 7]
    assert left_out == {"x": [5], "g": [6]}


def test_doubtful_names_are_kept_with_a_note(save):
    frame = tables.read(save("x,g\n1,NA\n2,ZA\n3,za\n"), ["x"], labels=["g"], optional=["w"])
    assert frame.to_dict("list") == {"x": [1, 2, 3], "g": ["NA", "ZA", "za"]}
    assert "'NA' in row 2" in frame.attrs["notes"][0]
    assert "'ZA' and 'za'" in frame.attrs["notes"][1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,g\n1,a\n<0.5,a\n<0.5,b\n", r"'x' has '<0.5' in row 3"),
        ("x,g\n5 kg,a\n7 kg,b\n", r"'5 kg' in row 2"),
        ("x;g\n1,234;a\n987;b\n", r"'1,234' in row 2.*`decimal`"),
        ("x;g\n1.234;a\n987;b\n", r"'1.234' in row 2.*`decimal`"),
        ("x;g\n1,5;a\n2.5;b\n", r"'1,5' in row 2.*one mark"),
        ("x,g\n1,5,a\n", r"Row 2.* 2 cells, but 3"),
        ('x,g\n1,"a\n2,b\n3,c\n', r"quotation marks in line 2"),
        ('x,g\n1,"\n2,"\n3,c\n', r"quotation marks in line 2"),
        ("X,g,X \n1,a,2\n", r"Columns 1 .* and 3"),
        ("xx,g\n1,a\n", r"Did you mean 'xx'"),
        ("x,g\n", r"no rows"),
        ("", r"empty"),
        ("x,g\n1,a\n".encode("utf-16-le"), r"`encoding`.*utf-16-le"),
    ],
)
def test_what_cannot_be_known_is_refused_by_name(save, content, message):
    with pytest.raises(InputError, match=message):
        tables.read(save(content), ["x"], labels=["g"])


def test_options_settle_what_is_ambiguous(save):
    path = save("x;g\n1,234;Łódź\n".encode("cp1250"))
    for decimal, value in (("comma", 1.234), ("point", 1234)):
        frame = tables.read(path, ["x"], labels=["g"], decimal=decimal, encoding="cp1250")
        assert frame.to_dict("list") == {"x": [value], "g": ["Łódź"]}
    with pytest.raises(InputError, match=r"Line 2 .*`encoding`"):
        tables.read(path, ["x"], encoding="utf-8")


def test_missing_broken_and_oversized_files(save, tmp_path, monkeypatch):
    for path in (tmp_path / "absent.csv", save("text", "a.xlsx"), save("text", "a.parquet")):
        with pytest.raises(InputError, match=path.name):
            read(path)
    monkeypatch.setattr(formats, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(InputError, match="limit"):
        read(save(CLEAN))


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(
        st.tuples(st.floats(-1e12, 1e12), st.text("abé€Ж,;|\"'<>=", min_size=1, max_size=8)),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from(",;\t"),
)
def test_what_is_written_is_read_back(tmp_path_factory, rows, separator):
    rows = [(0.5, "first"), *rows]
    with (path := tmp_path_factory.getbasetemp() / "round.csv").open("w", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows([("x", "g"), *rows])
    frame = tables.read(path, ["x"], labels=["g"])
    assert list(zip(frame.x, frame.g, strict=True)) == rows


def test_formulas_are_written_as_text(tmp_path):
    index = pd.Index(["=1+1", "01001"], name="@g")
    tables.write_csv(pd.DataFrame({"+x": [-1.5, np.nan]}, index), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines == ["'@g,'+x", "'=1+1,-1.5", "01001,"]
