"""Running an import in the background, so that it outlives the tab and a restart."""

import datetime as dt
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Any

from sqlalchemy import select

from aocore.io.placements import Details
from aocore.io.sources import Source
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.intake.import_plan import ImportRequest
from aocore.services.intake.importing import import_plan
from aocore.services.jobs.job_queue import JobRun, enqueue, job
from aocore.store.database import reporting_faults
from aocore.store.tables import Job, utc_now

_TITLE = "Importing"
_UPLOADS = "uploads"
# A younger folder may still be filling, for a job that is about to be queued.
_ABANDONED_AFTER_S = 600


@runs(Permission.IMPORT)
def start_import(actor: Actor, request: ImportRequest) -> int:
    """Queue an import. Uploads wait in the data folder, under numbers, until it ends."""
    plan = request.plan()
    _remove_abandoned_uploads(actor)
    holding = actor.store.folder / _UPLOADS / secrets.token_hex(8)

    def on_disk(source: Source | None, name: str) -> str | None:
        if isinstance(source, bytes):
            holding.mkdir(parents=True, exist_ok=True)
            (holding / name).write_bytes(source)
            return str(holding / name)
        return str(source) if source else None

    # Unplaced files keep their place in the list, because messages number files by it.
    files = dict.fromkeys(map(str, plan.unplaced), "")
    try:
        with reporting_faults():
            for number, file in enumerate(plan.placed):
                files[str(file.name)] = on_disk(plan.files[file.name], str(number)) or ""
            sheets = [
                on_disk(request.image_sheet, "images"),
                on_disk(request.subject_sheet, "subjects"),
            ]
        day = request.form.visit_date
        form = asdict(request.form) | {"visit_date": day and day.isoformat()}
        return enqueue(actor, _import, files=files, form=form, sheets=sheets, holding=str(holding))
    except BaseException:
        shutil.rmtree(holding, ignore_errors=True)
        raise


@reads(Permission.IMPORT)
def latest_import(call: Call) -> int | None:
    """The job of the import that this person started last, unless it ended over a day ago."""
    theirs = select(Job.id).filter_by(title=_TITLE, requested_by=call.name)
    recent = Job.ended_at.is_(None) | (Job.ended_at > utc_now() - dt.timedelta(days=1))
    return call.db.scalar(theirs.where(recent).order_by(Job.id.desc()).limit(1))


def _remove_abandoned_uploads(actor: Actor) -> None:
    """A crash can leave uploads that no job will ever import."""
    with actor.store.read() as db:
        wanted = "".join(db.scalars(select(Job.arguments).filter_by(title=_TITLE, ended_at=None)))
    for folder in actor.store.folder.glob(f"{_UPLOADS}/*"):
        with suppress(OSError):
            is_old = time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S
            if is_old and folder.name not in wanted:
                shutil.rmtree(folder)


@job("import-files", _TITLE)
def _import(
    run: JobRun, files: dict[str, str], form: dict[str, Any], sheets: list[str | None], holding: str
) -> dict[str, Any]:
    day = form.pop("visit_date")
    request = ImportRequest(
        {PurePath(name): Path(path) for name, path in files.items()},
        Details(**form, visit_date=day and dt.date.fromisoformat(day)),
        *(Path(sheet) if sheet else None for sheet in sheets),
    )
    try:
        return asdict(import_plan(run, request.plan(), run.progress))
    finally:
        shutil.rmtree(holding, ignore_errors=True)
