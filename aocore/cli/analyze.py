"""`aocore analyze`: files in, a folder of results out."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from aocore.settings import AnalysisSettings, Grader, RestoreMethod

app = typer.Typer()


@app.command()
def analyze(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Images, videos or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="The scale. An rtx1 export needs none.")
    ] = None,
    axial_length: Annotated[
        float | None, typer.Option(metavar="MM", help="Needed for cones per mm2 in an rtx1 export.")
    ] = None,
    restore: Annotated[RestoreMethod, typer.Option(help="How to deblur.")] = RestoreMethod.AUTO,
    grader: Annotated[Grader, typer.Option(help="What grades the windows.")] = Grader.CNN,
    scale_table: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Take scales from a Metricks scale table.")
    ] = None,
    use_coords: Annotated[
        bool, typer.Option("--use-coords", help="Count the marks in each <name>_coords.csv.")
    ] = False,
    metricks: Annotated[
        bool, typer.Option("--metricks", help="Also write a folder that Metricks can read.")
    ] = False,
    mirror_x: Annotated[
        bool, typer.Option("--mirror-x", help="This camera labels shots of the optic disc T.")
    ] = False,
    mirror_y: Annotated[
        bool, typer.Option("--mirror-y", help="On this camera, a positive Y is inferior retina.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Images at once; default: one a core.")
    ] = None,
) -> None:
    """Restore, grade and measure images into a folder. Nothing enters the store."""
    if len(paths) > 1 or paths[0].is_dir():
        # With an image on each core, a library's own threads would only get in the way.
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            os.environ.setdefault(variable, "1")

    from aocore.batch.analysing import BatchOptions, analyse_files
    from aocore.cli._progress import progress_bar
    from aocore.io.metricks import read_scale_table
    from aocore.visit.protocol import Orientation

    options = BatchOptions(
        AnalysisSettings(restore, grader),
        um_per_px,
        axial_length,
        read_scale_table(scale_table) if scale_table else None,
        use_coords,
        metricks,
        Orientation(not mirror_x, not mirror_y),
    )
    with progress_bar() as show:

        def report(row: dict[str, Any], share: float) -> None:
            if row["status"] == "error":
                typer.echo(f"{row['image']}: {row['message']}", err=True)
            show(share, "Analysing")

        rows = analyse_files(paths, out, options, workers, report)
    failed = sum(row["status"] == "error" for row in rows)
    typer.echo(f"Analysed {len(rows) - failed} of {len(rows)} images; summary.csv lists them all.")
    raise typer.Exit(1 if failed else 0)
