"""`aocore export`: the store's tables, without identities."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    excel: Annotated[bool, typer.Option("--excel", help="One workbook instead of CSV.")] = False,
) -> None:
    """Write subjects, visits, images, windows and grades, with a codebook and their provenance."""
    from aocore.io.results import write_files
    from aocore.io.spreadsheets import workbook_bytes
    from aocore.services.access import local_actor
    from aocore.services.exports import csv_files, export_tables

    tables = export_tables(local_actor())
    write_files(out, {"cohort.xlsx": workbook_bytes(tables)} if excel else csv_files(tables))
    counts = (f"{len(tables[name])} {name}" for name in ("subjects", "visits", "images", "windows"))
    typer.echo(f"Exported {', '.join(counts)} and {len(tables['grades'])} grades.")
    if pending := tables["visits"].pending.sum():
        typer.echo(
            f"{pending} visits are still being analysed, so their windows are left out. "
            "`aocore serve` finishes them.",
            err=True,
        )
