import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import IntegrityError

from aocore.errors import InputError, NotAllowedError
from aocore.io.images import png_bytes
from aocore.services.studies.agreement import agreement_csv, study_agreement
from aocore.services.studies.grading import (
    LOCKED,
    Answer,
    disputed_deck,
    my_deck,
    save_adjudications,
    save_grades,
)
from aocore.services.studies.study_setup import set_graders
from aocore.store.grading_tables import Adjudication, Grade, GradingAssignment
from aocore.store.tables import AuditEntry, Job, StoredAnalysis
from tests.fixtures.grading import GRADERS, add_visits, grade_all, seen_by, start_study, tile


@pytest.fixture
def panel(actor_as):
    return [actor_as("grader", name) for name in GRADERS]


@pytest.fixture
def study_id(actor):
    return start_study(actor, add_visits(actor, 2, 5), repeat_share=0.2)


def log(store, table=Grade):
    with store.read() as db:
        return db.scalars(select(table.category).order_by(table.id)).all()


def test_each_grader_has_an_order_of_their_own_with_unmarked_repeats(panel, study_id):
    decks = [my_deck(grader, study_id) for grader in panel]
    orders = [tuple(card.png for card in deck.cards) for deck in decks]
    assert len(set(orders)) == 3
    assert sorted(Counter(orders[0]).values()) == [1] * 8 + [2] * 2
    assert np.diff([card.token for card in decks[0].cards]).tolist() == [1] * 11


def test_others_grades_change_nothing_that_a_grader_is_sent(panel, study_id):
    before = my_deck(panel[0], study_id)
    grade_all(panel[1], study_id, lambda turn: 2)
    assert my_deck(panel[0], study_id) == before


def test_an_answer_sent_again_is_saved_once_and_an_undo_erases_nothing(panel, study_id, store):
    token = my_deck(panel[0], study_id).cards[0].token
    answers = [Answer("a", token, 2), Answer("b", token, None), Answer("c", token, 3)]
    for sent in (answers[:1], answers[:2], answers, answers[:1]):
        save_grades(panel[0], study_id, sent)
    deck = my_deck(panel[0], study_id)
    assert (deck.done, deck.cards[0].token, deck.cards[0].category) == (1, token, 3)
    assert log(store) == [2, None, 3]
    for change in (update(Grade).values(category=1), delete(Grade)):
        with pytest.raises(IntegrityError, match="append-only"), store.write() as db:
            db.execute(change)


def test_a_grader_can_answer_only_their_own_queue(panel, actor_as, study_id, store):
    token = my_deck(panel[0], study_id).cards[0].token
    with pytest.raises(NotAllowedError, match="not in your queue"):
        save_grades(panel[1], study_id, [Answer("a", token, 2)])
    with pytest.raises(NotAllowedError, match="not a grader"):
        my_deck(actor_as("grader", "FAKE stranger"), study_id)
    with pytest.raises(InputError, match="not a grade"):
        Answer("a", token, 4)
    assert log(store) == []


@pytest.mark.parametrize("service", [disputed_deck, study_agreement])
def test_staff_who_grade_stay_masked_until_they_finish(service, panel, actor_as, study_id):
    for grader in panel[1:]:
        grade_all(grader, study_id, lambda turn: 2)
    ann = actor_as("administrator", GRADERS[0])
    with pytest.raises(NotAllowedError, match="masked grader"):
        service(ann, study_id)
    grade_all(ann, study_id, lambda turn: 2)
    assert service(ann, study_id)


def test_adjudication_settles_disputes_and_leaves_the_grades(actor, panel, study_id, store):
    grade_all(panel[0], study_id, lambda turn: 3)
    grade_all(panel[1], study_id, lambda turn: 2 if turn.is_repeat else 3)
    grade_all(panel[2], study_id, lambda turn: 2 if turn.window_id <= 2 else 3)
    deck = disputed_deck(actor, study_id)
    assert [card.token for card in deck.cards] == [1, 2]
    assert deck.cards[0].votes == {2: "FAKE Cy", 3: "FAKE Ann, FAKE Bo"}
    assert study_agreement(actor, study_id).matrices == {}

    answers = [Answer("a", 1, 3), Answer("b", 1, None), Answer("c", 1, 2), Answer("d", 2, 3)]
    save_adjudications(actor, study_id, answers)
    assert log(store, Adjudication) == [3, None, 2, 3]
    reference = seen_by(actor, "reference_grades")
    assert reference.category.tolist() == [2] + [3] * 9
    assert reference.basis.tolist() == ["adjudicated"] * 2 + ["unanimous"] * 8

    agreement = study_agreement(actor, study_id)
    assert agreement.matrices["FAKE Ann"].tolist() == [[0, 0, 0], [0, 0, 1], [0, 0, 9]]
    assert agreement.matrices["FAKE Cy"].tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 8]]
    assert agreement.matrices["CNN"].sum(axis=0).tolist() == [0, 4, 6]  # Blurred and sharp tiles.
    values = agreement.overall.set_index(["statistic", "grader_a", "grader_b"]).value
    assert values["complete_agreement", "", ""] == 0.8
    assert values["repeat_agreement"].tolist() == [1, 0, 1]
    assert set(agreement.by_group) == {"healthy", "FAKE disease"}


@pytest.fixture
def split_study(panel, study_id):
    """Everyone has finished, and Cy differs from the others on windows 1 and 2."""
    for grader in panel[:2]:
        grade_all(grader, study_id, lambda turn: 3)
    grade_all(panel[2], study_id, lambda turn: 2 if turn.window_id <= 2 else 3)
    return study_id


def test_grades_lock_once_their_grader_has_seen_the_others(actor, actor_as, split_study, store):
    cy = actor_as("researcher", GRADERS[2])
    last = my_deck(cy, split_study).cards[-1]
    regrade = [Answer("undo", last.token, None), Answer("again", last.token, last.category)]
    assert save_grades(cy, split_study, regrade) == []
    before, grades = agreement_csv(actor, split_study), log(store)

    disputed_deck(cy, split_study)
    assert my_deck(cy, split_study).cards == []
    regrade = [Answer("late undo", last.token, None), Answer("late", last.token, 1)]
    assert save_grades(cy, split_study, regrade) == [LOCKED, LOCKED]
    assert (agreement_csv(actor, split_study), log(store)) == (before, grades)


def test_a_grade_locks_once_its_window_has_been_discussed(actor, panel, split_study, store):
    save_adjudications(actor, split_study, [Answer("a", 1, 3)])
    with store.read() as db:
        token = db.scalar(select(GradingAssignment.id).filter_by(window_id=1, category=2))
    assert save_grades(panel[2], split_study, [Answer("late", token, 3)]) == [LOCKED]


def test_the_second_to_adjudicate_a_window_is_told(actor, actor_as, split_study, store):
    second = actor_as("clinician")
    assert save_adjudications(actor, split_study, [Answer("a", 1, 3)]) == []
    answers = [Answer("b", 1, 2), Answer("c", 1, None), Answer("d", 2, 2)]
    changing, undoing = save_adjudications(second, split_study, answers)
    assert f"{actor.name} had just settled that window as category 3" in changing
    assert "your undo was not saved" in undoing
    assert log(store, Adjudication) == [3, 2]


def test_a_late_grader_leaves_nobody_scored_on_the_hard_windows(actor, actor_as, split_study):
    save_adjudications(actor, split_study, [Answer("a", 1, 2), Answer("b", 2, 2)])
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="has adjudicated"):
        set_graders(actor, split_study, [*GRADERS, actor.name], rng)
    set_graders(actor, split_study, [*GRADERS, "FAKE Di"], rng)
    waiting = study_agreement(actor, split_study)
    assert (waiting.scored, waiting.matrices) == (0, {})
    assert "reference" not in set(waiting.overall.grader_b)

    grade_all(actor_as("grader", "FAKE Di"), split_study, lambda turn: 3)
    matrix = study_agreement(actor, split_study).matrices["FAKE Ann"]
    assert matrix.trace() / matrix.sum() == 0.8


def test_a_sole_grader_is_not_scored_against_their_own_grades(actor, split_study):
    set_graders(actor, split_study, GRADERS[:1], np.random.default_rng(0))
    agreement = study_agreement(actor, split_study)
    scored = agreement.overall.query("grader_b == 'reference'").grader_a
    assert GRADERS[0] not in {*scored, *agreement.matrices}
    assert "CNN" in set(scored)
    assert b"Shipped model" in agreement_csv(actor, split_study)


def test_leaving_a_study_to_look_bars_the_way_back(actor_as, panel, study_id):
    ann, rng = actor_as("researcher", GRADERS[0]), np.random.default_rng(0)
    grade_all(panel[1], study_id, lambda turn: 2)
    set_graders(ann, study_id, GRADERS[1:], rng)
    study_agreement(ann, study_id)
    with pytest.raises(InputError, match="cannot return"):
        set_graders(ann, study_id, GRADERS, rng)


def test_eight_graders_lose_nothing_during_an_import(actor, actor_as, store, tmp_path):
    names = [f"FAKE grader {number}" for number in range(8)]
    study_id = start_study(actor, add_visits(actor, 1, 20), names)
    folder = tmp_path / "exports"
    folder.mkdir()
    shots = 6
    for number in range(shots):
        name = f"OD_2024020{number + 1}093000_X4.0T_Y0.0_Z30.0_FAKELAST_Fakefirst_9{number}.png"
        (folder / name).write_bytes(png_bytes(np.roll(tile(True), number + 1, axis=1)))
    imported = threading.Event()

    def press_keys(name):
        grader, pressed = actor_as("grader", name), []
        cards = my_deck(grader, study_id).cards
        while not imported.wait(0.25):
            press = len(pressed)
            pressed.append(Answer(f"{name} {press}", cards[press % 20].token, press % 3 + 1))
            save_grades(grader, study_id, pressed[-1:])
        return pressed

    with ThreadPoolExecutor(len(names)) as pool:
        working = pool.map(press_keys, names)
        command = [sys.executable, "-m", "aocore", "import", folder, "--um-per-px=0.7726"]
        result = subprocess.run(command, capture_output=True, text=True)
        imported.set()
        pressed = {a.id: (a.token, a.category) for answers in working for a in answers}

    assert result.returncode == 0, result.stderr
    with store.read() as db:
        assert {g.answer_id: (g.turn_id, g.category) for g in db.scalars(select(Grade))} == pressed
        assert db.scalar(select(func.count()).select_from(StoredAnalysis)) >= shots
        first_image, last_analysis = (
            db.scalar(select(func.min(AuditEntry.at)).where(AuditEntry.actor.like("%command%"))),
            db.scalar(select(func.max(Job.ended_at))),
        )
        during = select(Grade.entered_by).where(Grade.at.between(first_image, last_analysis))
        assert set(db.scalars(during)) == set(names)
