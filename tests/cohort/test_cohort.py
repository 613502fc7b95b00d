import numpy as np
import pytest
from sqlalchemy import select, update

from aocore.io.spreadsheets import csv_bytes
from aocore.services.cohort.cohort_tables import (
    HUMAN_REFERENCE,
    grade_sources,
    graded_windows,
    visits_for_statistics,
)
from aocore.services.cohort.exports import export_tables
from aocore.store.grading_tables import GradingAssignment, Panelist, Study, StudyWindow
from aocore.store.site import SIMULATED, put_setting
from aocore.store.tables import Image, StoredAnalysis, Visit
from aocore.store.visit_tables import ProtocolWindow
from aocore.studies.agreement import agreement_table
from benchmarks.large_store import fill_store

FROZEN = (
    "visit_id",
    "image_id",
    "left_px",
    "top_px",
    "size_px",
    "locus",
    "eccentricity_deg",
    "position",
)


@pytest.fixture(autouse=True)
def _four_subjects(store):
    fill_store(store, 4, np.random.default_rng(0))


@pytest.fixture
def study(store):
    """Of three windows with a density, two graders call one poor and one good, and split on one."""
    with store.write() as db:
        db.add(Study(id=1, name="FAKE study", repeat_share=0, created_by="FAKE lead"))
        db.flush()
        db.add_all(Panelist(id=n, study_id=1, name=f"FAKE grader {n}") for n in (1, 2))
        measured = select(ProtocolWindow).where(ProtocolWindow.density_per_mm2 > 0).limit(3)
        for window, grades in zip(
            db.scalars(measured).all(), [(2, 2), (3, 3), (2, 3)], strict=True
        ):
            db.add(frozen := StudyWindow(study_id=1, **{n: getattr(window, n) for n in FROZEN}))
            db.flush()
            for grader, category in enumerate(grades, 1):
                db.add(
                    GradingAssignment(
                        panelist_id=grader, window_id=frozen.id, is_repeat=False, category=category
                    )
                )


def change(store, table, *where, **values):
    with store.write() as db:
        db.execute(update(table).where(*where).values(**values))


def windows_of(actor, source=None, *columns):
    visits, _ = visits_for_statistics(actor)
    return graded_windows(actor, visits, source or grade_sources(visits)[0], columns)


def test_two_models_are_never_pooled(actor):
    change(actor.store, StoredAnalysis, StoredAnalysis.image_id > 60, model="ours")
    sources = grade_sources(visits_for_statistics(actor)[0])
    assert {source.label: len(windows_of(actor, source)) for source in sources} == {
        "Model grades: simulated rows (00000000)": 3 * 205,
        "Model grades: ours (00000000)": 205,
        "Human reference grades": 0,
    }


def test_the_model_s_grades_are_the_stored_ones_whatever_a_clinician_overrules(actor):
    change(actor.store, ProtocolWindow, ProtocolWindow.category == 2, overruled_category=3)
    change(actor.store, ProtocolWindow, ProtocolWindow.id == 7, lape=None)
    columns = ["visit_id", "subject", "category", "meridian", "lape", "age"]
    windows = windows_of(actor, None, *columns[3:])[columns]
    assert (windows.category == 2).any()
    assert csv_bytes(windows, decimals=6) == csv_bytes(
        export_tables(actor)["windows"][columns], decimals=6
    )


def test_the_reference_holds_settled_windows_with_the_measures_of_their_own_pixels(actor, study):
    def reference():
        return windows_of(actor, HUMAN_REFERENCE, "contrast_before")

    assert reference().category.tolist() == [2, 3]
    assert reference().contrast_before.notna().all()
    exported = export_tables(actor)["windows"]
    assert exported.reference_category.dropna().tolist() == [2, 3]

    change(actor.store, ProtocolWindow, top_px=ProtocolWindow.top_px + 9)
    assert reference().category.tolist() == [2, 3]
    assert reference().contrast_before.isna().all()


def test_exported_grades_hide_the_graders_and_give_their_agreement(actor, study):
    grades = export_tables(actor)["grades"]
    assert grades.grader.value_counts().to_dict() == {"G1": 3, "G2": 3, "reference": 2}
    table = agreement_table(grades[["window", "grader", "category"]]).set_index("statistic")
    assert table.value["complete_agreement"] == pytest.approx(2 / 3)


def test_statistics_set_aside_what_would_mislead(actor):
    with actor.store.write() as db:
        put_setting(db, SIMULATED, False)
    change(actor.store, Visit, Visit.id == 1, subject_id=None)
    change(actor.store, Image, Image.id == 21, simulated=True)
    change(actor.store, StoredAnalysis, StoredAnalysis.image_id == 41, stale=True)
    visits, set_aside = visits_for_statistics(actor)
    assert visits.visit_id.tolist() == [4]
    assert set_aside.rows.tolist() == [1, 1, 1]
    assert set(windows_of(actor).visit_id) == {4}
