"""Backups by the server: their schedule, their state, and the job that makes and prunes them."""

import datetime as dt
import threading
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from aocore.errors import InputError, StoreError
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.jobs.job_queue import UNFINISHED, JobRun, background, enqueue, job
from aocore.services.upkeep.repairs import repair
from aocore.store import backup as backups
from aocore.store.erasure import clean_up_owed, earlier_copies, finish_erasures
from aocore.store.recovery import BACKUP_JOB
from aocore.store.site import SIMULATED, delete_setting, get_setting, put_setting
from aocore.store.tables import Job

MOST_DAYS_KEPT = 365
_SCHEDULE = "backup schedule"
_LAST_ASKED = "backup last asked for"
_LAST_FAILURE = "last backup failure"
_RETRY_AFTER = dt.timedelta(hours=1)
_OVERDUE_AFTER = dt.timedelta(days=2)
_LOOK_EVERY_S = 10


@dataclass(frozen=True)
class Schedule:
    """One backup a day, from `hour` local time. One is kept for each of the last `days_kept`."""

    folder: Path
    hour: int
    days_kept: int

    def last_due(self, now: dt.datetime) -> dt.datetime:
        today = now.replace(hour=self.hour, minute=0, second=0, microsecond=0)
        return today if today <= now else today - dt.timedelta(days=1)


@dataclass(frozen=True)
class BackupState:
    """`failure` says why the latest try failed, and `job_id` is a backup that is under way."""

    schedule: Schedule | None
    last_good: backups.GoodBackup | None
    is_overdue: bool
    failure: str | None
    job_id: int | None
    erasure_is_unfinished: bool
    earlier_copies: list[Path]


@reads(Permission.CONFIGURE)
def backup_state(call: Call) -> BackupState:
    saved = get_setting(call.db, _SCHEDULE)
    last_good = backups.last_good_backup(call.store)
    under_way = select(Job.id).where(Job.kind == BACKUP_JOB, Job.state.in_(UNFINISHED))
    return BackupState(
        schedule=saved and Schedule(Path(saved["folder"]), saved["hour"], saved["days_kept"]),
        last_good=last_good,
        is_overdue=last_good is None or _now() - last_good.made_at > _OVERDUE_AFTER,
        failure=get_setting(call.db, _LAST_FAILURE),
        job_id=call.db.scalar(under_way.limit(1)),
        erasure_is_unfinished=bool(clean_up_owed(call.store).keys() - {"backups"}),
        earlier_copies=earlier_copies(call.store.folder),
    )


@writes(Permission.CONFIGURE, "scheduled backups")
def schedule_backups(call: Call, typed_folder: str, hour: int, days_kept: int) -> None:
    """Have the server back up daily. The first backup to a new folder starts at once."""
    if get_setting(call.db, SIMULATED):
        raise InputError("The demo holds simulated data only, and is not backed up.")
    folder = Path(typed_folder.strip().strip('"'))  # Windows' "Copy as path" adds the quotes.
    if not (folder.is_absolute() and _is_folder(folder)):
        raise InputError(
            "There is no such folder on the computer that runs aocore. Give its full path."
        )
    backups.require_outside(call.store, folder)
    if hour not in range(24) or not 1 <= days_kept <= MOST_DAYS_KEPT:
        raise InputError(f"Choose an hour of the day, and from 1 to {MOST_DAYS_KEPT} days.")
    schedule = {"folder": str(folder.resolve()), "hour": hour, "days_kept": days_kept}
    put_setting(call.db, _SCHEDULE, schedule)
    delete_setting(call.db, _LAST_ASKED)
    call.about(f"daily at {hour:02d}:00, days kept: {days_kept}")
    back_up_if_due(call, _now())


@writes(Permission.CONFIGURE, "stopped scheduled backups")
def stop_backups(call: Call) -> None:
    delete_setting(call.db, _SCHEDULE)


@runs(Permission.CONFIGURE)
def back_up_now(actor: Actor) -> None:
    """Queue a backup to the schedule's folder, unless one is under way."""
    with actor.store.write() as db:
        state = backup_state(actor)
        if state.schedule is None:
            raise InputError("Choose a folder for the backups first.")
        if state.job_id is None:
            put_setting(db, _LAST_ASKED, _now().isoformat())
            enqueue(actor, _backup_job)


@runs(Permission.CONFIGURE)
def back_up_if_due(actor: Actor, now: dt.datetime) -> None:
    """Queue the day's backup if it is missing, as when the computer was off at that hour."""
    with actor.store.read() as db:
        state, asked_at = backup_state(actor), get_setting(db, _LAST_ASKED)
    schedule, last = state.schedule, state.last_good
    if schedule is None or state.job_id is not None:
        return
    if last and last.folder.parent == schedule.folder and last.made_at >= schedule.last_due(now):
        return
    if asked_at is None or abs(now - dt.datetime.fromisoformat(asked_at)) >= _RETRY_AFTER:
        back_up_now(actor)


@runs(Permission.CONFIGURE)
def back_up(
    actor: Actor, parent: Path, track: backups.Track = iter, may_be_pruned: bool = False
) -> tuple[Path, backups.Manifest]:
    """Make a verified backup. Raise, and keep the reason for the page, if it is not a good one."""
    try:
        backup, manifest, damage = backups.make_backup(actor.store, parent, track, may_be_pruned)
        actor.record("made a backup", backup.name)
        if lost := repair(actor, damage).lost_originals:
            raise StoreError(
                f"The backup {backup} is incomplete. Of the original images in the data folder, "
                f"{backups.describe_damage(lost)}. Run `aocore backup verify`."
            )
    except StoreError as error:
        _note_failure(actor, str(error))
        raise
    with actor.store.write() as db:
        delete_setting(db, _LAST_FAILURE)
    return backup, manifest


@job(BACKUP_JOB, "Backing up")
def _backup_job(run: JobRun) -> None:
    schedule = backup_state(run).schedule
    if schedule is None:
        return
    # Made anew, the folder of an unplugged disk could land on the computer's own.
    if not _is_folder(schedule.folder):
        _note_failure(run, f"{schedule.folder} cannot be found. Is its disk connected?")
        return
    stages = iter(((0.0, "copying"), (0.5, "reading it back")))

    def track(hashes: Collection[str]) -> Iterator[str]:
        start, stage = next(stages)
        for done, sha256 in enumerate(hashes):
            run.progress(start + 0.5 * done / len(hashes), stage)
            yield sha256

    back_up(run, schedule.folder, track, may_be_pruned=True)
    if pruned := backups.prune(run.store, schedule.folder, schedule.days_kept):
        run.record("deleted old backups", str(pruned))


@background
def _look_after_the_store(actor: Actor, stop: threading.Event) -> None:
    while not stop.wait(_LOOK_EVERY_S):
        backups.settle_unfinished_backup(actor.store)
        finish_erasures(actor.store)
        back_up_if_due(actor, _now())


def _note_failure(actor: Actor, reason: str) -> None:
    with actor.store.write() as db:
        put_setting(db, _LAST_FAILURE, f"The backup of {_now():%Y-%m-%d %H:%M} failed. {reason}")
        actor.record("failed to make a backup")


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:
        return False


def _now() -> dt.datetime:
    return dt.datetime.now().astimezone()
