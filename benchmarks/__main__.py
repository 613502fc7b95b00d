"""Time every feature, and print Markdown: `python -m benchmarks [AREA...]`."""

import importlib
import platform
import sys
from functools import partial

import numpy as np
import pandas as pd
import psutil
from skimage.restoration import richardson_lucy

from aocore.geometry import RTX1_EXPORT_PX
from aocore.simulation.camera import random_psf
from aocore.validation.table import ResultTable
from benchmarks.timing import best_seconds

AREAS = ("functions", "commands", "pages", "check", "grading", "store", "cohort", "long_batch")


def reference_s() -> float:
    rng = np.random.default_rng(0)
    tile = rng.random((RTX1_EXPORT_PX, RTX1_EXPORT_PX), np.float32)
    return best_seconds(partial(richardson_lucy, tile, random_psf(rng, 0.1).astype("f"), 20))


def main(areas: list[str]) -> None:
    if unknown := set(areas) - set(AREAS):
        raise SystemExit(f"No such area: {', '.join(unknown)}. There are {', '.join(AREAS)}.")
    reference = reference_s()
    print(
        "# Benchmarks\n\nWritten by `python -m benchmarks`, on simulated images unless a row says "
        f"otherwise, with {psutil.cpu_count()} {platform.machine()} cores under "
        f"{platform.system()}.\n"
        f"The reference time was **{reference:.2f} s**; [performance.md](performance.md) "
        "defines it."
    )
    for area in areas:
        module = importlib.import_module(f"benchmarks.{area}")
        rows = [
            (label, f"{value:,.0f}" if value >= 100 else f"{value:.2g}", share)
            for label, value in module.run().items()
            for share in [f"{value / reference:.2f}" if label.endswith("(s)") else ""]
        ]
        frame = pd.DataFrame(rows, columns=["what", "measured", "x reference"])
        title = area.replace("_", " ").capitalize()
        print(f"\n{ResultTable(title, module.__doc__, frame).to_markdown()}", end="", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(AREAS))
