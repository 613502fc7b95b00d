import numpy as np
import pytest
from sqlalchemy import select, update

from aocore.cohort.selection import Selection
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


def test_two_models_are_never_pooled(actor):
    change(
        actor.store, ProtocolWindow, ProtocolWindow.visit_id == 4, model="ours", model_sha256="1"
    )
    sizes = {s.label: len(graded_windows(actor, s, Selection())) for s in grade_sources(actor)}
    assert sizes == {
        "Model grades (simulated rows)": 3 * 205,
        "Model grades (ours)": 205,
        "Human reference grades": 0,
    }


def test_an_overruling_stays_out_of_the_model_s_grades(actor):
    poor = ProtocolWindow.category == 2
    change(actor.store, ProtocolWindow, poor, overruled_category=3, density_per_mm2=1.0)
    windows = graded_windows(actor, grade_sources(actor)[0], Selection(), ["density_per_mm2"])
    assert (windows.category == 2).any()
    assert windows.density_per_mm2.min() > 1


def test_the_reference_holds_settled_windows_with_the_densities_of_their_own_pixels(actor, study):
    def reference():
        return graded_windows(actor, HUMAN_REFERENCE, Selection(), ["density_per_mm2", "cause"])

    assert reference().category.tolist() == [2, 3]
    assert reference().density_per_mm2.notna().tolist() == [False, True]
    assert export_tables(actor)["windows"].reference_category.dropna().tolist() == [2, 3]

    change(actor.store, ProtocolWindow, top_px=ProtocolWindow.top_px + 9)
    assert reference().category.tolist() == [2, 3]
    assert reference().density_per_mm2.isna().all()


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
    assert set(graded_windows(actor, grade_sources(actor)[0], Selection()).visit_id) == {4}
