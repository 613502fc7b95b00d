"""`aocore validate`: recompute the accuracy figures."""

import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from aocore.errors import InputError

app = typer.Typer()
_DATA_FOLDERS = ("rtx1", "flood", "floodlike", "hard", "repeats", "confocal", "tiles", "reference")


class Area(StrEnum):
    """Each names a module of `aocore.validation`, and its page under docs/validation."""

    COUNTS = "counts"
    GRADERS = "graders"
    CONES = "cones"
    SIMULATOR = "simulator"
    RESTORATION = "restoration"
    FRAMES = "frames"
    MONTAGE = "montage"
    VERDICT = "verdict"
    AGREEMENT = "agreement"
    FACTORS = "factors"
    TRIAL = "trial"
    PROGRESSION = "progression"
    FUNDUS = "fundus"
    NORMS = "norms"


@app.command()
def validate(
    data: Annotated[Path, typer.Argument(help="The data folder; see docs/validation.md.")],
    only: Annotated[list[Area] | None, typer.Option(help="Just this area; may repeat.")] = None,
    out: Annotated[Path | None, typer.Option(help="Also write a page for each area here.")] = None,
) -> None:
    """Recompute every accuracy figure in the docs, and print them as Markdown."""
    from aocore.validation.table import markdown_page

    for folder in _DATA_FOLDERS:
        if not (data / folder).is_dir():
            raise InputError(f"The data folder has no {folder}/ folder. See docs/validation.md.")
    for area in only or Area:
        typer.echo(f"Measuring {area}...", err=True)
        page = markdown_page(
            area, importlib.import_module(f"aocore.validation.{area}").validate(data)
        )
        typer.echo(page)
        if out:
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{area}.md").write_text(page, encoding="utf-8")
