"""`aocore export`: the store's tables, without identities."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    excel: Annotated[bool, typer.Option("--excel", help="One workbook instead of CSV.")] = False,
    cone_metrics: Annotated[
        bool, typer.Option("--cone-metrics", help="Also spacing and regularity; seconds a visit.")
    ] = False,
) -> None:
    """Write subjects, visits, images, windows and grades, with a codebook and their provenance."""
    from aocore.cli._progress import progress_bar
    from aocore.io.result_folder import write_results
    from aocore.io.spreadsheets import workbook_bytes
    from aocore.services.auth.access import local_actor
    from aocore.services.cohort.exports import csv_files, export_tables
    from aocore.services.visits.cone_metrics import cohort_cone_metrics

    actor = local_actor()
    tables = export_tables(actor)
    if cone_metrics:
        with progress_bar() as show:
            tables["cone_metrics"] = cohort_cone_metrics(
                actor, tables["windows"].visit_id.unique(), show
            )
    write_results(out, {"cohort.xlsx": workbook_bytes(tables)} if excel else csv_files(tables))
    counts = (f"{len(tables[name])} {name}" for name in ("subjects", "visits", "images", "windows"))
    typer.echo(f"Exported {', '.join(counts)} and {len(tables['grades'])} grades.")
    if pending := tables["visits"].pending.sum():
        typer.echo(
            f"{pending} visits are still being analysed, so their windows are left out. "
            "`aocore serve` finishes them.",
            err=True,
        )
