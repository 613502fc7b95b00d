import datetime as dt

import pytest
from sqlalchemy import func, select

from aocore.errors import InputError
from aocore.services.analyse import analyses, images
from aocore.services.caches import erasable_cache
from aocore.services.jobs.job_queue import progress_of
from aocore.services.jobs.workers import drain
from aocore.services.patients import records, subjects
from aocore.store.grading_tables import Grade, StudyWindow
from aocore.store.tables import AuditEntry, Identity, Subject, Visit, whole_schema
from tests.fixtures.grading import add_visits, grade_all, start_study
from tests.fixtures.patients import DAY, add_patient, planted_in, rows

OTHER = ("FAKELAST", "Fakefirst", "F2")


def test_erasing_leaves_no_trace_of_one_subject_and_all_of_another(actor, store):
    _, kept = add_patient(actor, seed=1, names=OTHER)
    drain(store, workers=0)
    files_of_other = set(store.files)
    visit, image = add_patient(actor)
    drain(store, workers=0)
    subjects.set_factors(actor, visit.id, {"axial_length_mm": 25})
    analyses.analyse_image(actor, image.id)  # This leaves the earlier result's files behind.
    cached = erasable_cache(1)(lambda: images.load_original(actor, image.id))
    cached()

    records.erase(actor, Subject, visit.subject_id)
    assert set(store.files) == files_of_other
    assert not any(planted_in(path.read_bytes()) for path in store.folder.glob("*.sqlite*"))
    with pytest.raises(InputError, match="erased"):
        cached()
    assert analyses.load_analysis(actor, kept.id).usable_share > 0
    last = rows(store, AuditEntry)[-1]
    assert (last.actor, last.action, last.about) == (actor.name, "erased", "S0002")
    assert subjects.create_subject(actor).code == "S0003"


def test_erasing_takes_append_only_grades_along(actor, store):
    grade_all(actor, start_study(actor, add_visits(actor, 1, 4), [actor.name]), lambda _: 3)
    records.erase(actor, Subject, rows(store, Subject)[0].id)
    with store.read() as db:
        tables = whole_schema().tables.items()
        left = {
            name for name, table in tables if db.scalar(select(func.count()).select_from(table))
        }
    assert left == {"audit", "studies", "panelists", "removals", "settings"}


def test_a_visit_moves_to_its_right_subject_eye_and_date(actor, store):
    visit, image = add_patient(actor)
    other, _ = add_patient(actor, seed=1, names=OTHER)
    drain(store, workers=0)
    before = analyses.load_windows(actor, image.id)["eccentricity_deg"]
    day = DAY + dt.timedelta(days=1)
    assert records.move_visit(actor, visit.id, other.subject_id, "OS", day) == visit.id
    drain(store, workers=0)
    moved = subjects.get_visit(actor, visit.id)
    assert (moved.subject_id, moved.eye, moved.date) == (other.subject_id, "OS", day)
    after = analyses.load_windows(actor, image.id)["eccentricity_deg"]
    assert before[0] > before[3]  # Temporal retina is to the left in a right eye.
    assert after[0] < after[3]


def test_merging_joins_twin_visits_and_keeps_spellings_factors_and_grades(actor, store):
    kept, image = add_patient(actor, age=40)
    (duplicate_id,) = add_visits(actor, 1, 4)
    grade_all(actor, start_study(actor, [duplicate_id], [actor.name]), lambda _: 3)
    subjects.set_factors(actor, duplicate_id, {"axial_length_mm": 25})

    records.merge_subjects(
        actor, subjects.get_visit(actor, duplicate_id).subject_id, kept.subject_id
    )
    drain(store, workers=0)
    (visit,) = rows(store, Visit)
    assert (visit.id, visit.age, visit.axial_length_mm, visit.group) == (kept.id, 40, 25, "healthy")
    assert [identity.subject_id for identity in rows(store, Identity)] == [kept.subject_id] * 2
    assert len(images.visit_images(actor, kept.id)) == 3
    assert [window.visit_id for window in rows(store, StudyWindow)] == [kept.id] * 4
    assert len(rows(store, Grade)) == 4
    assert analyses.stored_analysis(actor, image.id).scale_source == "bennett"
    assert progress_of(actor).failures == ()


def test_visits_that_disagree_are_not_merged_on_a_guess(actor, store):
    first, _ = add_patient(actor, axial_length_mm=23)
    second, _ = add_patient(actor, seed=1, names=OTHER, axial_length_mm=25)
    with pytest.raises(InputError, match="differ in Axial length"):
        records.merge_subjects(actor, second.subject_id, first.subject_id)
    assert (len(rows(store, Subject)), len(rows(store, Visit))) == (2, 2)


@pytest.mark.parametrize(
    ("to_other", "eye", "keep", "expected"),
    [
        (True, "OD", False, (None, None, 34)),
        (True, "OD", True, (27.5, "FAKE group", 74)),
        (False, "OS", False, (None, "FAKE group", 74)),
        (False, "OD", False, (27.5, "FAKE group", 74)),
    ],
)
def test_the_wrong_persons_or_eyes_factors_do_not_move(actor, to_other, eye, keep, expected):
    visit, _ = add_patient(actor, axial_length_mm=27.5, group="FAKE group", age=74)
    other = subjects.create_subject(actor, Identity(birth_date=dt.date(1990, 1, 1)))
    owner = other.id if to_other else visit.subject_id
    records.move_visit(actor, visit.id, owner, eye, DAY + dt.timedelta(1), keep)
    moved = subjects.get_visit(actor, visit.id)
    assert (moved.axial_length_mm, moved.group, moved.age) == expected


def test_a_corrected_birth_date_corrects_the_age_that_came_from_it(actor):
    visit, _ = add_patient(actor)
    for year, age in ((1950, 73), (1990, 33)):
        subjects.set_identities(actor, visit.subject_id, [Identity(birth_date=dt.date(year, 6, 1))])
        assert subjects.get_visit(actor, visit.id).age == age


def test_a_group_keeps_its_first_spelling(actor):
    add_patient(actor, group="AMD")
    visit, _ = add_patient(actor, seed=1, names=OTHER, group="amd")
    assert subjects.get_visit(actor, visit.id).group == "AMD"


def test_images_move_to_another_visit_with_their_grades(actor, store):
    (former_id,) = add_visits(actor, 1, 4)
    grade_all(actor, start_study(actor, [former_id], [actor.name]), lambda _: 3)
    visit, _ = add_patient(actor, axial_length_mm=25)
    moved = [image.id for image in images.visit_images(actor, former_id)]
    records.move_images(actor, moved, visit.id)
    records.erase(actor, Visit, former_id)
    drain(store, workers=0)
    assert {*moved} < {image.id for image in images.visit_images(actor, visit.id)}
    assert len(rows(store, Grade)) == 4
    assert analyses.stored_analysis(actor, moved[0]).scale_source == "bennett"
    assert progress_of(actor).failures == ()
