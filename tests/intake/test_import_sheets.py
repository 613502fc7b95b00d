"""What a subject sheet puts where, and what it asks."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.errors import InputError
from aocore.io.sheets import Explanations
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.intake.import_plan import plan_import
from aocore.services.intake.import_request import SUBJECT_SHEET
from aocore.services.intake.sheet_memory import SheetError
from aocore.services.intake.subject_sheet import read_subject_sheet, sheet_template
from aocore.services.patients.study_data import own_values
from aocore.services.patients.subjects import list_visits
from aocore.store.own_column_tables import OwnColumn
from aocore.store.tables import Subject
from tests.fixtures.patients import rows
from tests.intake.importing import SHEETS, imported, request, shot

HEADER = "patient_id,eye,visit_date,group,age,axial_length_mm,spherical_equivalent_d\n"


@pytest.fixture
def give(actor):
    """Import a sheet for patient 007, seen OD and OS on 1 February 2024, and OD on 4 March 2025."""
    times = [("OD", "20240201090000"), ("OS", "20240201091000"), ("OD", "20250304090000")]
    imported(actor, request(*(shot("FAKEA_One_007", eye, time) for eye, time in times)))

    def import_sheet(sheet, **explained):
        source = sheet.encode() if isinstance(sheet, str) else sheet
        said = {SUBJECT_SHEET: Explanations(**explained)}
        (account,) = imported(actor, request(subject_sheet=source, explained=said)).sheets
        return account

    return import_sheet


def stored(actor, column):
    values = list_visits(actor).sort_index()[column]
    return [
        None if is_empty else value for value, is_empty in zip(values, values.isna(), strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("hidden-tab.xlsx", {"axial_length_mm": [26, None, None]}),
        ("tab-per-eye.xlsx", {"axial_length_mm": [23.4, 24.4, None]}),
        ("two-tabs.xls", {"axial_length_mm": [23.4, None, None]}),
        ("windows-1252.csv", {"group": ["Contrôle", None, None]}),
        ("unicode-text.csv", {"axial_length_mm": [23.4, None, None]}),
        ("column-per-eye.csv", {"axial_length_mm": [23.4, 24, None]}),
        ("no-date.csv", {"axial_length_mm": [23.4, None, 23.4]}),
        (
            "other-headings.csv",
            {
                "spherical_equivalent_d": [-2, None, None],
                "acuity_letters": [85, None, None],
                "age": [44, None, None],
                "group": ["RP", None, None],
            },
        ),
    ],
)
def test_sheets_as_clinics_keep_them(actor, give, name, expected):
    give(SHEETS / name)
    assert {column: stored(actor, column) for column in expected} == expected


def test_a_small_acuity_is_never_taken_for_letters(actor, give):
    with pytest.raises(SheetError, match=r"Acuity holds 0\.8"):
        give(SHEETS / "decimal-acuity.csv")
    assert stored(actor, "acuity_letters") == [None] * 3


def test_tabs_can_name_the_eye_and_hold_different_columns(actor, give):
    tabs = {
        "Right eye": pd.DataFrame({"id": ["007"], "AL": [23]}),
        "OS": pd.DataFrame({"id": ["007"], "AL": [24], "date": ["2024-02-01"]}),
        "People": pd.DataFrame({"id": ["007"], "Sex": ["F"], "Surname": ["FAKEA"]}),
    }
    account = give(workbook_bytes(tabs))
    assert stored(actor, "axial_length_mm") == [23, 24, 23]
    assert account.other_columns == "Kept as your own: Sex. Not used: Surname."
    assert own_values(actor, 1, 3) == {"Sex": "F"}


@pytest.mark.parametrize(
    ("cells", "meaning", "letters"),
    [
        (["0.8", "0.1"], "acuity_decimal", [80, 35]),
        (["0.8", "-0.1"], "acuity_logmar", [45, 90]),
        (["20/40-2", "6/6"], None, [68, 85]),
        (["70", "2"], None, [70, 2]),
    ],
)
def test_acuity_is_converted_or_asked_about(actor, give, cells, meaning, letters):
    sheet = f"id,eye,date,Acuity\n007,OD,2024-02-01,{cells[0]}\n007,OS,2024-02-01,{cells[1]}"
    if meaning:
        with pytest.raises(SheetError, match="could be decimal acuity, logMAR or letters"):
            give(sheet)
    give(sheet, columns={"Acuity": meaning} if meaning else {})
    assert stored(actor, "acuity_letters") == [*letters, None]


def test_a_heading_is_remembered_for_all_sheets_and_a_unit_for_like_ones(actor, give):
    sheet = "Pat-Nr;Eye;Achslänge;VA\n007;OD;{};0,5"
    with pytest.raises(SheetError, match="no column named patient_id"):
        give(sheet.format(23))
    said = {"Pat-Nr": "patient_id", "Achslänge": "axial_length_mm", "VA": "acuity_decimal"}
    give(sheet.format(23), columns=said)
    account = give(sheet.format(25))
    assert account.columns["Achslänge"] == "Axial length (mm)"
    assert account.notes[0] == "Stored values that this sheet replaces: 2."
    assert stored(actor, "acuity_letters") == [70, None, 70]
    give("pat nr;Eye;ACHSLÄNGE\n007;OS;26")
    assert stored(actor, "axial_length_mm") == [25, 26, 25]
    with pytest.raises(SheetError, match="could be decimal acuity"):
        give("Pat-Nr;Eye;VA\n007;OD;0,5")


def test_the_images_dates_settle_the_order_or_else_a_remembered_answer(actor, give):
    account = give("id,eye,date,age\n007,OD,02/01/2024,40\n007,OD,03/04/2025,41")
    assert stored(actor, "age") == [40, None, 41]
    assert "The dates in date were read as month-day-year." in account.notes
    unmatched = "id,eye,date,age\n007,OD,05/06/2024,40"
    with pytest.raises(SheetError, match="ambiguous"):
        give(unmatched)
    give(unmatched, date_order="dmy")
    assert "no images of OD on that date" in give(unmatched).unused_rows[0]
    give("id,eye,date,age\n007,OS,02/01/2024,42")  # The images still come first.
    assert stored(actor, "age") == [40, 42, 41]


def test_dates_under_an_unknown_heading_do_not_spread_a_row_over_all_visits(actor, give):
    sheet = "id,eye,Datum,AL\n007,OD,01.02.2024,23"
    with pytest.raises(SheetError, match="Datum holds dates"):
        give(sheet)
    give(sheet, columns={"Datum": "visit_date"})
    assert stored(actor, "axial_length_mm") == [23, None, None]


def test_a_redcap_export(actor, actor_as, store, give):
    account = give(
        "record_id,redcap_event_name,patient_id,visit_date,sex,dx,al_od,al_os,iop,site\n"
        "T-01,screening_arm_1,007,,2,RP,23.1,23.9,,01\n"
        "T-01,baseline_arm_1,,2024-02-01,,,,,14,\n"
        "T-01,month_12_arm_1,,2025-03-04,,,,,15.5,\n"
        "T-01,month_24_arm_1,,,,,,,19,\n"
    )
    assert [subject.trial_id for subject in rows(store, Subject)] == ["T-01"]
    assert stored(actor, "label") == ["baseline_arm_1", "baseline_arm_1", "month_12_arm_1"]
    assert stored(actor, "axial_length_mm") == [23.1, 23.9, 23.1]
    assert stored(actor, "group") == ["RP"] * 3
    assert own_values(actor, 1, 3) == {"sex": "2", "site": "01", "iop": "15.5"}
    assert {c.name: c.is_number for c in rows(store, OwnColumn)} == {
        "sex": True,
        "site": False,
        "iop": True,
    }
    assert [row[:5] for row in account.unused_rows] == ["Row 5"]
    assert own_values(actor_as("researcher"), 1, 3) == {}
    give("Record ID,Event Name,iop\nt-01,Baseline_arm_1,high")
    assert own_values(actor, 1, 2)["iop"] == "high"
    assert not next(c for c in rows(store, OwnColumn) if c.name == "iop").is_number


def test_what_is_not_used_is_named(actor, give):
    account = give("id,age,note\n007,40,a\n007,,b\n7,41,\n9,42,")
    assert "an age needs its date" in account.notes[0]
    assert "neither is kept" in account.notes[1]
    assert "leading zeros" in account.unused_rows[0]
    assert account.headline == "Rows of the subject sheet that are used: 2 of 4."
    assert (stored(actor, "age"), own_values(actor, 1, 1)) == ([None] * 3, {})


@pytest.mark.parametrize("together", [True, False])
def test_a_row_that_fits_two_patients_goes_to_neither(actor, together):
    names = shot("FAKEA_One_1"), shot("FAKEB_Two_1", time="20240131100000")
    sheet = f"{HEADER}1,OD,2024-01-31,,,27,".encode()
    if not together:
        imported(actor, request(*names))
    account = imported(actor, request(*names * together, subject_sheet=sheet))
    assert stored(actor, "axial_length_mm") == [None, None]
    assert ["several subjects" in row for row in account.sheets[0].unused_rows] == [True]


def test_the_template_reads_back_and_hides_ids_from_researchers(actor, actor_as, give):
    assert give(sheet_template(actor)).headline.endswith("3 of 3.")
    with pytest.raises(InputError, match="no rows"):
        read_subject_sheet(sheet_template(actor_as("researcher")))


def test_a_faulty_sheet_names_row_and_column(actor, give):
    for row, where in [
        ("8,OD,2024-01-31,,,235,", "Row 3, column axial_length_mm.*not possible"),
        ("8,both,2024-01-31,,,,", "Row 3, column eye"),
        ("8,,2024-01-31,,,23,", "Row 3, column axial_length_mm: which eye"),
        ("8,OD,,,,23,", "Row 3, column visit_date"),
        (",OD,2024-01-31,,,,", "Row 3, column patient_id"),
        ("007,R,2024-02-01,,41,,", "Row 3, column age: row 2 gives another"),
    ]:
        sheet = f"{HEADER}007,OD,2024-02-01,,40,,\n{row}".encode()
        with pytest.raises(SheetError, match=where):
            plan_import(actor, replace(request(), subject_sheet=sheet))


@given(
    visits=st.dictionaries(
        st.tuples(
            st.from_regex(r"0{0,2}[1-9][0-9a-d]{0,4}", fullmatch=True),
            st.sampled_from(["OD", "OS"]),
            st.dates(date(2010, 1, 1), date(2040, 1, 1)),
        ),
        st.tuples(st.integers(18000, 32000), st.integers(-80, 40)),
        min_size=1,
        max_size=4,
    ),
    marks=st.sampled_from([",.", ";,", ";.", "\t,", "\t."]),
    title=st.sampled_from(["", "Étude; 2024, spring\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    header=st.sampled_from([str.upper, lambda name: name.replace("_", " ").title()]),
    eyes=st.sampled_from([{"OD": "r", "OS": "l"}, {"OD": "Right", "OS": "os"}]),
    day_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d"]),
)
def test_a_sheet_reads_the_same_however_it_was_saved(
    visits, marks, title, encoding, header, eyes, day_format
):
    separator, decimal_mark = marks
    names = ["patient_id", "eye", "visit_date", "axial_length_mm", "spherical_equivalent_d"]
    lines, expected = [map(header, names)], {}
    for key, (microns, quarters) in visits.items():
        expected[key] = (microns / 1000, quarters / 4)
        numbers = (str(value).replace(".", decimal_mark) for value in expected[key])
        lines.append([key[0], eyes[key[1]], key[2].strftime(day_format), *numbers])
    sheet = read_subject_sheet((title + "\r\n".join(map(separator.join, lines))).encode(encoding))
    values = zip(*(column.values for column in sheet.columns), strict=True)
    keys = ((row.name, row.eye, row.day) for row in sheet.rows)
    assert dict(zip(keys, values, strict=True)) == expected


@given(st.binary(max_size=60) | st.text('7OD,;"\n-/.2e', max_size=60).map(str.encode))
def test_any_bytes_give_a_sheet_or_a_message(tail):
    try:
        outcome = read_subject_sheet(HEADER.encode() + tail)
    except InputError as error:
        outcome = str(error)
    assert outcome
