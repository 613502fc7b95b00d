"""`aocore analyze` on 1,000 tiles: the same 20, linked 50 times."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.timing import command

_COPIES = 50


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        export = Path(scratch, "export")
        tiles = inputs.write_visit(Path(scratch, "visit"), inputs.twenty_shots())
        for copy in range(_COPIES):
            (export / str(copy)).mkdir(parents=True)
            for tile in tiles:
                (export / str(copy) / tile.name).hardlink_to(tile)
        batch = command("analyze", export, "--out", Path(scratch, "out"))
    count = _COPIES * len(tiles)
    first, *_, last = np.array_split(batch.total_mb, 10)
    return {
        "A tile (s)": batch.seconds / count,
        "Tiles an hour": 3600 * count / batch.seconds,
        "Peak memory in the first tenth (MB)": first.max(),
        "Peak memory in the last tenth (MB)": last.max(),
    }
