import datetime as dt
import zipfile
from io import BytesIO

from aocore.io.names import Patient
from aocore.kinds import ImageKind
from aocore.services.analyse import analyses, images
from aocore.services.intake import uploads
from aocore.services.patients import subjects
from aocore.settings import Grader
from aocore.store.tables import Identity
from tests.fixtures.patients import DAY, PLANTED, add_patient, tile_png

STEM = "OD_20240131093000_X4.0T_Y0.0_Z30.0"


def test_a_saved_upload_has_its_age_and_keeps_its_scale_aloud(actor):
    first = uploads.upload(actor, tile_png(), "a.png", 0.77)
    identity = Identity(last_name="FAKEA", birth_date=dt.date(1970, 2, 3))
    visit_id = uploads.save_to_visit(actor, [first.image_id], identity, "OD", DAY, {})
    assert subjects.get_visit(actor, visit_id).age == 53

    again = uploads.upload(actor, tile_png(), "a.png", 0.85)
    assert "at 0.77 µm per pixel, so 0.85 was not used" in again.notes[0]
    assert images.get_image(actor, again.image_id).um_per_px == 0.77


def test_saving_to_someone_else_needs_a_warning(actor):
    visit, _ = add_patient(actor)
    upload = uploads.upload(actor, tile_png(1), f"{STEM}_FAKEB_Two_2.png", 0.77)

    def warned(patient, subject, day=DAY):
        return " ".join(
            uploads.save_warnings(actor, {upload.image_id: patient}, subject, "OD", day)
        )

    assert "not that of S0001" in warned(upload.patient, visit.subject_id)
    assert "differ in scale" in warned(Patient(*PLANTED), visit.subject_id)
    assert "S0001" not in warned(Patient(*PLANTED), visit.subject_id)
    assert "already belongs to S0001" in warned(None, Identity(patient_id=PLANTED[2]))
    assert "another patient" in warned(upload.patient, Identity(last_name="FAKEC", patient_id="3"))
    own = Identity(last_name="FAKEB", first_name="Two", patient_id="2")
    assert "another date" in warned(upload.patient, own, DAY + dt.timedelta(days=1))
    assert warned(upload.patient, own) == ""


def test_another_grader_is_only_a_comparison_and_an_overruled_kind_holds(actor):
    image_id = uploads.upload(actor, tile_png(), f"{STEM}.png", 0.77).image_id
    analyses.analyse_image(actor, image_id)
    compared = uploads.compare_grader(actor, image_id, Grader.LAPE_LINEAR)
    assert compared.provenance["grader"] == "lape-linear"
    assert analyses.require_current(actor, image_id).grader == "cnn"

    images.set_kind(actor, image_id, ImageKind.VESSELS)
    uploads.upload(actor, tile_png(), f"{STEM}.png", 0.77)
    with zipfile.ZipFile(BytesIO(uploads.results_zip(actor, {image_id: "a"}))) as download:
        assert b"not-cones" in download.read("summary.csv")
        assert {"a/restored.png", "metricks/a.tif"} <= set(download.namelist())
