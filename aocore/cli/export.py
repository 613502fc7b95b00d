"""`aocore export`: the store's tables, without identities."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aocore.errors import InputError
from aocore.wording import counted, listed

if TYPE_CHECKING:
    from aocore.services.auth.access import Actor

app = typer.Typer()
_WORKBOOK = "cohort.xlsx"


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    excel: Annotated[bool, typer.Option("--excel", help="One workbook instead of CSV.")] = False,
    cone_metrics: Annotated[
        bool, typer.Option("--cone-metrics", help="Also each window's regularity; seconds a visit.")
    ] = False,
    free_of_identity: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL",
            help="Mark one of your study's columns as naming no patient, so that it is exported "
            "from now on; repeat for more.",
        ),
    ] = None,
) -> None:
    """Write the store's tables, with a codebook, their provenance and a methods paragraph."""
    from aocore.cli._progress import progress_bar
    from aocore.cohort.codebook import TABLES
    from aocore.io.result_folder import check_writable, write_results
    from aocore.io.spreadsheets import workbook_bytes
    from aocore.services.auth.access import local_actor
    from aocore.services.cohort.exports import METHODS_FILE, csv_files, export_tables
    from aocore.services.cohort.study_columns import study_columns
    from aocore.services.visits.cone_metrics import cohort_cone_metrics

    csv_names = [f"{name}.csv" for name in (*TABLES, "codebook")]
    check_writable(out, [_WORKBOOK] if excel else [*csv_names, METHODS_FILE])
    actor = local_actor(create=False)
    if free_of_identity:
        _mark_as_free(actor, free_of_identity)
    _measure_missing_regions(actor)
    tables = export_tables(actor)
    if cone_metrics:
        with progress_bar() as show:
            visit_ids = tables["windows"].visit_id.unique()
            tables["cone_metrics"] = cohort_cone_metrics(actor, visit_ids, show)
    if excel:
        write_results(out, {_WORKBOOK: workbook_bytes(tables)})
    else:
        write_results(out, csv_files(tables), replacing=["cone_metrics.csv"])

    rows = ("subject", "visit", "region", "image", "window", "grade")
    typer.echo(f"Exported {listed([counted(len(tables[f'{row}s']), row) for row in rows])}.")
    if pending := tables["visits"].pending.sum():
        typer.echo(
            f"Not up to date: {counted(pending, 'visit')}, whose outdated rows are left out. "
            "`aocore serve` finishes the analysis, and the Visit page says what else is missing.",
            err=True,
        )
    if unmarked := [c.heading for c in study_columns(actor) if not c.free_of_identity]:
        typer.echo(
            f"Held back until marked as free of identity: {listed(unmarked)}. "
            "Mark a column on the Cohort page, or with --free-of-identity COL.",
            err=True,
        )


def _measure_missing_regions(actor: Actor) -> None:
    """Measure the regions of visits that an earlier release stored, unless other work is queued."""
    from aocore.cli._progress import progress_bar
    from aocore.services.jobs.job_queue import progress_of
    from aocore.services.jobs.workers import drain
    from aocore.services.visits.eye_updates import queue_unmeasured

    if not progress_of(actor).busy:
        queue_unmeasured(actor)
        if progress_of(actor).busy:
            with progress_bar() as show:
                drain(actor.store, on_progress=lambda progress: show(progress.share, progress.text))


def _mark_as_free(actor: Actor, headings: list[str]) -> None:
    from aocore.services.cohort import study_columns as service
    from aocore.services.cohort.cohort_tables import cohort_visits

    known = {column.heading.casefold(): column for column in service.study_columns(actor)}
    if unknown := [heading for heading in headings if heading.casefold() not in known]:
        there = listed([column.heading for column in known.values()]) or "none yet"
        raise InputError(f"There is no column {listed(unknown)}. Your study's columns: {there}.")
    columns, visits = [known[heading.casefold()] for heading in headings], cohort_visits(actor)
    service.mark_columns(actor, [column.key for column in columns], free_of_identity=True)
    for column in columns:
        if signs := service.signs_of_identity(actor, visits[column.key]):
            typer.echo(
                f"Check {column.heading} before you share this export: it has {signs}. "
                "The Cohort page can take the mark back.",
                err=True,
            )
