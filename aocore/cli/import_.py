"""`aocore import`: the camera's export folder, or any other, into the store."""

from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import InputError

app = typer.Typer()


class EyeOption(StrEnum):
    OD = "OD"
    OS = "OS"


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class DecimalMark(StrEnum):
    POINT = "."
    COMMA = ","


@app.command("import")
def import_(
    folder: Annotated[
        Path | None, typer.Argument(metavar="FOLDER", help="Read at any depth; never changed.")
    ] = None,
    subjects: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Patient factors and your own columns.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="SHEET", help="Patient, eye, date and position by file.")
    ] = None,
    patient_id: Annotated[
        str | None, typer.Option(metavar="ID", help="For files without an rtx1 name.")
    ] = None,
    eye: Annotated[
        EyeOption | None, typer.Option(case_sensitive=False, help="For files without an rtx1 name.")
    ] = None,
    date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="For the same files."),
    ] = None,
    um_per_px: Annotated[
        str | None, typer.Option(metavar="X", help="For images with no scale of their own.")
    ] = None,
    id_from_folder: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="LEVEL",
            help="Take folders' names as patient IDs: 1 for those in FOLDER, 2 for those in them, "
            "0 for FOLDER itself.",
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HEADING=MEANING",
            help="Say what a sheet's column is, such as VA=acuity_logmar. It is remembered.",
        ),
    ] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How a sheet writes 03/04/2024. It is remembered.")
    ] = None,
    decimal_mark: Annotated[
        DecimalMark | None, typer.Option(help="How a sheet writes decimals. It is remembered.")
    ] = None,
    tab: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Read only these tabs of a workbook.")
    ] = None,
    move: Annotated[
        bool, typer.Option("--move", help="Move stored images to where their files now say.")
    ] = False,
    show_names: Annotated[
        bool, typer.Option("--show-names", help="Print whole paths, with patients' names.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would happen, and import nothing.")
    ] = False,
) -> None:
    """Import images and patient factors into the store, and analyse them."""
    from dataclasses import replace

    from aocore.cli import _import_text as text
    from aocore.cli._progress import progress_bar
    from aocore.geometry import UM_PER_PX_RANGE
    from aocore.io.cells import typed_number
    from aocore.io.folders import NO_IMAGES
    from aocore.io.placements import Details
    from aocore.io.sheets import Explanations
    from aocore.services.analyse.analyses import resume
    from aocore.services.auth.access import local_actor
    from aocore.services.intake.import_account import Outcome
    from aocore.services.intake.import_plan import plan_import
    from aocore.services.intake.import_request import ImportRequest, folder_files
    from aocore.services.intake.importing import analysis_problems, run_import
    from aocore.services.jobs.workers import draining

    if folder is None and subjects is None:
        raise InputError("Give a folder of images, a subject sheet, or both.")
    scale = typed_number(um_per_px or "", "The scale in µm per pixel", UM_PER_PX_RANGE)
    form = Details(patient_id, eye and eye.value, date and date.date(), um_per_px=scale)
    said = Explanations(
        text.parse_columns(column or []),
        date_order and date_order.value,
        decimal_mark and decimal_mark.value,
        tuple(tab or ()),
    )
    actor = local_actor()
    root = (folder or Path()).resolve()
    files = folder_files(actor, root) if folder else {}
    id_part = None if id_from_folder is None else len(root.parts) - 1 + id_from_folder
    request = ImportRequest(files, form, images, subjects, id_part=id_part, move=move)
    request = replace(request, explained=text.share_out(said, request))
    late_problems = []
    with progress_bar() as show, text.naming_the_option():
        if dry_run:
            account = plan_import(actor, request, show).account()
        else:
            resume(actor)
            with draining(actor.store, None, lambda now: show(now.share, now.text)) as start_work:

                def after_each_file(share: float, at: str) -> None:
                    show(share, f"Importing: {at}")
                    start_work()

                account = run_import(actor, request, after_each_file)
            late_problems = analysis_problems(actor, account.visit_ids)
    paths = [name.relative_to(root) for name in sorted(files)]
    text.print_account(account, paths, late_problems, show_names=show_names)
    if dry_run:
        typer.echo("This was a dry run: nothing was imported.")
    if folder and account.counts.keys() <= {Outcome.PASSED_OVER, Outcome.LEFT_OUT}:
        raise InputError(
            "Every image was left out." if Outcome.LEFT_OUT in account.counts else NO_IMAGES
        )
    raise typer.Exit(1 if not dry_run and (account.problems or late_problems) else 0)
