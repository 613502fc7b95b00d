import datetime as dt
from dataclasses import replace

import pandas as pd
import pytest
import shapely
from sqlalchemy import select

from aocore.errors import InputError
from aocore.io.spreadsheets import csv_bytes
from aocore.quality.model import shipped_model
from aocore.services.analyse import analyses
from aocore.services.cohort.exports import export_tables
from aocore.services.cohort.sign_off import (
    REASONS_TO_REOPEN,
    describe_sign_off,
    reopen_visit,
    sign_off_of,
    sign_off_visit,
)
from aocore.services.jobs.workers import drain
from aocore.services.patients import records
from aocore.services.patients.subjects import set_factors
from aocore.services.visits import montage, window_edits
from aocore.store.sign_off_tables import SignedOffError
from aocore.store.tables import AuditEntry, Image, Subject
from tests.cohort.conftest import import_shots
from tests.fixtures.pages import ScriptedPage

pytestmark = pytest.mark.usefixtures("imported")
# It finds every window poor, so that a switch to it cannot go unnoticed.
STRICT = replace(shipped_model(), name="FAKE strict", bias=-1e3)


def exported(actor, visit_id):
    """Return the bytes of every exported row that belongs to one visit."""
    tables = export_tables(actor)
    rows = {name: t[t.visit_id == visit_id] for name, t in tables.items() if "visit_id" in t}
    about = tables["provenance"]
    rows["provenance"] = about[about.provenance_id.isin(rows["images"].provenance_id)]
    assert all(len(rows[name]) for name in ("visits", "images", "provenance"))
    return {name: csv_bytes(table) for name, table in rows.items()}


@pytest.mark.parametrize(("signed", "still_open"), [(1, 2), (2, 1)])
def test_a_signed_off_visit_s_export_outlives_a_model_switch(actor, signed, still_open):
    sign_off_visit(actor, signed)
    frozen, other = exported(actor, signed), exported(actor, still_open)
    assert b"4T" in frozen["regions"]
    assert b"4T" in frozen["windows"]

    analyses.activate_model(actor, STRICT)
    assert exported(actor, signed) == frozen
    drain(actor.store, workers=0)
    assert exported(actor, signed) == frozen
    assert exported(actor, still_open)["windows"] != other["windows"]
    assert analyses.visit_model(actor, signed) == shipped_model()
    methods = " ".join(export_tables(actor)["methods"].text)
    assert "FAKE strict" in methods
    assert "The results of 1 visit were frozen" in methods


def test_an_upgrade_passes_it_over_until_it_is_reopened(actor, store, monkeypatch):
    sign_off_visit(actor, 1)
    frozen = exported(actor, 1)
    assert actor.name in describe_sign_off(sign_off_of(actor, 1))
    with monkeypatch.context() as upgrade:
        upgrade.setattr(analyses, "model_sha256", lambda name: "another release's network")
        analyses.resume(actor)
    assert export_tables(actor)["visits"].pending.tolist() == [False, True]
    analyses.activate_model(actor, STRICT)
    drain(store, workers=0)
    assert exported(actor, 1) == frozen

    reopen_visit(actor, 1, REASONS_TO_REOPEN[0])
    with pytest.raises(InputError, match="once it is up to date"):
        sign_off_visit(actor, 1)
    drain(store, workers=0)
    assert b"FAKE strict" in exported(actor, 1)["windows"]
    with store.read() as db:
        entry = db.scalars(select(AuditEntry).filter_by(action="reopened a visit")).one()
    assert entry.actor == actor.name
    assert entry.about.startswith("visit 1 (S0001)")
    assert REASONS_TO_REOPEN[0] in entry.about


def test_corrections_edits_and_new_tiles_are_refused(actor, store, tmp_path):
    sign_off_visit(actor, 1)
    frozen = exported(actor, 1)
    window = export_tables(actor)["windows"].dropna(subset="cone_count").iloc[0]
    area = window_edits.EditArea(1, {int(window.image_id): shapely.box(90, 90, 155, 155)}, "4T")
    changes = [
        lambda: set_factors(actor, 1, {"axial_length_mm": 26}),
        lambda: records.move_visit(actor, 1, 1, eye="OS"),
        lambda: records.move_visit(actor, 2, 1, date=dt.date(2024, 1, 31)),
        lambda: records.erase(actor, Image, int(window.image_id)),
        lambda: window_edits.overrule_grade(actor, area, 2),
        lambda: montage.confirm_fovea(actor, 1, (10.0, 10.0)),
    ]
    for change in changes:
        with pytest.raises(SignedOffError, match="Reopen it"):
            change()
    report = import_shots(actor, tmp_path, ["20240131094500", "20240601093000"])
    assert "signed off" in str(report)
    montage.confirm_orientation(actor, x_names_retina=False, plus_y_is_superior=True)
    drain(store, workers=0)
    assert exported(actor, 1) == frozen
    assert len(export_tables(actor)["visits"]) == 3

    set_factors(actor, 1, {"acuity_letters": 80})  # No result depends on it.
    records.erase(actor, Subject, 1)
    pd.testing.assert_index_equal(export_tables(actor)["visits"].index, pd.RangeIndex(0))


def test_the_visit_page_signs_off_and_reopens(actor):
    page = ScriptedPage(actor, "visit")
    page.app.query_params["visit"] = "1"
    page.run().app.button(key="sign off 1").click()
    assert "Signed off by FAKE administrator" in page.run().text
    page.app.radio(key="reason to reopen 1").set_value(REASONS_TO_REOPEN[-1])
    page.run().app.button(key="reopen 1").click()
    page.run()
    assert sign_off_of(actor, 1) is None
