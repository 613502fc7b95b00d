"""`aocore montage`: tiles in, one picture and each tile's place out."""

from pathlib import Path
from typing import Annotated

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
from aocore.wording import counted

app = typer.Typer()


@app.command()
def montage(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One eye's tiles, or folders of them.")
    ],
    out: Out,
    um_per_px: Annotated[
        str | None,
        typer.Option(metavar="X", help="The scale. An rtx1 export or calibrated TIFF needs none."),
    ] = None,
    axial_length: Annotated[
        str | None, typer.Option(metavar="MM", help="Calibrates a montage of rtx1 exports.")
    ] = None,
    mirror_x: MirrorX = False,
    mirror_y: MirrorY = False,
    neutral_names: NeutralNames = False,
    list_files: ListFiles = False,
) -> None:
    """Stitch overlapping tiles into montage.tif and tiles.csv. Nothing enters the store."""
    from aocore.batch.inputs import find_inputs
    from aocore.batch.stitching import stitch_files
    from aocore.cli._progress import progress_bar
    from aocore.io.scales import typed_scale
    from aocore.visit.protocol import Orientation

    given = typed_scale(um_per_px, axial_length)
    orientation = Orientation(not mirror_x, not mirror_y)
    inputs = find_inputs(paths)
    with progress_bar() as show:
        tiles = stitch_files(inputs.images, out, given, orientation, neutral_names, show)
    for file, tile in zip(inputs.images, tiles.itertuples(), strict=True):
        if list_files:
            remark(f"Read {typer.format_filename(file)} as {tile.image}.")
        if not tile.matched:
            remark(f"{tile.image}: {tile.message}")
    report_notes(zip(tiles["image"], tiles["note"].fillna(""), strict=True))
    has_locked_folder = report_left_out(inputs, list_files)
    if not neutral_names:
        warn_of_own_names(inputs.images)
    typer.echo(f"Matched {tiles['matched'].sum()} of {counted(len(tiles), 'tile')}; see tiles.csv.")
    raise typer.Exit(1 if has_locked_folder or (tiles["status"] == "error").any() else 0)
