"""`aocore montage`: tiles in, one picture and each tile's place out."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def montage(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="One eye's tiles, or folders of them.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")],
    um_per_px: Annotated[
        float | None, typer.Option(metavar="X", help="The scale, unless they are rtx1 exports.")
    ] = None,
) -> None:
    """Stitch overlapping tiles into montage.tif and tiles.csv. Nothing enters the store."""
    from aocore.batch.stitching import stitch_files
    from aocore.cli._progress import progress_bar

    with progress_bar() as show:
        tiles = stitch_files(paths, out, um_per_px, show)
    for tile in tiles[tiles["matched"] == 0].itertuples():
        typer.echo(f"{tile.image}: {tile.message}", err=True)
    typer.echo(f"Matched {tiles['matched'].sum()} of {len(tiles)} tiles; tiles.csv lists them all.")
    raise typer.Exit(1 if (tiles["status"] == "error").any() else 0)
