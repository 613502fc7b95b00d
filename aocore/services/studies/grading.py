"""A grader's masked queue, and the queue of disagreements to adjudicate.

What `my_deck` returns goes to a grader's browser as it is, so it holds pictures and that grader's
own answers, and nothing else. A card's token is its place in the queue: a repeat has a new one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import exists, func, select

from aocore.errors import InputError, NotAllowedError
from aocore.quality.categories import Category
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.studies.study_setup import require_unmasked
from aocore.store.grading_queries import reference_status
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
    """Names by id of the studies this person grades in, unfinished ones first."""
    unfinished = exists().where(
        GradingAssignment.panelist_id == Panelist.id, GradingAssignment.category.is_(None)
    )
    studies = (
        select(Study)
        .join(Panelist)
        .where(Panelist.name == call.name, ~Panelist.withdrawn)
        .order_by(unfinished.desc(), Study.id)
    )
    return {study.id: study.name for study in call.db.scalars(studies)}


@reads(Permission.GRADE)
def my_deck(call: Call, study_id: int) -> Deck | None:
    """None while the pictures are still being cut."""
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
        mine, GradingAssignment.category.is_not(None), pressed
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
def save_grades(call: Call, study_id: int, answers: Sequence[Answer]) -> None:
    panelist = _me(call, study_id)
    call.about(f"study {study_id}")
    for answer in answers:
        turn = call.db.get(GradingAssignment, answer.token)
        if turn is None or call.db.scalar(select(Grade.id).filter_by(answer_id=answer.id)):
            continue  # Its subject has been erased, or it is saved already.
        if turn.panelist_id != panelist.id:
            raise NotAllowedError("That window is not in your queue.")
        turn.category = answer.category
        call.db.add(Grade(turn_id=turn.id, **_decision(call, turn.window_id, answer)))


@reads(Permission.ADJUDICATE)
def disputed_deck(call: Call, study_id: int) -> Deck | None:
    """The windows that all have graded, but not alike. None while pictures are being cut."""
    require_unmasked(call, study_id)
    status = reference_status(call.db, study_id)
    disputed = status.index[status.basis == Basis.DISPUTED].tolist()
    settled = status.category[status.basis == Basis.ADJUDICATED].to_dict()
    my_latest = (
        select(Adjudication.window_id)
        .where(Adjudication.entered_by == call.name, Adjudication.answer_id.is_not(None))
        .group_by(Adjudication.window_id)
        .order_by(func.max(Adjudication.id))
    )
    behind = [window for window in call.db.scalars(my_latest) if window in settled][-CARDS_BEHIND:]
    cards = []
    for window_id in [*behind, *disputed[:CARDS_AHEAD]]:
        picture = call.db.get(WindowPicture, window_id)
        if picture is None:
            return None
        votes = (
            select(GradingAssignment.category, func.group_concat(Panelist.name, ", "))
            .join(Panelist)
            .where(
                GradingAssignment.window_id == window_id,
                ~GradingAssignment.is_repeat,
                ~Panelist.withdrawn,
            )
            .group_by(GradingAssignment.category)
        )
        names = {category: names for category, names in call.db.execute(votes) if category}
        cards.append(Card(window_id, picture.png, settled.get(window_id), names))
    key = f"adjudicate-{call.get(Study, study_id).key}-{call.name}"
    return Deck(key, cards, len(settled), len(settled) + len(disputed))


@writes(Permission.ADJUDICATE, "adjudicated")
def save_adjudications(call: Call, study_id: int, answers: Sequence[Answer]) -> None:
    require_unmasked(call, study_id)
    call.about(f"study {study_id}")
    for answer in answers:
        window = call.db.get(StudyWindow, answer.token)
        if window is None or call.db.scalar(select(Adjudication.id).filter_by(answer_id=answer.id)):
            continue  # Its subject has been erased, or it is saved already.
        if window.study_id != study_id:
            raise InputError("That window is not in this study.")
        call.db.add(Adjudication(window_id=window.id, **_decision(call, window.id, answer)))


def _decision(call: Call, window_id: int, answer: Answer) -> dict[str, object]:
    # The audit trail names the window but not its grade: a masked administrator can read it.
    call.about(f"window {window_id}{'' if answer.category else ' undone'}")
    return {"category": answer.category, "entered_by": call.name, "answer_id": answer.id}


def _me(call: Call, study_id: int) -> Panelist:
    query = select(Panelist).filter_by(study_id=study_id, name=call.name, withdrawn=False)
    if (panelist := call.db.scalar(query)) is None:
        raise NotAllowedError("You are not a grader in this study.")
    return panelist
