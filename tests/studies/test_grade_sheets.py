import io
import zipfile

import numpy as np
import pandas as pd
import pytest

from aocore.errors import InputError
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.studies import study_setup
from aocore.services.studies.grade_sheets import SheetImport, import_grades, picture_pack
from tests.fixtures.grading import add_visits, seen_by, start_study

HEADER = "patient_id,eye,visit_date,locus,position,grader,category\n"
ROW = "000,OD,2024-01-31,10I,Mid,FAKE Di,3\n"


@pytest.fixture
def study_id(actor):
    return start_study(actor, add_visits(actor, 2, 5), graders=[])


def test_the_pack_goes_out_masked_and_its_sheet_comes_back(actor, study_id):
    pack = zipfile.ZipFile(io.BytesIO(picture_pack(actor, study_id)))
    blank = pd.read_csv(pack.open("grades.csv"))
    assert blank.columns.tolist() == ["window", "grader", "category"]
    assert set(pack.namelist()) == {"grades.csv", *(f"windows/{w}.png" for w in blank.window)}

    di = blank.assign(grader="FAKE Di", category=3)
    ed = blank.assign(grader="FAKE Ed", category=[2, 2, *[3] * 7, None])
    consensus = blank[:1].assign(grader="Reference", category=2)
    sheet = workbook_bytes({"grades": pd.concat([di, ed, consensus])})
    assert import_grades(actor, study_id, sheet) == SheetImport(20, 0, 1)
    assert import_grades(actor, study_id, sheet) == SheetImport(0, 20, 1)
    bases = study_setup.study_status(actor, study_id).bases
    assert bases == {"unanimous": 7, "adjudicated": 1, "disputed": 1, "waiting": 1}
    assert seen_by(actor, "reference_grades").category.tolist() == [2] + [3] * 7


def test_windows_can_be_named_by_place_in_a_sheet_as_people_save_it(actor, study_id):
    sheet = (
        "Grades from the reading centre\n\n"
        "Patient ID;Eye;Date;Locus;Position;Rater;Grade\n"
        "001;R;31.01.2024;10i;tl;FAKE Di;2,0\n"
        "000;right;31.01.2024;10I;MID;fake\N{NO-BREAK SPACE}di;3\n"
    )
    import_grades(actor, study_id, sheet.encode("utf-8-sig"))
    grades = seen_by(actor, "graders_grades").sort_values("subject_id")
    assert grades[["subject_id", "position", "grader", "category"]].to_numpy().tolist() == [
        [1, "Mid", "FAKE Di", 3],
        [2, "TL", "FAKE Di", 2],
    ]


def test_a_new_sheet_corrects_a_reference_grade(actor, study_id):
    wrong = HEADER + ROW.replace("FAKE Di", "reference")
    import_grades(actor, study_id, wrong.encode())
    done = import_grades(actor, study_id, wrong.replace(",3", ",2").encode())
    assert done == SheetImport(0, 0, 0, corrected=1)
    assert seen_by(actor, "reference_grades").category.tolist() == [2]


def test_a_full_sheet_finishes_a_queue_with_repeats_and_names_a_withdrawn_grader(actor):
    graders = ["FAKE Di", "FAKE Ed"]
    study_id = start_study(actor, add_visits(actor, 1, 10), graders, repeat_share=0.2)
    study_setup.set_graders(actor, study_id, graders[:1], np.random.default_rng(0))
    pack = zipfile.ZipFile(io.BytesIO(picture_pack(actor, study_id)))
    blank = pd.read_csv(io.BytesIO(pack.read("grades.csv")))
    sheet = pd.concat(blank.assign(grader=name, category=3) for name in graders).to_csv(index=False)
    notes = " ".join(import_grades(actor, study_id, sheet.encode()).notes)
    assert "FAKE Di is no longer asked for 2 repeats" in notes
    assert "FAKE Ed has been withdrawn" in notes
    panel = study_setup.study_status(actor, study_id).panel
    assert panel.done.tolist() == panel.total.tolist() == [10, 10]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (HEADER + ROW + ROW.replace(",3", ",2"), "Row 3, column category: .* overwritten"),
        (HEADER + ROW + ROW.replace(",3", ",4"), "Row 3, column category: .* not one of 1, 2, 3"),
        (HEADER + ROW + ROW.replace("10I", "2N"), "Row 3, column locus: .* no such window"),
        (HEADER + ROW + ROW.replace("FAKE Di", ""), "Row 3, column grader"),
        (HEADER + ROW.replace(",3", ","), "no grades"),
        ((HEADER + ROW + ROW.replace(",3", ",2")).replace("FAKE Di", "reference"), "Keep one"),
        ("window,grader,category\n1,FAKE Di,3\n", "Row 2, column window: .* no such window"),
        ("grader,category\nFAKE Di,3\n", "needs the column window"),
    ],
)
def test_a_faulty_sheet_names_its_fault_and_changes_nothing(actor, study_id, sheet, message):
    with pytest.raises(InputError, match=message):
        import_grades(actor, study_id, sheet.encode())
    status = study_setup.study_status(actor, study_id)
    assert status.panel.empty
    assert not status.has_grades
