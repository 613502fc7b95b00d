"""`aocore import`: the camera's export folder, or any other, into the store."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import InputError

app = typer.Typer()


class Eye(StrEnum):
    OD = "OD"
    OS = "OS"


@app.command("import")
def import_(
    folder: Annotated[
        Path | None, typer.Argument(metavar="FOLDER", help="Read at any depth; never changed.")
    ] = None,
    subjects: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Patient factors, as CSV or Excel.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Patient, eye, date and position by file.")
    ] = None,
    patient_id: Annotated[
        str | None, typer.Option(metavar="ID", help="For files without an rtx1 name.")
    ] = None,
    eye: Annotated[
        Eye | None, typer.Option(case_sensitive=False, help="For files without an rtx1 name.")
    ] = None,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="For the same files."),
    ] = None,
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="The scale of all but rtx1 exports.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the visits found, and import nothing.")
    ] = False,
) -> None:
    """Import images and patient factors into the store, and analyse them."""
    from aocore.cli._progress import progress_bar
    from aocore.io.folders import NO_IMAGES
    from aocore.io.placements import Details
    from aocore.services.analyse.analyses import resume
    from aocore.services.auth.access import local_actor
    from aocore.services.intake.import_plan import (
        IDENTITY_COLUMNS,
        ImportRequest,
        folder_files,
        preview,
    )
    from aocore.services.intake.importing import analysis_problems, import_plan
    from aocore.services.jobs.workers import drain

    if folder is None and subjects is None:
        raise InputError("Give a folder of images, a subject sheet, or both.")
    form = Details(patient_id, eye and eye.value, date and date.date(), um_per_px=um_per_px)
    actor = local_actor()
    files = folder_files(actor, folder.resolve()) if folder else {}
    plan = ImportRequest(files, form, images, subjects).plan()
    unplaced = (
        f"Images left out, since they have no rtx1 name: {len(plan.unplaced)}. To import them, "
        "give --patient-id, --eye, --date and --um-per-px, or a sheet with --images."
    )
    if folder and not plan.placed:
        raise InputError(unplaced if plan.unplaced else NO_IMAGES)
    if plan.unplaced:
        typer.echo(unplaced, err=True)
    if dry_run:
        found = preview(actor, plan)
        table = found.visits.drop(columns=IDENTITY_COLUMNS, errors="ignore")
        typer.echo("\n".join([table.to_string(index=False)] * bool(len(table)) + found.notes))
        return
    with progress_bar() as show:
        resume(actor)
        report = import_plan(actor, plan, lambda share, text: show(share, f"Importing {text}"))
        drain(actor.store, on_progress=lambda progress: show(progress.share, progress.text))
    problems = report.problems + analysis_problems(actor, report.visit_ids)
    for line in (*report.notes, *problems):
        typer.echo(line, err=True)
    typer.echo(report.headline)
    raise typer.Exit(1 if problems else 0)
