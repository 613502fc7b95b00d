import csv
from codecs import BOM_UTF8
from datetime import date, datetime
from io import BytesIO, StringIO
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.errors import InputError
from aocore.io import grids
from aocore.io.cells import typed_number
from aocore.io.spreadsheets import csv_bytes, workbook_bytes
from aocore.io.tables import Explanations, read_headerless, read_table

SHEETS = Path(__file__).parent / "sheets"


def column(*cells, separator=";", **explained):
    lines = [f"id{separator}value", *(f"r{i}{separator}{c}" for i, c in enumerate(cells))]
    return read_table("\n".join(lines).encode(), ["value"], explained=Explanations(**explained))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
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
        (b"id\n\x81\x8d\x8f", "not a table"),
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


def workbook(**tabs):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        tab = book.create_sheet(name)
        for row in rows:
            tab.append(row)
    return book


def saved(book):
    book.save(stream := BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize("name", ["two-tabs.xls", "two-tabs.ods"])
def test_older_and_open_workbooks(name):
    table = read_table(SHEETS / name, ["patient_id"])
    assert table.text("patient_id") == ["007", "008"]
    assert table.numbers("AL") == [23.4, 24.4]
    assert table.dates("visit_date") == [date(2024, 2, 1)] * 2


def test_every_visible_tab_is_read_once_and_each_is_accounted_for():
    first = [["id", "value"], ["a", 1]]
    second = [["Title"], ["Extra", "Value", "ID"], ["x", 2, "b"], ["y", "#DIV/0!", "c"]]
    book = workbook(old=[["id", "value"], ["a", 9]], one=first, two=second, copy=first, about=[[1]])
    book["old"].sheet_state = "hidden"
    table = read_table(saved(book), ["id", "value"])
    assert (table.text("id"), table.text("extra")) == (["a", "b", "c"], [None, "x", "y"])
    assert table.notes == [
        'Tab "old": not read, since it is hidden.',
        'Tab "one": read, 1 row.',
        'Tab "two": read, 2 rows.',
        'Tab "copy": not read, since it is a copy of tab "one".',
        'Tab "about": not read, since it has no column named id.',
    ]
    with pytest.raises(InputError, match='Row 4 of tab "two", column value: "#DIV/0!" is not'):
        table.numbers("value")
    chosen = read_table(saved(book), ["id"], explained=Explanations(tabs=("old",)))
    assert chosen.numbers("value") == [9]
    with pytest.raises(InputError, match='no tab named "three"'):
        read_table(saved(book), ["id"], explained=Explanations(tabs=("three",)))


def test_units_and_totals_are_not_rows_but_are_named():
    table = read_table(b"id,eye,AL\n,,(mm)\n007,OD,23\nTotal,OS,24\nMean,,23.5\n---", ["id"])
    assert table.numbers("AL") == [23, 24]
    assert [note[:5] for note in table.notes] == ["Row 2", "Row 5", "Row 6"]
    assert [len(read_table(b"id,x\na,1\nb,2\nTotal," + x, ["id"])) for x in (b"3", b"4")] == [2, 3]


def test_a_cell_merged_over_rows_holds_for_each():
    book = workbook(t=[["id", "eye"], ["a", "OD"], [None, "OS"]])
    book["t"].merge_cells("A2:A3")
    assert read_table(saved(book), ["id"]).text("id") == ["a", "a"]


def test_no_column_is_lost_to_a_repeated_or_missing_heading():
    table = read_table(b"id;note;note;;al;length\n1;a;b;c;2;3;d", ["id"], {"length": ["al"]})
    assert table.columns == ["id", "note", "note (2)", "Column 4", "al", "length", "Column 7"]
    assert table.notes == ['"length" is read as length, not "al".']


def test_explanations_settle_headings_dates_and_numbers():
    said = Explanations({"Pat-Nr": "id", "ID": "something else"})
    assert read_table(b"ID,Pat. Nr\n1,007", ["id"], explained=said).text("id") == ["007"]
    assert column("03/02/2024", date_order="mdy").dates("value") == [date(2024, 3, 2)]
    assert column("23.456", decimal_mark=".").numbers("value") == [23.456]


def test_known_dates_settle_the_order_only_if_they_favour_one():
    march, february = date(2024, 3, 2), date(2024, 2, 3)
    table = column("03/02/2024")
    assert table.dates("value", among={march}) == [march]
    assert table.notes == ["The dates in value were read as month-day-year."]
    with pytest.raises(InputError, match="ambiguous") as raised:
        table.dates("value", among={march, february})
    assert raised.value.answers == {"dmy": "3 February 2024", "mdy": "2 March 2024"}


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["24.02.03", "24.01.31"], date(2024, 2, 3)),
        (["24.02.03"], date(2024, 2, 3)),
        (["15.02.24"], date(2024, 2, 15)),
        (["15/02/24"], date(2024, 2, 15)),
        (["2/15/24"], date(2024, 2, 15)),
    ],
)
def test_two_digit_years(cells, first):
    assert column(*cells).dates("value")[0] == first


def test_the_row_limit_does_not_count_the_header(monkeypatch):
    monkeypatch.setattr(grids, "MAX_ROWS", 10)
    assert len(read_table(b"Title\nid\n" + b"1\n" * 10, ["id"])) == 10


def test_csv_is_marked_as_utf8_where_excel_would_garble_it():
    data = csv_bytes(pd.DataFrame({"unit": ["µm²"], "n": [1]}))
    assert data.startswith(BOM_UTF8)
    assert pd.read_csv(BytesIO(data)).unit.tolist() == ["µm²"]
    assert csv_bytes(pd.DataFrame({"unit": ["mm"], "n": [1]})).startswith(b"unit")


def test_a_typed_number_takes_either_mark():
    assert [typed_number(t, "Scale", (0.1, 2.5)) for t in ("0,775", "1.250", " ")] == [
        0.775,
        1.25,
        None,
    ]
    with pytest.raises(InputError, match="Scale cannot be 775"):
        typed_number("775", "Scale", (0.1, 2.5))
