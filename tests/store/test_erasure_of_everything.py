"""A patient with something in every kind of record is erased, and then a backup is recovered."""

import io

import pytest
import shapely
from PIL import Image as Picture
from PIL.PngImagePlugin import PngInfo
from sqlalchemy import func, select

from aocore.io.sheets import Explanations
from aocore.services.cohort.sign_off import sign_off_visit
from aocore.services.context.pictures import PictureKind, add_picture
from aocore.services.intake import uploads
from aocore.services.intake.import_jobs import start_import
from aocore.services.intake.sheet_columns import SUBJECT_SHEET
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.patients import records, study_data
from aocore.services.visits.drawn_regions import add_image_regions
from aocore.store.tables import Subject, Visit, whole_schema
from aocore.visit.shapes import Region
from tests.fixtures.patients import DAY, PLANTED, planted_in, tile_png
from tests.intake.importing import SCALE, request, shot
from tests.store.test_erasure import back_up, go_back, names_left_in

# The tables that tell of the site, and of no one patient. Any other must hang off a patient.
OF_THE_SITE = {
    *("accounts", "logins", "audit", "settings", "known_files", "removals", "own_columns"),
    *("studies", "panelists", "site_models"),
}
NAME = " ".join(PLANTED)


def with_name_inside(png):
    note, saved = PngInfo(), io.BytesIO()
    note.add_text("Patient", NAME)
    Picture.open(io.BytesIO(png)).save(saved, "PNG", pnginfo=note)
    return saved.getvalue()


def filled_tables(store):
    with store.read() as db:
        tables = whole_schema().tables.values()
        return {t.name for t in tables if db.scalar(select(func.count()).select_from(t))}


def test_every_table_belongs_to_a_patient_or_is_known_to_be_the_sites():
    def goes_with_a_subject(table):
        owners = {key.column.table for key in table.foreign_keys if key.ondelete == "CASCADE"}
        return table.name == "subjects" or any(map(goes_with_a_subject, owners - {table}))

    tables = whole_schema().tables.values()
    assert {table.name for table in tables if not goes_with_a_subject(table)} == OF_THE_SITE


@pytest.fixture
def planted(actor, store):
    folder = "_".join(PLANTED[:2])
    sheet = f"Kennung,eye,Remark,AL\n{PLANTED[2]},OD,{NAME},24\nPLANTEDLAST,OD,{NAME},24".encode()
    wanted = request(
        (f"{folder}/{shot('_'.join(PLANTED))}", with_name_inside(tile_png())),
        (f"{folder}/{NAME} cut off.png", tile_png(1)[:100]),
        (f"{folder}/{NAME}.txt", NAME.encode()),
        subject_sheet=sheet,
        explained={SUBJECT_SHEET: Explanations(columns={"Kennung": "patient_id"})},
    )
    start_import(actor, wanted)
    drain(store, workers=0)
    dropped = uploads.upload(actor, with_name_inside(tile_png(3)), f"{NAME}.png", SCALE.um_per_px)
    uploads.save_to_visit(actor, [dropped.image_id], 1, "OS", DAY, {})
    study_data.set_trial_id(actor, 1, PLANTED[2])
    study_data.set_label(actor, 1, PLANTED[1])
    study_data.set_own_values(actor, Subject, 1, {"Next of kin": NAME})
    study_data.set_own_values(actor, Visit, 1, {"Note": NAME})
    add_picture(actor, 1, with_name_inside(tile_png(2)), PictureKind.INFRARED)
    add_image_regions(actor, 1, [Region(PLANTED[0], shapely.box(20, 20, 120, 120))])
    drain(store, workers=0)
    sign_off_visit(actor, 1)
    assert progress_of(actor).failures == ()
    return wanted


def test_nothing_is_left_of_a_patient_after_erasure_or_a_recovery(actor, store, planted):
    assert filled_tables(store) >= {
        *("identities", "subject_values", "visit_values", "fundus_pictures", "sign_offs"),
        *("drawn_regions", "region_measurements", "protocol_windows", "analyses", "jobs"),
    }
    backup = back_up(store)
    start_import(actor, planted)  # It waits, with its files' names and its uploads.
    during_import = back_up(store)
    drain(store, workers=0)
    go_back(store, backup)  # What this sets aside must go too.
    for step in (
        lambda: records.erase(actor, Subject, 1),
        lambda: go_back(store, backup),
        lambda: go_back(store, during_import),
    ):
        assert step()
        assert names_left_in(store.folder) == []
        assert planted_in(str(list(store.folder.rglob("*")))) == []
        assert list(store.files) == []
        assert filled_tables(store) <= OF_THE_SITE
