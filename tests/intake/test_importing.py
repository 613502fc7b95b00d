import os
from datetime import date, datetime, timedelta
from pathlib import PurePath

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError
from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.names import Patient
from aocore.io.placements import Details
from aocore.services.intake.import_jobs import start_import
from aocore.services.intake.import_plan import ImportRequest, preview
from aocore.services.intake.importing import import_plan
from aocore.services.intake.matching import Roster, sitting_to_join
from aocore.services.intake.subject_sheet import read_subject_sheet, sheet_template
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.patients import records
from aocore.services.patients.subjects import list_visits
from aocore.services.visits.montage import confirm_orientation
from aocore.services.visits.protocol_windows import stored_windows
from aocore.store.tables import Image, Job, StoredAnalysis
from aocore.validation.frames import simulate_stack
from benchmarks.import_kills import contents, differing_runs

DAY = date(2024, 1, 31)
BORN = date(1970, 2, 3)
SCALE = Details(um_per_px=0.7726)
HEADER = "patient_id,eye,visit_date,group,age,axial_length_mm,spherical_equivalent_d\n"


def noise(seed, shape=(130, 130)):
    return png_bytes(np.random.default_rng(seed).integers(1, 255, shape, np.uint8))


def shot(patient="", eye="OD", time="20240131093000", place="X4.0T_Y0.0_Z30.0"):
    return f"{eye}_{time}_{place}{patient and '_'}{patient}.png"


def request(*names, **options):
    files = {PurePath(name): noise(number) for number, name in enumerate(names)}
    return ImportRequest(files, SCALE, **options)


def rows(store, table):
    with store.read() as db:
        return db.scalars(select(table)).all()


@pytest.mark.parametrize(
    ("known", "new", "same"),
    [
        (Patient("FAKE", "A", "007"), Patient("Fake", "a", "007", BORN), True),
        (Patient(patient_id="007"), Patient("FAKE", "A", "007"), True),
        (Patient("FAKE", "A", "", BORN), Patient("FAKE", "A", "007", BORN), True),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A", "7"), False),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "B", "007"), False),
        (Patient("FAKE", "A", "007"), Patient("FAKE", "A"), False),
        (Patient("FAKE", "A", "007", BORN), Patient("FAKE", "A", "008", BORN), False),
        (Patient("FAKE", "A", "", BORN), Patient("FAKE", "A", "", DAY), False),
    ],
)
def test_who_is_the_same_patient(known, new, same):
    roster = Roster()
    roster.note(1, known, DAY)
    assert roster.find(new, DAY) == (1 if same else None)


def test_a_bare_name_holds_for_one_day():
    roster = Roster()
    roster.note(1, Patient("FAKE", "A"), DAY)
    assert roster.find(Patient("FAKE", "A"), DAY) == 1
    assert roster.find(Patient("FAKE", "A"), DAY + timedelta(1)) is None


def test_a_sitting_ends_with_a_gap_or_someone_elses_shot():
    def at(minute):
        return datetime(2024, 1, 31, 9, minute)

    assert sitting_to_join("OD", at(10), [(at(0), "OD", 1)]) == 1
    assert sitting_to_join("OS", at(10), [(at(0), "OD", 1)]) is None
    assert sitting_to_join("OD", at(20), [(at(0), "OD", 1)]) is None
    assert sitting_to_join("OD", at(10), [(at(0), "OD", 1), (at(5), "OS", 2)]) is None


def test_the_import_does_what_the_preview_said_and_only_once(actor, actor_as, store):
    plan = request(
        "FAKEA_One_19700203_F/1/" + shot("FAKEA_One_007"),
        "FAKEA_One_19700203_F/1/frames.mpg",
        "FAKEA_One_19700203_F/2/" + shot("FAKEA_One_007", place="X9.0N_Y0.0_Z120.0"),
        shot("FAKEA_One_007", "OS"),
        shot("FAKEB_Two_007", time="20240131100000"),
        shot(time="20240131110000"),
        shot(time="20240131110200"),
        shot(time="20240131120000"),
        "logo.png",
        "notes.txt",
    ).plan()
    found = preview(actor, plan)
    assert (found.subjects, len(plan.unplaced), plan.other_files) == (2, 1, 2)
    assert found.visits["Note"].str.contains("the same ID").sum() == 3
    assert "FAKE" not in preview(actor_as("researcher"), plan).visits.to_csv()

    assert import_plan(actor, plan).added == 7
    visits = list_visits(actor).sort_index()
    assert visits.images.tolist() == [2, 1, 1, 2, 1]
    assert (found.visits.Images + found.visits["Vessel images"]).tolist() == [2, 1, 1, 2, 1]
    assert visits.code.fillna("").tolist() == ["S0001", "S0001", "S0002", "", ""]
    assert visits.age.iloc[0] == 53
    assert [image.kind for image in rows(store, Image)].count("vessels") == 1

    records.move_visit(actor, int(visits.index[-1]), 2)
    before = contents(store.folder)
    again = import_plan(actor, plan)
    assert (again.added, again.known) == (0, 7)
    assert contents(store.folder) == before


def test_a_bad_file_leaves_no_trace_and_stops_nothing(actor):
    files = {
        PurePath(shot("FAKEA_One_007")): noise(0)[:2000],
        PurePath(shot("FAKEB_Two_008")): noise(1),
    }
    report = import_plan(actor, ImportRequest(files, SCALE).plan())
    (problem,) = report.problems
    assert "cut off" in problem
    assert "FAKE" not in problem
    assert list_visits(actor).code.tolist() == ["S0001"]


def test_crops_montages_and_stacks(actor, store):
    files = {
        PurePath("crop.png"): noise(0, (65, 65)),
        PurePath("montage.png"): noise(1, (70, 3000)),
        PurePath("other montage.png"): noise(2, (70, 3000)),
        PurePath("stack.tif"): tiff_bytes(simulate_stack(np.random.default_rng(0), 8, 160).frames),
    }
    sheet = b"file,x_deg,um_per_px\ncrop,3N,\nstack,,1.545"
    plan = ImportRequest(files, Details("007", "OS", DAY, um_per_px=0.7726), sheet).plan()
    report = import_plan(actor, plan)
    assert [(i.kind, i.fixation_deg, i.corner_x_px) for i in rows(store, Image)] == [
        ("window", (-3, 0), None),
        *(("piece", None, x) for x in (0, 750, 1500)),
        ("tile", None, None),
    ]
    assert report.problems == [
        "File 3 in name order: Its visit already has another ready-made montage."
    ]
    assert "Averaged 4 of 8 frames" in report.notes[0]
    assert import_plan(actor, plan).added == 0


def test_a_job_imports_uploads_and_keeps_no_name(actor, store):
    sheet = (HEADER + "007,R,31.01.2024,healthy,,23.5,-1").encode()
    (abandoned := store.folder / "uploads" / "left by a crash").mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    job_id = start_import(actor, request(shot("FAKEA_One_007"), subject_sheet=sheet))
    assert "FAKE" not in str(list(store.folder.rglob("*")))
    drain(store, workers=0)
    assert progress_of(actor, job_id).result["visits_from_sheet"] == 1
    assert not list((store.folder / "uploads").iterdir())
    assert not any("FAKEA" in f"{job.arguments}{job.result}" for job in rows(store, Job))


def test_the_command_and_a_corrected_axial_length(store, tmp_path):
    export, sheet = tmp_path / "export", tmp_path / "sheet.csv"
    export.mkdir()
    (export / shot("FAKEA_One_007")).write_bytes(noise(0, (1500, 1500)))
    for arguments, length_mm in (([str(export)], 23.0), ([], 25.0)):
        sheet.write_text(HEADER + f"007,OD,2024-01-31,,,{length_mm},\n7,OD,2024-01-31,,,30,")
        result = CliRunner().invoke(build_app(), ["import", *arguments, f"--subjects={sheet}"])
        (analysis,) = rows(store, StoredAnalysis)
        assert result.exit_code == 0
        assert analysis.um_per_px == pytest.approx(13.063 * (length_mm - 1.82) / 375)
        assert "Row 3 of the subject sheet was not used" in result.output
        assert "leading zeros" in result.output


def test_a_killed_import_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Starting workers would double the time.
    assert differing_runs(tmp_path, 2, np.random.default_rng(0)) == []


def test_the_template_reads_back_and_hides_ids_from_researchers(actor, actor_as):
    import_plan(actor, request(shot("FAKEA_One_007")).plan())
    assert list(read_subject_sheet(sheet_template(actor))) == [("007", "OD", DAY)]
    with pytest.raises(InputError, match="no rows"):
        read_subject_sheet(sheet_template(actor_as("researcher")))


@pytest.mark.parametrize(
    ("row", "where"),
    [
        ("8,OD,2024-01-31,,,235,", "Row 3, column axial_length_mm.*not possible"),
        ("8,both,2024-01-31,,,,", "Row 3, column eye"),
        ("8,OD,03/04/2024,,,,", "Row 3, column visit_date.*ambiguous"),
        (",OD,2024-01-31,,,,", "Row 3, column patient_id"),
        ("7,R,2024-01-31,,41,,", "Row 3, column age: row 2 gives another"),
    ],
)
def test_a_faulty_sheet_names_row_and_column(row, where):
    with pytest.raises(InputError, match=where):
        read_subject_sheet(f"{HEADER}7,OD,2024-01-31,,40,,\n{row}".encode())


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
    title=st.sampled_from(["", "Study; 2024, spring\n\n", "\ufeff"]),
    header=st.sampled_from([str.upper, lambda name: name.replace("_", " ").title()]),
    eyes=st.sampled_from([{"OD": "r", "OS": "l"}, {"OD": "Right", "OS": "os"}]),
    day_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%Y/%m/%d"]),
)
def test_a_sheet_reads_the_same_however_it_was_saved(
    visits, marks, title, header, eyes, day_format
):
    separator, decimal_mark = marks
    names = ["patient_id", "eye", "visit_date", "axial_length_mm", "spherical_equivalent_d"]
    lines, expected = [map(header, names)], {}
    for key, (microns, quarters) in visits.items():
        expected[key] = dict(zip(names[3:], (microns / 1000, quarters / 4), strict=True))
        numbers = (str(value).replace(".", decimal_mark) for value in expected[key].values())
        lines.append([key[0], eyes[key[1]], key[2].strftime(day_format), *numbers])
    sheet = read_subject_sheet((title + "\r\n".join(map(separator.join, lines))).encode())
    assert {key: row.factors for key, row in sheet.items()} == expected


@given(st.binary(max_size=60) | st.text('7OD,;"\n-/.2e', max_size=60).map(str.encode))
def test_any_bytes_give_a_sheet_or_a_message(tail):
    try:
        outcome = read_subject_sheet(HEADER.encode() + tail)
    except InputError as error:
        outcome = str(error)
    assert outcome


def crop(seed=0, **details):
    form = Details(eye="OD", visit_date=DAY, **{"um_per_px": 0.7726} | details)
    return ImportRequest({PurePath(f"{seed}.png"): noise(seed, (65, 65))}, form).plan()


def test_a_typed_locus_is_not_mirrored_and_can_be_corrected(actor, store):
    confirm_orientation(actor, x_names_retina=False, plus_y_is_superior=False)
    for degrees, um_per_px, locus in ((-4, 0.8, "4N"), (4, 0.7726, "4T")):
        import_plan(actor, crop(patient_id="FAKE1", temporal_deg=degrees, um_per_px=um_per_px))
        drain(store, workers=0)
        assert stored_windows(actor, 1).locus.tolist() == [locus]
        assert rows(store, StoredAnalysis)[0].um_per_px == um_per_px


def test_nameless_files_of_two_imports_are_not_joined(actor):
    first, second = crop(0), crop(1)
    both = ImportRequest(
        {**first.files, **second.files}, Details(None, "OD", DAY, um_per_px=0.7726)
    )
    for plan in (first, both.plan(), crop(2)):
        import_plan(actor, plan)
    assert list_visits(actor).sort_index().images.tolist() == [2, 1]


@pytest.mark.parametrize("together", [True, False])
def test_a_row_that_fits_two_patients_goes_to_neither(actor, together):
    names = shot("FAKEA_One_1"), shot("FAKEB_Two_1", time="20240131100000")
    sheet = f"{HEADER}1,OD,2024-01-31,,,27,".encode()
    if not together:
        import_plan(actor, request(*names).plan())
    report = import_plan(actor, request(*names * together, subject_sheet=sheet).plan())
    assert list_visits(actor).axial_length_mm.isna().tolist() == [True, True]
    assert ["several subjects" in note for note in report.notes] == [True]


def test_a_researchers_preview_gives_no_study_code_for_an_id(actor, actor_as):
    plan = crop(patient_id="FAKE1")
    import_plan(actor, plan)
    assert preview(actor, plan).visits.Subject.tolist() == ["S0001"]
    assert preview(actor_as("researcher"), plan).visits.Subject.tolist() == ["Patient 1"]
