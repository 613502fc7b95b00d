"""A grader's masked queue, and the queue of disagreements to adjudicate.

What `my_deck` returns goes to a grader's browser as it is, so it holds pictures and that grader's
own answers, and nothing else. A card's token is its place in the queue: a repeat has a new one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, exists, func, select, true

from aocore.errors import InputError, NotAllowedError
from aocore.quality.categories import Category
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.studies import masking
from aocore.store.grading_tables import (
    Adjudication,
    Grade,
    GradingAssignment,
    Panelist,
    Study,
    StudyWindow,
    WindowPicture,
)
from aocore.studies.reference import Basis

CARDS_AHEAD = 20
CARDS_BEHIND = 5
LOCKED = "That grade was not changed: grades are locked once the others' have been seen."
_MAX_ANSWER_ID_LENGTH = 32


@dataclass(frozen=True)
class Card:
    token: int
    png: bytes
    category: int | None
    votes: dict[int, str] = field(default_factory=dict)  # Graders' names, for adjudication alone.


@dataclass(frozen=True)
class Deck:
    """The last few cards answered, oldest first, then the next ones. `key` names the queue."""

    key: str
    cards: list[Card]
    done: int
    total: int


@dataclass(frozen=True)
class Answer:
    """A category for one card, or None to undo it. An `id` seen before is not saved again."""

    id: str
    token: int
    category: int | None

    def __post_init__(self) -> None:
        named = isinstance(self.id, str) and 0 < len(self.id) <= _MAX_ANSWER_ID_LENGTH
        if not (named and isinstance(self.token, int) and self.category in (None, *Category)):
            raise InputError("That is not a grade. Reload the page.")


@reads(Permission.GRADE)
def my_studies(call: Call) -> dict[int, str]:
    """Return the names by id of the studies this person grades in, unfinished ones first."""
    studies = (
        select(Study)
        .join(Panelist)
        .where(Panelist.name == call.name, ~Panelist.withdrawn)
        .order_by(masking.HAS_WINDOWS_LEFT.desc(), Study.id)
    )
    return {study.id: study.name for study in call.db.scalars(studies)}


@reads(Permission.GRADE)
def my_deck(call: Call, study_id: int) -> Deck | None:
    """Return this grader's cards, or None while the pictures are still being cut."""
    panelist = _me(call, study_id)
    mine = GradingAssignment.panelist_id == panelist.id
    cards = select(GradingAssignment.id, WindowPicture.png, GradingAssignment.category).where(mine)
    cards = cards.outerjoin(WindowPicture, WindowPicture.window_id == GradingAssignment.window_id)
    ahead = (
        cards.where(GradingAssignment.category.is_(None))
        .order_by(GradingAssignment.id)
        .limit(CARDS_AHEAD)
    )
    # Grades from a sheet are not for undoing: their windows were never on this screen.
    pressed = exists().where(Grade.turn_id == GradingAssignment.id, Grade.answer_id.is_not(None))
    latest = select(GradingAssignment.id).where(
        mine, GradingAssignment.category.is_not(None), pressed, ~_is_locked(panelist)
    )
    behind = cards.where(
        GradingAssignment.id.in_(latest.order_by(GradingAssignment.id.desc()).limit(CARDS_BEHIND))
    )
    rows = [*call.db.execute(behind.order_by(GradingAssignment.id)), *call.db.execute(ahead)]
    if any(row.png is None for row in rows):
        return None
    done, total = call.db.execute(
        select(func.count(GradingAssignment.category), func.count()).where(mine)
    ).one()
    key = f"grade-{call.get(Study, study_id).key}-{panelist.id}"
    return Deck(key, [Card(*row) for row in rows], done, total)


@writes(Permission.GRADE, "graded")
def save_grades(call: Call, study_id: int, answers: Sequence[Answer]) -> list[str]:
    """Save a grader's answers, and return a notice for each that came too late to count."""
    panelist = _me(call, study_id)
    call.about(f"study {study_id}")
    notices = []
    for answer in answers:
        turn = call.db.get(GradingAssignment, answer.token)
        if turn is None or call.db.scalar(select(Grade.id).filter_by(answer_id=answer.id)):
            continue  # Its subject has been erased, or it is saved already.
        if turn.panelist_id != panelist.id:
            raise NotAllowedError("That window is not in your queue.")
        locked = select(GradingAssignment.id).filter_by(id=turn.id).where(_is_locked(panelist))
        if turn.category is not None and call.db.scalar(locked):
            notices.append(LOCKED)
            continue
        turn.category = answer.category
        call.db.add(Grade(turn_id=turn.id, **_decision(call, turn.window_id, answer)))
    return notices


@reads(Permission.ADJUDICATE)
def disputed_deck(call: Call, study_id: int) -> Deck | None:
    """Return the windows that all have graded, but not alike; None while pictures are being cut."""
    status = masking.reference_status(call, study_id)
    disputed = status.index[status.basis == Basis.DISPUTED].tolist()
    settled = masking.adjudications(call, study_id)
    mine = [n for n, row in settled.items() if row.entered_by == call.name and row.answer_id]
    window_ids = [*mine[-CARDS_BEHIND:], *disputed[:CARDS_AHEAD]]
    cards = []
    for window_id, votes in masking.votes(call, study_id, window_ids).items():
        picture = call.db.get(WindowPicture, window_id)
        if picture is None:
            return None
        category = settled[window_id].category if window_id in settled else None
        cards.append(Card(window_id, picture.png, category, votes))
    key = f"adjudicate-{call.get(Study, study_id).key}-{call.name}"
    return Deck(key, cards, len(settled), len(settled) + len(disputed))


@writes(Permission.ADJUDICATE, "adjudicated")
def save_adjudications(call: Call, study_id: int, answers: Sequence[Answer]) -> list[str]:
    """Save decisions, and return a notice for each window that someone had already settled."""
    standing = masking.adjudications(call, study_id)
    call.about(f"study {study_id}")
    notices = []
    for answer in answers:
        window = call.db.get(StudyWindow, answer.token)
        if window is None or call.db.scalar(select(Adjudication.id).filter_by(answer_id=answer.id)):
            continue  # Its subject has been erased, or it is saved already.
        if window.study_id != study_id:
            raise InputError("That window is not in this study.")
        earlier = standing.get(window.id)
        # To change their own decision, a person undoes it first.
        if earlier and (answer.category or earlier.entered_by != call.name):
            notices.append(_already_settled(earlier, answer))
            continue
        decision = Adjudication(window_id=window.id, **_decision(call, window.id, answer))
        call.db.add(decision)
        if answer.category:
            standing[window.id] = decision
        else:
            standing.pop(window.id, None)
    return notices


def _already_settled(earlier: Adjudication, answer: Answer) -> str:
    settled = f"{earlier.entered_by} had just settled that window as category {earlier.category}"
    if answer.category == earlier.category:
        return f"{settled} too. You are both adjudicating this study."
    return (
        f"{settled}, and that stands: your {answer.category or 'undo'} was not saved. If you "
        "agree on another category, they can undo theirs, or you can import a corrected reference."
    )


def _is_locked(panelist: Panelist) -> ColumnElement[bool]:
    """Return the condition on a grader's assignments that their grade may no longer change.

    Graders discuss a disputed window together, whoever's screen it is on.
    """
    if panelist.unmasked_at:
        return true()
    return exists().where(Adjudication.window_id == GradingAssignment.window_id)


def _decision(call: Call, window_id: int, answer: Answer) -> dict[str, object]:
    # The audit trail names the window but not its grade: a masked administrator can read it.
    call.about(f"window {window_id}{'' if answer.category else ' undone'}")
    return {"category": answer.category, "entered_by": call.name, "answer_id": answer.id}


def _me(call: Call, study_id: int) -> Panelist:
    query = select(Panelist).filter_by(study_id=study_id, name=call.name, withdrawn=False)
    if (panelist := call.db.scalar(query)) is None:
        raise NotAllowedError("You are not a grader in this study.")
    return panelist
