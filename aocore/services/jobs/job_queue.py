"""Declaring and queueing long work. `workers` runs it.

The queue is a table, so a job is saved in the same transaction as the change that calls for it, and
stays there until it ends. huey deletes a task before running it, and would lose it in a crash.
"""

import importlib
import json
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Select, func, insert, select, update

from aocore.services.auth.access import Actor, Call, Permission, reads
from aocore.store.tables import Image, Job, JobState

UNFINISHED = (JobState.WAITING, JobState.RUNNING)
# Every module that declares a job or a background task, the most used first.
DECLARING_MODULES = (
    "aocore.services.analyse.analyses",
    "aocore.services.visits.montage",
    "aocore.services.visits.eye_updates",
    "aocore.services.intake.import_jobs",
    "aocore.services.check.watcher",
    "aocore.services.studies.study_windows",
    "aocore.services.studies.site_models",
    "aocore.services.upkeep.backups",
    "aocore.services.demo",
)
BackgroundTask = Callable[[Actor, threading.Event], None]

_REPORT_EVERY_S = 0.25
_FUNCTION_BY_NAME: dict[str, Callable[..., Any]] = {}
_NAME_AND_TITLE: dict[Callable[..., Any], tuple[str, str]] = {}
_ON_VISIT_CHANGE: list[Callable[..., Any]] = []
_BACKGROUND: list[BackgroundTask] = []


@dataclass(frozen=True, kw_only=True)
class JobRun(Actor):
    """The actor that a job runs as. Permission was checked when the job was asked for."""

    job_id: int
    _next_report: list[float] = field(default_factory=lambda: [0.0])

    def progress(self, share: float, message: str = "") -> None:
        """Call it as often as is handy: a few reports a second are saved."""
        if time.monotonic() < self._next_report[0]:
            return
        self._next_report[0] = time.monotonic() + _REPORT_EVERY_S
        with self.store.write() as db:
            db.execute(update(Job).filter_by(id=self.job_id).values(share=share, message=message))


@dataclass(frozen=True)
class Progress:
    busy: bool
    share: float = 1.0
    text: str = ""
    failures: tuple[str, ...] = ()
    result: Any = None


def job[JobFunction: Callable[..., Any]](
    name: str, title: str, *, on_visit_change: bool = False
) -> Callable[[JobFunction], JobFunction]:
    """Declare `function(run, **arguments)` a job. After a crash it runs again from the start.

    Queued jobs are stored by `name` and arguments, so a change to either needs a migration.
    With `on_visit_change` it is queued, with a `visit_id`, whenever a visit's images change.
    """

    def declare(function: JobFunction) -> JobFunction:
        _FUNCTION_BY_NAME[name] = function
        _NAME_AND_TITLE[function] = name, title
        if on_visit_change:
            _ON_VISIT_CHANGE.append(function)
        return function

    return declare


def background(task: BackgroundTask) -> BackgroundTask:
    """Declare `task(actor, stop)` a thread that the server runs until it sets `stop`."""
    _BACKGROUND.append(task)
    return task


def background_tasks() -> list[BackgroundTask]:
    _import_declarations()
    return _BACKGROUND


def job_function(name: str) -> Callable[..., Any]:
    """Return the job of this name, importing no more modules than it takes to find it."""
    for module in DECLARING_MODULES:
        if name not in _FUNCTION_BY_NAME:
            importlib.import_module(module)
    return _FUNCTION_BY_NAME[name]


def _import_declarations() -> None:
    for module in DECLARING_MODULES:
        importlib.import_module(module)


def enqueue(
    actor: Actor, function: Callable[..., Any], *, live: bool = False, **arguments: Any
) -> int:
    """Queue a job, unless the same one already waits. A live job never waits behind a batch.

    An argument named `image_id` or `visit_id` ties the job to that record, and a visit's jobs wait
    for those of its images.
    """
    return enqueue_each(actor, function, [arguments], live=live)[0]


def enqueue_each(
    actor: Actor, function: Callable[..., Any], calls: Sequence[dict[str, Any]], live: bool = False
) -> list[int]:
    """Queue a job for each set of arguments, in a few statements however many there are."""
    kind, title = _NAME_AND_TITLE[function]
    by_text = {json.dumps(arguments, sort_keys=True): arguments for arguments in calls}
    waiting = (Job.kind == kind, Job.state == JobState.WAITING, Job.arguments.in_(_each(by_text)))
    common = {"kind": kind, "title": title, "requested_by": actor.name, "live": live}
    with actor.store.write() as db:
        known = set(db.scalars(select(Job.arguments).where(*waiting)))
        new = [
            {
                "arguments": text,
                **{key: call.get(key) for key in ("image_id", "visit_id")},
                **common,
            }
            for text, call in by_text.items()
            if text not in known
        ]
        if new:
            db.connection().execute(insert(Job), new)
        its_visit = select(Image.visit_id).where(Image.id == Job.image_id).scalar_subquery()
        changes = {"live": Job.live | live, "visit_id": func.coalesce(its_visit, Job.visit_id)}
        queued = update(Job).where(*waiting).values(changes).returning(Job.id)
        return sorted(db.connection().scalars(queued))


def _each(texts: Iterable[str]) -> Select:
    """One bound value in place of a list, which SQLite limits in length."""
    return select(func.json_each(json.dumps(list(texts))).table_valued("value"))


def visit_changed(actor: Actor, *visit_ids: int | None) -> None:
    """Queue the rebuilding of all that is derived from these visits' images."""
    if calls := [{"visit_id": visit_id} for visit_id in visit_ids if visit_id is not None]:
        _import_declarations()
        for function in _ON_VISIT_CHANGE:
            enqueue_each(actor, function, calls)


@reads(Permission.VIEW_RESULTS)
def progress_of(
    call: Call, job_id: int | None = None, visit_id: int | None = None, image_id: int | None = None
) -> Progress:
    """How far one job is, or a visit's or an image's jobs, or else the whole queue."""
    wanted = ((Job.id, job_id), (Job.visit_id, visit_id), (Job.image_id, image_id))
    scope = [column == value for column, value in wanted if value is not None]
    unfinished = [*scope, Job.state.in_(UNFINISHED)]
    left, running_share, since = call.db.execute(
        select(func.count(), func.total(Job.share), func.min(Job.requested_at)).where(*unfinished)
    ).one()
    if not left:
        failures = select(Job.title, Job.message).where(*scope, Job.state == JobState.FAILED)
        return Progress(
            busy=False,
            failures=tuple(f"{t} failed. {m}" for t, m in call.db.execute(failures.distinct())),
            result=call.db.scalar(select(Job.result).where(Job.id == job_id)),
        )
    ended = call.db.execute(select(func.count()).where(*scope, Job.ended_at >= since)).scalar_one()
    current = call.db.execute(
        select(Job.title, Job.message, Job.state)
        .where(*unfinished)
        .order_by(Job.state, Job.id)
        .limit(1)
    ).one()
    text = f"{current.title}: {current.message}" if current.message else current.title
    if current.state == JobState.WAITING:
        text += " (waiting)"
    if left > 1:
        text += f" · {left} steps left"
    return Progress(busy=True, share=(ended + running_share) / (ended + left), text=text)
