import datetime as dt
import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.cohort.codebook import TABLES
from aocore.cohort.selection import Selection
from aocore.errors import InputError
from aocore.quality.model import shipped_model
from aocore.services.cohort.cohort_tables import unsettled_windows
from aocore.services.cohort.exports import export_tables
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.importing import run_import
from aocore.services.patients.subjects import set_factors
from benchmarks.large_store import fill_store
from tests.fixtures.grading import add_visits, grade_all, start_study

PLANTED = ("FAKELAST", "Fakefirst", "ZQ7731", "19570313", "1957-03", "20240131", "2024-0", "OD_")


def export(out, *options):
    arguments = ["export", "--out", str(out), *options]
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


def test_an_export_names_nobody_and_holds_no_formula(imported, tmp_path):
    out = tmp_path / "out"
    export(out)
    export(out, "--excel")
    texts = [
        path.name + path.read_text(encoding="utf-8")
        for path in [*out.glob("*.csv"), out / "methods.txt"]
    ]
    with zipfile.ZipFile(out / "cohort.xlsx") as book:
        texts += [book.read(part).decode() for part in book.namelist()]
    assert [word for word in PLANTED if word.lower() in "".join(texts).lower()] == []

    visits = pd.read_csv(out / "visits.csv")
    assert visits[["subject", "days_since_first_visit"]].to_numpy().tolist() == [
        ["S0001", 0],
        ["S0001", 30],
    ]
    assert (visits.group[0], visits.spherical_equivalent_d[0]) == ("'=1+1", -2.25)
    header, first, _ = load_workbook(out / "cohort.xlsx")["visits"].rows
    cells = {
        name.value: (cell.value, cell.data_type) for name, cell in zip(header, first, strict=True)
    }
    assert (cells["group"], cells["spherical_equivalent_d"]) == (("=1+1", "s"), (-2.25, "n"))


def test_every_empty_density_has_a_reason_and_every_result_a_provenance(imported, actor):
    tables = export_tables(actor)
    for table in (tables["images"], tables["windows"]):
        lacking = table[["density_per_mm2", "density_per_deg2"]].isna().any(axis=1)
        assert (table.missing_reason.fillna("") != "").tolist() == lacking.tolist()
    assert tables["windows"].density_per_mm2.notna().any()
    assert tables["windows"].placement.notna().equals(tables["windows"].image_id.notna())
    about = tables["provenance"].set_index(["provenance_id", "item"]).value
    for number in tables["images"].provenance_id:
        assert about[number, "grader"] == "cnn"
        assert len(about[number, "model_sha256: survey.onnx"]) == 64

    set_factors(actor, 1, {"axial_length_mm": 26.0})
    outdated = export_tables(actor)
    assert outdated["visits"].pending.tolist() == [True, True]  # The other's changes are stale.
    assert outdated["regions"].empty
    assert outdated["images"].missing_reason[0] == "waiting to be analysed"
    assert np.isnan(outdated["images"].density_per_mm2[0])
    assert set(outdated["windows"].visit_id) == {2}


def test_the_methods_paragraph_follows_what_was_run(imported, actor):
    methods = " ".join(export_tables(actor, Selection(eyes=("OD",)))["methods"].text)
    assert "2 visits (1 eye of 1 subject; 2 images)" in methods
    assert "The selection was: eye OD." in methods
    assert shipped_model().sha256[:8] in methods
    assert "Sampson DM" in methods
    assert "Lazareva" not in methods  # Its forest restored none of these.


def test_a_redcap_sheet_joins_again_once_its_columns_are_marked(imported, actor, tmp_path):
    sheet = tmp_path / "redcap.csv"
    sheet.write_text(
        "record_id,redcap_event_name,patient_id,visit_date,dose_mg,notes,Status\n"
        "007,baseline_arm_1,ZQ7731,2024-01-31,2.5,phoned FAKELAST,enrolled\n"
        "007,month_1_arm_1,ZQ7731,2024-03-01,5,,left\n"
    )
    run_import(actor, ImportRequest(subject_sheet=sheet))
    out = tmp_path / "out"
    assert "Held back until marked as free of identity: record_id" in export(out).stderr
    assert "arm_1" not in "".join(path.read_text(encoding="utf-8") for path in out.glob("*.csv"))

    free = ["record_id", "redcap_event_name", "dose_mg", "status"]
    result = export(out, *(f"--free-of-identity={name}" for name in free))
    assert "free of identity: notes." in result.stderr
    theirs = pd.read_csv(sheet, dtype={"record_id": str})
    codebook = pd.read_csv(out / "codebook.csv")
    for name in ("visits", "regions", "windows"):
        ours = pd.read_csv(out / f"{name}.csv", dtype={"record_id": str})
        assert ours.columns.tolist() == codebook.query("table == @name").column.tolist()
        joined = ours.merge(theirs, on=free[:2], validate="many_to_one")
        assert len(joined) == len(ours) > 0
        assert "notes" not in ours
    visits = pd.read_csv(out / "visits.csv")
    assert visits[["dose_mg", "study_Status"]].to_numpy().tolist() == [
        [2.5, "enrolled"],
        [5, "left"],
    ]
    assert "a patient's name in 1 value" in export(out, "--free-of-identity=notes").stderr


def test_an_export_never_overwrites_a_person_s_file(store, tmp_path):
    (tmp_path / "subjects.csv").write_text("mine")
    with pytest.raises(InputError, match=r"subjects\.csv"):
        export(tmp_path)
    assert (tmp_path / "subjects.csv").read_text() == "mine"


def test_an_empty_store_exports_headers_that_the_codebook_explains(store, tmp_path):
    export(tmp_path)
    codebook = pd.read_csv(tmp_path / "codebook.csv")
    assert codebook.meaning.notna().all()
    for name in TABLES:
        columns = pd.read_csv(tmp_path / f"{name}.csv").columns
        assert columns.tolist() == codebook.query("table == @name").column.tolist()


def test_filters_reach_every_table_and_are_recorded_without_dates(actor):
    fill_store(actor.store, 8, np.random.default_rng(0))
    selection = Selection(dates=(dt.date(2024, 1, 3), dt.date(2024, 1, 5)), eccentricity_deg=(2, 3))
    tables = export_tables(actor, selection)
    sizes = [len(tables[name]) for name in ("subjects", "visits", "images", "windows")]
    assert sizes == [3, 3, 3 * 20, 3 * 40]
    assert tables["windows"].simulated.all()
    about = pd.read_csv(io.StringIO(tables["provenance"].to_csv())).set_index("item").value
    assert (about["filter: dates"], about["filter: eccentricity_deg"]) == ("limited", "[2, 3]")


def test_a_masked_grader_on_the_staff_gets_no_grades_of_that_study(actor):
    colleague = replace(actor, name="FAKE Bo")
    study_id = start_study(actor, add_visits(actor, 1, 4), [actor.name, colleague.name])
    grade_all(colleague, study_id, lambda _: 3)
    assert export_tables(actor)["grades"].empty
    assert len(export_tables(colleague)["grades"]) == 4
    assert unsettled_windows(actor, [1]) == 0
    assert unsettled_windows(colleague, [1]) == 4
