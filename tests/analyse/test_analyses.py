import io
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aocore.analysis import analyse
from aocore.errors import InputError, StoreError
from aocore.io.images import png_bytes
from aocore.quality.model import shipped_model
from aocore.services.analyse import analyses, images
from aocore.services.intake import uploads
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.patients import subjects
from aocore.store.tables import Identity, Image, StoredAnalysis, Subject
from tests.fixtures.patients import DAY, PLANTED, add_patient, planted_in, rows, tile_png

CAMERA_NAME = f"OD_20240131093000_X4.0T_Y0.0_Z30.0_{'_'.join(PLANTED)}.png"


def test_a_stored_analysis_reads_back_as_it_was_computed(actor):
    _, image = add_patient(actor, axial_length_mm=23)
    analyses.analyse_image(actor, image.id)
    stored = analyses.load_analysis(actor, image.id)
    direct = analyse(images.load_original(actor, image.id), centre_deg=(-4, 0))
    pd.testing.assert_frame_equal(stored.windows, direct.windows)
    pd.testing.assert_frame_equal(stored.cones, direct.cones)
    pixels = direct.restoration.pixels
    np.testing.assert_allclose(stored.restoration.pixels, pixels, atol=1e-5 * np.ptp(pixels))
    assert (stored.provenance, stored.restoration.strehl, stored.contrast_after) == (
        direct.provenance,
        direct.restoration.strehl,
        direct.contrast_after,
    )


def test_an_axial_length_rescales_the_result(actor, store):
    visit, image = add_patient(actor)
    drain(store, workers=0)
    assumed = analyses.stored_analysis(actor, image.id)
    assert (assumed.scale_source, assumed.density_per_mm2) == ("assumed-24mm", None)
    subjects.set_factors(actor, visit.id, {"axial_length_mm": "26,00"})
    assert analyses.stored_analysis(actor, image.id).stale
    drain(store, workers=0)
    known = analyses.stored_analysis(actor, image.id)
    mm_per_deg = 13.063 * (26 - 1.82) / 1000
    assert not known.stale
    assert known.density_per_mm2 == pytest.approx(known.density_per_deg2 / mm_per_deg**2)


def test_a_correction_made_during_the_analysis_is_not_overwritten(actor, monkeypatch):
    visit, image = add_patient(actor, axial_length_mm=22)

    def analyse_and_correct(*arguments, **options):
        subjects.set_factors(actor, visit.id, {"axial_length_mm": 26})
        return analyse(*arguments, **options)

    monkeypatch.setattr(analyses, "analyse", analyse_and_correct)
    analyses.analyse_image(actor, image.id)
    um_per_px = analyses.stored_analysis(actor, image.id).um_per_px
    assert um_per_px == pytest.approx(13.063 * (26 - 1.82) / 375)


def test_switching_the_model_regrades_and_switching_back_restores(actor, store):
    _, image = add_patient(actor)
    results = []
    for model in (None, replace(shipped_model(), name="FAKE strict", bias=-1e4), None):
        analyses.activate_model(actor, model)
        drain(store, workers=0)
        results.append(analyses.stored_analysis(actor, image.id))
    shipped, strict, again = results
    assert (strict.model, strict.usable_share) == ("FAKE strict", 0)
    assert shipped.usable_share > 0.5
    assert again.results_file == shipped.results_file


def test_a_damaged_result_is_computed_again(actor, store):
    _, image = add_patient(actor)
    drain(store, workers=0)
    store.files.path(analyses.stored_analysis(actor, image.id).results_file).write_bytes(b"rot")
    with pytest.raises(StoreError, match="computed again"):
        analyses.load_windows(actor, image.id)
    drain(store, workers=0)
    assert len(analyses.load_windows(actor, image.id)) == 16


def test_a_damaged_original_harms_no_other_and_importing_it_again_mends_it(actor, store):
    visit, image = add_patient(actor)
    _, other = add_patient(actor, seed=1)
    store.files.path(image.sha256).write_bytes(b"rot")
    drain(store, workers=0)
    assert "is damaged" in progress_of(actor, image_id=image.id).failures[0]
    assert [row.image_id for row in rows(store, StoredAnalysis)] == [other.id]
    assert not images.add_image(actor, tile_png(), images.ImageFacts(1, 1), visit.id).is_new
    drain(store, workers=0)
    assert progress_of(actor).failures == ()
    assert len(rows(store, StoredAnalysis)) == 2


def test_an_image_that_cannot_be_analysed_keeps_the_reason(actor):
    constant = png_bytes(np.full((99, 99), 7, np.uint8))
    added = images.add_image(actor, constant, images.ImageFacts(99, 99, um_per_px=1))
    analyses.analyse_image(actor, added.image_id)
    with pytest.raises(InputError, match="constant"):
        analyses.load_analysis(actor, added.image_id)


@pytest.mark.parametrize(
    ("factors", "stored"),
    [
        ({"bcea63_deg2": "1,250"}, 1.25),
        ({"spherical_equivalent_d": " \u22122.25 "}, -2.25),
        ({"spherical_equivalent_d": "+0,5"}, 0.5),
        ({"age": ""}, None),
        ({"group": " *RP* "}, "*RP*"),
    ],
)
def test_factors_are_read_as_people_type_them(actor, factors, stored):
    visit, _ = add_patient(actor, age=30)
    subjects.set_factors(actor, visit.id, factors)
    assert getattr(subjects.get_visit(actor, visit.id), *factors) == stored


def test_an_upload_is_stored_once_without_its_name_and_its_results_download(actor, store):
    first, second = (uploads.upload(actor, tile_png(), CAMERA_NAME, 0.77) for _ in range(2))
    assert first.image_id == second.image_id
    drain(store, workers=0)
    data = uploads.results_zip(actor, {first.image_id: first.name})
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        summary = pd.read_csv(io.BytesIO(archive.read("summary.csv")))
    assert summary[["status", "um_per_px"]].to_numpy().tolist() == [["ok", 0.77]]
    assert not planted_in(data)
    assert not any(planted_in(path.read_bytes()) for path in store.folder.glob("*.sqlite*"))
    uploads.discard(actor, [first.image_id])
    assert (rows(store, Image), list(store.files)) == ([], [])


def test_a_researchers_upload_keeps_no_patient(actor_as):
    assert uploads.upload(actor_as("researcher"), tile_png(), CAMERA_NAME, 0.77).patient is None


def test_saving_refuses_the_other_eye_a_known_patient_and_a_simulation(actor, store):
    add_patient(actor, seed=1)
    image_id = uploads.upload(actor, tile_png(), CAMERA_NAME, 0.77).image_id
    facts = images.ImageFacts(160, 160, um_per_px=0.77, simulated=True)
    sample_id = images.add_image(actor, tile_png(2), facts).image_id
    for ids, subject, eye, cause in (
        ([image_id], None, "OS", "other eye"),
        ([image_id], Identity(patient_id=PLANTED[2]), "OD", "subject S0001 already"),
        ([image_id, sample_id], None, "OD", "simulated"),
    ):
        with pytest.raises(InputError, match=cause):
            uploads.save_to_visit(actor, ids, subject, eye, DAY, {})
    assert len(rows(store, Subject)) == 1
    assert len(images.visit_images(actor, None)) == 2


def test_only_results_of_another_releases_network_are_made_again(actor, store):
    _, image = add_patient(actor)
    drain(store, workers=0)
    analyses.resume(actor)
    assert not progress_of(actor).busy
    with store.write() as db:
        row = db.get_one(StoredAnalysis, image.id)
        current = row.provenance
        row.provenance = current | {"model_sha256": {"survey.onnx": "an earlier one"}}
    analyses.resume(actor)
    drain(store, workers=0)
    assert analyses.stored_analysis(actor, image.id).provenance == current
