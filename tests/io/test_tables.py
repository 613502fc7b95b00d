import csv
from datetime import date, datetime
from io import BytesIO, StringIO

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.errors import InputError
from aocore.io import grids
from aocore.io.spreadsheets import csv_bytes, workbook_bytes
from aocore.io.tables import read_headerless, read_table


def column(*cells, separator=";"):
    lines = [f"id{separator}value", *(f"r{i}{separator}{c}" for i, c in enumerate(cells))]
    return read_table("\n".join(lines).encode(), ["value"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_titles_case_separators_and_encodings(encoding):
    text = "Clinic, 2024\r\n\r\n ID ;Length (mm);Größe\r\n007;23,5;é\r\n;;\r\n008;24;\r\n"
    table = read_table(text.encode(encoding), ["id", "length_mm"])
    assert table.text("id") == ["007", "008"]
    assert table.numbers("length_mm") == [23.5, 24]
    assert table.text("größe") == ["é", None]
    assert table.row_numbers == [4, 6]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234", "2,5"], ";", [1.234, 2.5]),
        (["1.234", "2,5"], ";", [1234, 2.5]),
        (["1.234", '"1,234"'], ",", [1.234, 1234]),
        (["0,125", "\u22122.5e1", "n/a"], ";", [0.125, -25, None]),
    ],
)
def test_numbers(cells, separator, expected):
    assert column(*cells, separator=separator).numbers("value") == expected


def test_another_encoding_is_refused_only_where_it_matters():
    table = read_table("Größe\nid;note\n007;é".encode("cp1252"), ["id"])
    assert table.text("id") == ["007"]
    with pytest.raises(InputError, match=r"Row 3, column note.*UTF-8"):
        table.text("note")


def test_a_lone_thousands_mark_is_refused_unless_the_range_settles_it():
    with pytest.raises(InputError, match=r"Row 2, column value.*23.456 or 23456"):
        column("23.456").numbers("value")
    assert column("23.456").numbers("value", between=(15, 40)) == [23.456]


def test_an_unquoted_decimal_comma_cannot_shift_the_columns():
    with pytest.raises(InputError, match="Row 2 has more cells"):
        column("23,5", separator=",")


@pytest.mark.parametrize(
    "spelling",
    ["2024-02-03", "2024/2/3 09:30", "20240203", "03.02.2024", "3 Feb 2024", "Feb 3, 24", "45325"],
)
def test_dates(spelling):
    assert column(spelling).dates("value") == [date(2024, 2, 3)]


def test_day_and_month_are_settled_by_the_column_or_refused():
    assert column("03/02/2024", "31/01/2024").dates("value")[0] == date(2024, 2, 3)
    assert column("03/02/2024", "01/31/2024").dates("value")[0] == date(2024, 3, 2)
    for others in ([], ["2024-01-31"], ["31/01/2024", "01/31/2024"]):
        with pytest.raises(InputError, match=r"Row 2, column value.*ambiguous"):
            column("03/02/2024", *others).dates("value")


@pytest.mark.parametrize("spelling", ["2024-02-30", "Feb 2024", "soon"])
def test_not_dates(spelling):
    with pytest.raises(InputError, match="not a date"):
        column(spelling).dates("value")


def test_a_workbook_with_a_cover_sheet_and_formatted_ids():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in (["Title"], [], ["ID", "Day", "Value"], [7, datetime(2024, 2, 3), 1.234]):
        sheet.append(row)
    sheet["A4"].number_format = "0000"
    workbook.save(stream := BytesIO())
    table = read_table(stream.getvalue(), ["id"])
    assert table.text("id") == ["0007"]
    assert table.dates("day") == [date(2024, 2, 3)]
    assert table.numbers("value") == [1.234]
    with pytest.raises(InputError, match="damaged"):
        read_table(stream.getvalue()[:-200])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n1,2", "no column named id"),
        (b"id,b\n", "no rows"),
        ("id\n1".encode("utf-16"), "not UTF-8"),
        (b"id,ID\n1,2", "more than one column"),
        (b'id,b\n1,"x\n2,y\n3,z', "quote"),
        (b"id\n" + b"1\n" * 11, "limit is 10 rows"),
    ],
)
def test_causes(data, cause, monkeypatch):
    monkeypatch.setattr(grids, "MAX_ROWS", 10)
    with pytest.raises(InputError, match=cause):
        read_table(data, ["id"])


@pytest.mark.parametrize("text", ["1.5,2\n3,4", "x;y\n1,5;2\n3;4", "1.5\t2\r\n\r\n3\t4\r\n"])
def test_headerless(text):
    table = read_headerless(text.encode(), ["x", "y"])
    assert (table.numbers("x"), table.numbers("y")) == ([1.5, 3], [2, 4])


RISKY = pd.DataFrame(
    {"=note": ["=1+1", "@x", "-2", None], "d": [-1.5, None, 2, 3], "ok": [True, None, False, True]}
)


@pytest.mark.parametrize("last", ["plain", "with, comma"])
def test_csv_holds_no_formula(last):
    rows = list(csv.reader(StringIO(csv_bytes(RISKY.fillna({"=note": last})).decode())))
    assert [row[0] for row in rows] == ["'=note", "'=1+1", "'@x", "-2", last]
    assert [row[1:] for row in rows[1:3]] == [["-1.5", "1"], ["", ""]]


def test_a_workbook_holds_no_formula():
    sheet = openpyxl.load_workbook(BytesIO(workbook_bytes({"t": RISKY})))["t"]
    assert [(c.value, c.data_type) for c in sheet[2]] == [("=1+1", "s"), (-1.5, "n"), (1, "n")]
    assert sheet["A1"].data_type == "s"


@given(
    st.lists(
        st.tuples(
            st.text('=+-@,;"aé疗Ж🙂0 \n', max_size=8).map(lambda text: text.lstrip() + "z"),
            st.floats(-1e6, 1e6).map(lambda value: round(value, 3)),
        ),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from([csv_bytes, lambda frame: workbook_bytes({"t": frame})]),
)
def test_what_is_written_reads_back(rows, write):
    table = read_table(write(pd.DataFrame(rows, columns=["note", "value"])), ["note", "value"])
    assert list(zip(table.text("note"), table.numbers("value"), strict=True)) == rows
