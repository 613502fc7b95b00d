"""`aocore analyze`: files in, a folder of results out."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aocore.cli._files import (
    ListFiles,
    MirrorX,
    MirrorY,
    NeutralNames,
    Out,
    remark,
    report_left_out,
    report_notes,
    warn_of_own_names,
)
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.wording import counted

if TYPE_CHECKING:
    from aocore.batch.summary import BatchSummary, FileOutcome

app = typer.Typer()


@app.command()
def analyze(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Images, videos or folders of them.")
    ],
    out: Out,
    um_per_px: Annotated[
        str | None,
        typer.Option(metavar="X", help="The scale. An rtx1 export or calibrated TIFF needs none."),
    ] = None,
    axial_length: Annotated[
        str | None,
        typer.Option(metavar="MM", help="One eye's; needed for cones per mm2 in an rtx1 export."),
    ] = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also measure these: a table, .roi or RoiSet.zip."),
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
        bool, typer.Option("--metricks", help="Also write measurable crops for Metricks.")
    ] = False,
    mirror_x: MirrorX = False,
    mirror_y: MirrorY = False,
    neutral_names: NeutralNames = False,
    list_files: ListFiles = False,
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
    from aocore.batch.inputs import find_inputs, read_option_file
    from aocore.cli._progress import progress_bar
    from aocore.io.metricks import read_scale_table
    from aocore.io.scales import typed_scale
    from aocore.visit.protocol import Orientation

    shapes = []
    if regions:
        from aocore.io.regions import read_regions

        shapes = read_option_file("--regions", partial(read_regions, on_note=remark), regions)
    options = BatchOptions(
        AnalysisSettings(restore, grader),
        typed_scale(um_per_px, axial_length),
        read_option_file("--scale-table", read_scale_table, scale_table) if scale_table else None,
        use_coords,
        metricks,
        Orientation(not mirror_x, not mirror_y),
        shapes,
        neutral_names,
    )
    inputs = find_inputs(paths)
    notes: list[tuple[str, str]] = []
    with progress_bar() as show:

        def report(file: Path, outcome: FileOutcome, share: float) -> None:
            name = outcome.row["image"]
            if list_files:
                remark(f"Read {typer.format_filename(file)} as {name}.")
            if outcome.row["status"] == "error":
                remark(f"{name}: {outcome.row['message']}")
            notes.extend((name, note) for note in outcome.notes)
            show(share, "Analysing")

        summary = analyse_files(inputs.images, out, options, workers, report)

    report_notes(notes)
    has_locked_folder = report_left_out(inputs, list_files)
    if not neutral_names:
        warn_of_own_names(inputs.images)
    failed = _report_summary(summary)
    raise typer.Exit(1 if failed or has_locked_folder else 0)


def _report_summary(summary: BatchSummary) -> int:
    """Print the closing lines, and return how many files failed."""
    for name in summary.replaced:
        remark(f"{name}: it replaced an earlier run's results for another file of that name.")
    if summary.earlier_count:
        remark(f"Results of earlier runs that were kept, and stay listed: {summary.earlier_count}.")
    count = len(summary.rows)
    failed = sum(row["status"] == "error" for row in summary.rows)
    typer.echo(f"Analysed {count - failed} of {counted(count, 'image')}; see summary.csv.")
    return failed
