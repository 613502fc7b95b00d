"""Running an import in the background, so that it outlives the tab and a restart."""

import datetime as dt
import secrets
import shutil
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path, PurePath
from typing import Any

from sqlalchemy import select

from aocore.io.placements import Details
from aocore.io.sheets import Explanations
from aocore.io.sources import Source
from aocore.services.auth.access import Actor, Call, Permission, Role, reads, runs
from aocore.services.intake.import_account import ImportAccount
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.importing import run_import
from aocore.services.jobs.job_queue import JobRun, enqueue, job
from aocore.store.database import reporting_faults
from aocore.store.erasure import UPLOADS
from aocore.store.tables import Job, utc_now

_TITLE = "Importing"
# A younger folder may still be filling, for a job that is about to be queued.
_ABANDONED_AFTER_S = 600


@runs(Permission.IMPORT)
def start_import(actor: Actor, request: ImportRequest) -> int:
    """Queue an import. Uploads wait in the data folder, under numbers, until it ends."""
    if request.move:
        actor.require(Permission.CORRECT_RECORDS)
    _remove_abandoned_uploads(actor)
    holding = actor.store.folder / UPLOADS / secrets.token_hex(8)

    def on_disk(source: Source | None, name: str) -> str | None:
        if isinstance(source, bytes):
            holding.mkdir(parents=True, exist_ok=True)
            (holding / name).write_bytes(source)
            return str(holding / name)
        return str(source) if source else None

    try:
        with reporting_faults():
            numbered = enumerate(request.files.items())
            files = {str(name): on_disk(source, str(number)) for number, (name, source) in numbered}
            sheets = [
                on_disk(request.image_sheet, "images"),
                on_disk(request.subject_sheet, "subjects"),
            ]
        day = request.form.visit_date
        return enqueue(
            actor,
            _import,
            files=files,
            form=asdict(request.form) | {"visit_date": day and day.isoformat()},
            sheets=sheets,
            holding=str(holding),
            explained={title: asdict(said) for title, said in request.explained.items()},
            id_part=request.id_part,
            move=request.move,
            role=actor.role,
        )
    except BaseException:
        shutil.rmtree(holding, ignore_errors=True)
        raise


@reads(Permission.IMPORT)
def latest_import(call: Call) -> int | None:
    """Return the job of this person's last import, unless it ended over a day ago."""
    theirs = select(Job.id).filter_by(title=_TITLE, requested_by=call.name)
    recent = Job.ended_at.is_(None) | (Job.ended_at > utc_now() - dt.timedelta(days=1))
    return call.db.scalar(theirs.where(recent).order_by(Job.id.desc()).limit(1))


def account_of(job_result: dict[str, Any]) -> ImportAccount | None:
    """Return an ended import's account. The reports of earlier releases hold none."""
    return ImportAccount.from_json(job_result) if "files" in job_result else None


def _remove_abandoned_uploads(actor: Actor) -> None:
    """Delete uploads that a crash has left, and that no job will ever import."""
    with actor.store.read() as db:
        wanted = "".join(db.scalars(select(Job.arguments).filter_by(title=_TITLE, ended_at=None)))
    for folder in actor.store.folder.glob(f"{UPLOADS}/*"):
        with suppress(OSError):
            is_old = time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_S
            if is_old and folder.name not in wanted:
                shutil.rmtree(folder)


@job("import-files", _TITLE)
def _import(
    run: JobRun,
    files: dict[str, str],
    form: dict[str, Any],
    sheets: list[str | None],
    holding: str,
    explained: dict[str, dict[str, Any]] | None = None,
    id_part: int | None = None,
    move: bool = False,
    role: str = Role.ADMINISTRATOR,
) -> dict[str, Any]:
    """Import in the role of the person who asked, so that the account shows what they may see."""
    day = form.pop("visit_date")
    image_sheet, subject_sheet = (Path(sheet) if sheet else None for sheet in sheets)
    request = ImportRequest(
        {PurePath(name): Path(path) for name, path in files.items()},
        Details(**form, visit_date=day and dt.date.fromisoformat(day)),
        image_sheet,
        subject_sheet,
        {title: Explanations(**said) for title, said in (explained or {}).items()},
        id_part,
        move,
    )
    try:
        return asdict(run_import(replace(run, role=Role(role)), request, run.progress))
    finally:
        shutil.rmtree(holding, ignore_errors=True)
