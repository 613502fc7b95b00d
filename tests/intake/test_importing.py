"""Where an import puts each file, and what it says of that."""

import json
import os
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import NotAllowedError
from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.placements import Details
from aocore.services.intake import import_plan
from aocore.services.intake.import_account import Outcome
from aocore.services.intake.import_jobs import account_of, start_import
from aocore.services.intake.import_plan import plan_import
from aocore.services.intake.import_request import ImportRequest, folder_files
from aocore.services.intake.importing import import_file, run_import
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.patients import records
from aocore.services.patients.subjects import list_visits
from aocore.services.visits.montage import confirm_orientation
from aocore.services.visits.protocol_windows import stored_windows
from aocore.store.freshness_tables import UnfinishedImport
from aocore.store.sign_off_tables import SignOff
from aocore.store.tables import Image, Job, StoredAnalysis
from aocore.validation.frames import simulate_stack
from benchmarks.import_kills import contents, differing_runs
from tests.fixtures.patients import rows
from tests.intake.importing import DAY, imported, noise, outcomes, pixels, request, shot

FORM = Details("007", "OD", DAY, um_per_px=0.7726)


def crop(seed=0, **details):
    form = replace(FORM, **{"patient_id": None} | details)
    return request((f"{seed}.png", noise(seed, (65, 65))), form=form)


def filing(actor):
    """Each visit that has images, as (study code, eye, day of the month, images)."""
    visits = list_visits(actor).query("images > 0").sort_index().fillna({"code": ""})
    return [(v.code, v.eye, v.date.day, v.images) for v in visits.itertuples()]


def test_the_import_does_what_the_preview_said_and_only_once(actor, store):
    wanted = request(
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
    )
    account = imported(actor, wanted)
    assert account.headline == "Files: 10. New images: 7. Left out: 1. Other files: 2."
    assert account.visits[0].remark == "S0002 has the same ID, but another name or birth date."
    assert "FAKE" not in str(account)
    assert filing(actor) == [
        ("S0001", "OD", 31, 2),
        ("S0001", "OS", 31, 1),
        ("S0002", "OD", 31, 1),
        ("", "OD", 31, 2),
        ("", "OD", 31, 1),
    ]
    assert list_visits(actor).sort_index().age.tolist()[:2] == [53, 53]
    assert [image.kind for image in rows(store, Image)].count("vessels") == 1
    assert rows(store, UnfinishedImport) == []

    records.move_visit(actor, account.visit_ids[-1], 2)
    before = contents(store.folder)
    again = imported(actor, wanted)
    assert again.counts[Outcome.KNOWN] == 7
    assert contents(store.folder) == before


def test_bad_and_misnamed_files_are_each_named_and_stop_nothing(actor):
    wanted = request(
        (shot("FAKEA_One_007"), noise(0)[:2000]),
        (shot("FAKEB_Two_008", time="20240131100000"), noise(1)),
        ("OD_2024013_X4.0T_FAKEC.png", noise(2)),
        (shot(time="20240131110000").replace(".png", ".tif"), tiff_bytes(pixels(3))[:3000]),
        ("scan.png", noise(4)),
    )
    account = imported(actor, wanted)
    failed, left_out = Outcome.FAILED, Outcome.LEFT_OUT
    assert outcomes(account) == [failed, Outcome.ADDED, failed, left_out, left_out]
    assert ["cut off" in problem for problem in account.problems] == [True, True]
    assert "FAKE" not in str(account)
    assert list_visits(actor).code.tolist() == ["S0001"]


def test_crops_montages_and_stacks(actor, store):
    frames = simulate_stack(np.random.default_rng(0), 8, 160).frames
    wanted = request(
        ("crop.png", noise(0, (65, 65))),
        ("montage.png", noise(1, (70, 3000))),
        ("other montage.png", noise(2, (70, 3000))),
        ("stack.tif", tiff_bytes(frames)),
        form=FORM,
        image_sheet=b"file,x_deg,um_per_px\ncrop,3N,\nstack,,1.545",
    )
    account = imported(actor, wanted)
    assert [(i.kind, i.fixation_deg, i.corner_x_px) for i in rows(store, Image)] == [
        ("window", (-3, 0), None),
        *(("piece", None, x) for x in (0, 750, 1500)),
        ("tile", None, None),
    ]
    assert account.problems == [
        "File 3 (a .png file): Its visit already has another ready-made montage."
    ]
    assert "Averaged 4 of 8 frames" in account.files[3].remark
    assert imported(actor, wanted).counts == {Outcome.KNOWN: 3, Outcome.FAILED: 1}


@pytest.mark.parametrize("is_from_the_first_release", [False, True])
def test_a_montage_takes_a_corrected_scale(actor, store, is_from_the_first_release):
    wanted = request(("montage.png", noise(1, (200, 4100))), form=FORM)
    imported(actor, wanted)
    pieces = [image.sha256 for image in rows(store, Image)]
    if is_from_the_first_release:
        with store.write() as db:
            db.execute(Image.__table__.update().values(source_sha256=None))
    account = run_import(actor, replace(wanted, form=replace(FORM, um_per_px=0.5)))
    assert outcomes(account) == [Outcome.CORRECTED]
    assert [(i.sha256, i.um_per_px) for i in rows(store, Image)] == [(p, 0.5) for p in pieces]


def test_a_montage_that_shares_a_piece_with_another_visit_says_so_and_finishes(actor, store):
    first = pixels(1, (70, 3000))
    second = np.hstack([pixels(2, (70, 1500)), first[:, 1500:]])
    imported(actor, request(("a.png", png_bytes(first)), form=FORM))
    other = replace(FORM, patient_id="FAKE other")
    account = imported(actor, request(("b.png", png_bytes(second)), form=other))
    assert "another visit" in account.files[0].remark
    assert account.visit_ids == [2]
    assert rows(store, UnfinishedImport) == []


def test_a_typed_locus_is_not_mirrored_and_can_be_corrected(actor, store):
    confirm_orientation(actor, x_names_retina=False, plus_y_is_superior=False)
    for degrees, um_per_px, locus in ((-4, 0.8, "4N"), (4, 0.7726, "4T")):
        imported(actor, crop(patient_id="FAKE1", temporal_deg=degrees, um_per_px=um_per_px))
        drain(store, workers=0)
        assert stored_windows(actor, 1).locus.tolist() == [locus]
        assert rows(store, StoredAnalysis)[0].um_per_px == um_per_px


@pytest.mark.parametrize(
    ("correction", "said", "filed"),
    [
        ({"patient_id": "008"}, "another patient", ("S0002", "OD", 31, 2)),
        ({"eye": "OS"}, "the eye OS", ("S0001", "OS", 31, 2)),
        ({"visit_date": DAY.replace(day=30)}, "the date 2024-01-30", ("S0001", "OD", 30, 2)),
    ],
)
def test_a_corrected_id_eye_or_date_moves_only_when_asked(actor, correction, said, filed):
    wanted = request("a.png", "b.png", form=FORM)
    imported(actor, wanted)
    corrected = replace(wanted, form=replace(FORM, **correction))
    line, _ = imported(actor, corrected).files
    assert (line.outcome, line.visit) == (Outcome.ELSEWHERE, "S0001 · OD · 2024-01-31")
    assert said in line.remark
    assert filing(actor) == [("S0001", "OD", 31, 2)]
    assert imported(actor, replace(corrected, move=True)).counts == {Outcome.MOVED: 2}
    assert filing(actor) == [filed]
    assert imported(actor, corrected).counts == {Outcome.KNOWN: 2}


def test_part_of_a_visit_moves_and_swapped_eyes_change_places(actor, actor_as, store):
    names = "a.png", "b.png", "c.png"
    imported(actor, request(*names, form=FORM, image_sheet=b"file,eye\nc,OS"))
    swapped = request(*names, form=FORM, image_sheet=b"file,eye\na,OS\nb,OS", move=True)
    with pytest.raises(NotAllowedError):
        start_import(actor_as("researcher"), swapped)
    imported(actor, swapped)
    assert filing(actor) == [("S0001", "OD", 31, 1), ("S0001", "OS", 31, 2)]
    imported(actor, request("a.png", form=replace(FORM, patient_id="008"), move=True))
    assert filing(actor) == [("S0001", "OD", 31, 1), ("S0001", "OS", 31, 1), ("S0002", "OD", 31, 1)]


def test_one_image_under_two_patients_names_both_and_never_moves_back_and_forth(actor):
    wanted = request(
        (shot("FAKEA_One_007"), noise(0)), (shot("FAKEB_Two_008"), noise(0)), move=True
    )
    for first in (Outcome.ADDED, Outcome.KNOWN):
        account = imported(actor, wanted)
        assert outcomes(account) == [first, Outcome.ELSEWHERE]
        assert "File 2 is the same image, but names another patient" in account.files[0].remark
        assert "same image as file 1" in account.files[1].remark
    imported(actor, request(shot("FAKEB_Two_008", "OS"), first_seed=1))
    (line,) = imported(actor, request(shot("FAKEB_Two_008"))).files
    assert (line.visit[:5], line.remark) == ("S0001", "This file names S0002.")


def test_a_signed_off_visit_takes_nothing_and_a_live_shot_is_not_lost(actor, store):
    imported(actor, request(shot("FAKEA_One_007")))
    with store.write() as db:
        db.add(
            SignOff(visit_id=1, signed_by="", version="", model="", model_sha256="", model_json="")
        )
    late = shot("FAKEA_One_007", time="20240131094000")
    sheet = b"patient_id,eye,AL,age\n007,OD,23,40"
    account = imported(actor, request(late, first_seed=1, subject_sheet=sheet))
    assert "signed off" in account.problems[0]
    assert "signed off" in account.sheets[0].notes[0]
    assert list_visits(actor)[["axial_length_mm", "age"]].count().tolist() == [0, 1]
    import_file(actor, noise(1, (1500, 1500)), PurePath(late), queue=False)
    assert filing(actor) == [("S0001", "OD", 31, 1), ("", "OD", 31, 1)]


def test_importing_again_mends_a_damaged_original(actor, store):
    wanted = request(shot("FAKEA_One_007"))
    imported(actor, wanted)
    (image,) = rows(store, Image)
    store.files.path(image.sha256).write_bytes(b"damaged")
    assert "written again" in imported(actor, wanted).files[0].remark
    assert store.files.read(image.sha256) == noise(0)


def test_a_stored_file_is_known_without_its_details(actor):
    wanted = request("crop.png", shot("FAKEA_One_007"), form=FORM)
    imported(actor, wanted)
    account = imported(actor, replace(wanted, form=Details()))
    assert [(line.outcome, line.visit[:5]) for line in account.files] == [
        (Outcome.KNOWN, "S0001")
    ] * 2


def test_results_that_aocore_wrote_are_not_taken_for_images(actor, tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p" / shot("FAKEA_One_007")).write_bytes(noise(0))
    arguments = [
        "analyze",
        str(tmp_path / "p"),
        f"--out={tmp_path / 'p' / 'r1'}",
        "--um-per-px=0.77",
    ]
    assert CliRunner().invoke(build_app(), arguments).exit_code == 0
    account = imported(actor, ImportRequest(folder_files(actor, tmp_path / "p"), FORM))
    assert account.counts == {Outcome.ADDED: 1, Outcome.PASSED_OVER: len(account.files) - 1}
    assert "It is a result that aocore wrote." in {line.remark for line in account.files}


def test_typed_details_that_no_file_takes_are_reported(actor):
    notes = plan_import(actor, request(shot("FAKEA_One_008"), form=FORM)).notes
    assert [note.split(".")[0] for note in notes] == [
        "No file took the typed eye and date",
        "No file took the typed patient ID",
    ]


def test_a_researcher_learns_no_study_code_from_a_patient_id(actor, actor_as, store):
    imported(actor, crop(0, patient_id="FAKE1"))
    researcher = actor_as("researcher")
    sheet = b"patient_id,age\nFAKE1,99"
    probes = [
        crop(0, patient_id="FAKE1"),
        replace(crop(1, patient_id="FAKE1"), subject_sheet=sheet),
    ]
    for probe, outcome in zip(probes, (Outcome.KNOWN, Outcome.LEFT_OUT), strict=True):
        job_id = start_import(researcher, probe)
        drain(store, workers=0)
        for account in (imported(researcher, probe), account_of(progress_of(actor, job_id).result)):
            assert (outcomes(account), account.visits) == ([outcome], [])
            assert "S0001" not in str(account)
    assert (filing(actor), list_visits(actor).age.count()) == ([("S0001", "OD", 31, 1)], 0)

    for seed in (2, 3):  # Their own patient, whom they may go on adding to.
        assert imported(researcher, crop(seed, patient_id="FAKE2")).visits[0].subject == "S0002"
    imported(researcher, request(subject_sheet=b"subject,age\nS0001,41"))
    assert list_visits(actor).age.max() == 41


def test_a_job_imports_uploads_and_keeps_no_name(actor, store):
    sheet = b"patient_id,eye,visit_date,AL\n007,R,31.01.2024,23.5"
    (abandoned := store.folder / "uploads" / "left by a crash").mkdir(parents=True)
    os.utime(abandoned, (0, 0))
    job_id = start_import(actor, request(shot("FAKEA_One_007"), "Dr.FAKEA", subject_sheet=sheet))
    assert "FAKE" not in str(list(store.folder.rglob("*")))
    drain(store, workers=0)
    assert account_of(progress_of(actor, job_id).result).visits[0].axial_length_mm == 23.5
    assert not list((store.folder / "uploads").iterdir())
    assert not any("fakea" in f"{job.arguments}{job.result}".lower() for job in rows(store, Job))


def test_the_preview_of_a_large_import_still_finds_files_that_are_cut_off(actor, monkeypatch):
    monkeypatch.setattr(import_plan, "MOST_IMAGES_DECODED", 0)
    files = {shot("FAKEA_One_007"): noise(0)[:900], shot("FAKEB_Two_008"): noise(1) + b"padding"}
    assert outcomes(imported(actor, request(*files.items()))) == [Outcome.FAILED, Outcome.ADDED]


def test_a_job_that_the_first_release_queued_still_runs(actor, store, tmp_path):
    (path := tmp_path / shot("FAKEA_One_007")).write_bytes(noise(0))
    form = dict.fromkeys(["patient_id", "eye", "visit_date", "temporal_deg", "superior_deg"])
    arguments = {
        "files": {str(path): str(path), str(tmp_path / "unplaced.png"): ""},
        "form": form | {"um_per_px": 0.7726},
        "sheets": [None, None],
        "holding": str(store.folder / "uploads" / "0"),
    }
    with store.write() as db:
        common = {"title": "Importing", "live": False, "requested_by": "FAKE"}
        db.add(Job(kind="import-files", arguments=json.dumps(arguments), **common))
    drain(store, workers=0)
    assert outcomes(account_of(progress_of(actor, 1).result)) == [Outcome.ADDED, Outcome.LEFT_OUT]


def test_a_killed_import_ends_as_an_undisturbed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Starting workers would double the time.
    assert differing_runs(tmp_path, 2, np.random.default_rng(0)) == []
