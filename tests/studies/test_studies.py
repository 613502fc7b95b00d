import numpy as np
import pandas as pd
import pytest
from sqlalchemy import delete, select

from aocore.errors import InputError
from aocore.services.jobs.workers import drain
from aocore.services.patients import subjects
from aocore.services.studies import grading, study_setup, study_windows
from aocore.services.studies.agreement import study_agreement
from aocore.store.grading_queries import graded_window_count
from aocore.store.grading_tables import Grade, WindowPicture
from aocore.store.tables import Subject
from aocore.store.visit_tables import ProtocolWindow
from tests.fixtures.grading import GRADERS, add_visits, grade_all, seen_by, start_study

RNG = np.random.default_rng(0)


def test_a_sample_draws_evenly_from_the_chosen_visits(actor, store):
    visit_ids = add_visits(actor, 3, 20)[:2]
    study_id = study_setup.create_study(actor, "FAKE", visit_ids, GRADERS, RNG, 20, 0.2)
    windows = seen_by(actor, "study_windows", study_id)
    assert windows.visit_id.value_counts().to_dict() == dict.fromkeys(visit_ids, 10)
    assert windows.image_id.value_counts().tolist() == [5] * 4
    assert not windows.visit_id.is_monotonic_increasing
    assert study_setup.study_status(actor, study_id).panel.total.tolist() == [24] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": " "}, "a name"),
        ({"visit_ids": []}, "at least one visit"),
        ({"graders": ["Reference"]}, "already in use"),
        ({"graders": ["FAKE", "fake"]}, "already in use"),
        ({"repeat_share": 0.9}, "hidden repeats"),
    ],
)
def test_a_faulty_study_is_refused_whole(actor, change, message):
    plan = {"name": "FAKE", "visit_ids": add_visits(actor, 1, 2), "graders": GRADERS, "rng": RNG}
    with pytest.raises(InputError, match=message):
        study_setup.create_study(actor, **plan | change)
    assert study_setup.list_studies(actor) == {}


def test_grades_keep_their_pixels_and_loci_when_the_visit_changes(actor, actor_as, store):
    [visit_id] = add_visits(actor, 1, 4)
    study_id = start_study(actor, [visit_id], GRADERS[:1])
    grade_all(actor_as("grader", GRADERS[0]), study_id, lambda turn: 2)
    before = seen_by(actor, "reference_grades")
    with store.write() as db:
        db.execute(delete(ProtocolWindow))
    subjects.set_factors(actor, visit_id, {"axial_length_mm": 27})
    pd.testing.assert_frame_equal(seen_by(actor, "reference_grades"), before)
    with store.read() as db:
        assert graded_window_count(db, visit_id) == 4
    assert set(before.locus) == {"10I"}


def test_the_latest_study_gives_the_reference_of_a_shared_window(actor, actor_as, store):
    visit_ids = add_visits(actor, 1, 4)
    for name, category in (("first", 2), ("second", 3)):
        study_id = start_study(actor, visit_ids, GRADERS[:1], name)
        grade_all(actor_as("grader", GRADERS[0]), study_id, lambda turn, c=category: c)
    assert seen_by(actor, "reference_grades").category.tolist() == [3] * 4
    assert len(seen_by(actor, "graders_grades")) == 8


def test_withdrawing_a_grader_frees_the_reference_and_keeps_their_grades(actor, actor_as, store):
    study_id = start_study(actor, add_visits(actor, 1, 4), GRADERS[:2])
    ann, bo = (actor_as("grader", name) for name in GRADERS[:2])
    grade_all(ann, study_id, lambda turn: 3)
    first = grading.my_deck(bo, study_id).cards[0]
    grading.save_grades(bo, study_id, [grading.Answer("a", first.token, 2)])

    def bases_with(names):
        study_setup.set_graders(actor, study_id, names, RNG)
        return study_setup.study_status(actor, study_id).bases

    assert bases_with(GRADERS[:1]) == {"unanimous": 4}
    assert grading.my_studies(bo) == {}
    assert set(seen_by(actor, "graders_grades").grader) == {ann.name}
    assert bases_with(GRADERS[:2]) == {"waiting": 3, "disputed": 1}


def test_only_an_ungraded_study_can_be_deleted_but_a_subject_can_be_erased(actor, actor_as, store):
    visit_ids = add_visits(actor, 2, 3)
    study_setup.delete_study(actor, start_study(actor, visit_ids, name="mistake"))
    study_id = start_study(actor, visit_ids)
    grade_all(actor_as("grader", GRADERS[0]), study_id, lambda turn: 3)
    with pytest.raises(InputError, match="has grades"):
        study_setup.delete_study(actor, study_id)
    with store.write() as db:
        db.execute(delete(Subject).filter_by(id=1))
        assert [len(db.scalars(select(table)).all()) for table in (Grade, WindowPicture)] == [3, 3]


def test_a_new_network_needs_the_windows_measured_again(actor, actor_as, monkeypatch):
    study_id = start_study(actor, add_visits(actor, 1, 4), GRADERS[:1])
    grade_all(actor_as("grader", GRADERS[0]), study_id, lambda turn: 3)
    monkeypatch.setattr(study_windows, "model_sha256", lambda name: "another release")
    assert not study_setup.study_status(actor, study_id).prepared
    with pytest.raises(InputError, match="this release's networks"):
        study_agreement(actor, study_id)
    study_setup.prepare_again(actor, study_id)
    drain(actor.store, workers=0)
    assert study_agreement(actor, study_id).matrices["CNN"].sum() == 4
