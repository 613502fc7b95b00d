"""Python calls, the best of three. A tile is 1500 px."""

from dataclasses import replace
from functools import partial

import numpy as np

import aocore
from aocore.analysis import analyse
from aocore.image import RetinalImage
from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.intake import read_image_file
from aocore.io.results import result_files
from aocore.io.scales import GivenScale
from aocore.quality.survey import run_grading_network
from aocore.restoration import restore
from aocore.services.intake.subject_sheet import read_subject_sheet
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.simulation.samples import simulated_tile
from aocore.validation.datasets import EXPORT_SCALE
from aocore.validation.factors import fit_simulated, simulate_cohort
from aocore.validation.frames import SENSOR_SCALE, simulate_stack
from benchmarks.timing import best_seconds


def run() -> dict[str, float]:
    rng = np.random.default_rng(0)
    pixels = simulated_tile(rng).pixels
    tile, window, large = (
        RetinalImage.from_array(part, EXPORT_SCALE)
        for part in (pixels, pixels[:65, :65], np.tile(pixels, (3, 3)))
    )
    sheet = "patient_id;eye;visit_date;axial_length_mm\n" + "".join(
        f"{n:05};R;{1 + n % 28:02}.02.2024;23,{n % 97}\n" for n in range(10_000)
    )
    frames = tiff_bytes(simulate_stack(rng, size_px=750).frames)

    result = aocore.analyse(pixels, um_per_px=EXPORT_SCALE.um_per_px)

    def read(data, scale):
        return lambda: read_image_file(data, "image", GivenScale(scale.um_per_px)).image

    def afresh(work, image, *arguments):
        """On a new image each time, so that its copy at the sensor's pitch is paid for too."""
        return lambda: work(replace(image), *arguments)

    calls = {
        "Read a 16 bit tile": read(png_bytes(pixels), EXPORT_SCALE),
        "Analyse one 65 px window": afresh(analyse, window),
        "Analyse a tile": afresh(analyse, tile),
        "Analyse a 4500 px image": afresh(analyse, large),
        "Grade a tile and find its cones": afresh(run_grading_network, tile),
        **{
            f"Restore a tile by {method}": afresh(restore, tile, method)
            for method in (RestoreMethod.AUTO, RestoreMethod.FOREST, RestoreMethod.ALM)
        },
        **{
            f"Analyse a tile with {grader}": afresh(analyse, tile, AnalysisSettings(grader=grader))
            for grader in (Grader.LAPE_FOREST, Grader.CIFAR)
        },
        "Measure a ring of a tile": partial(
            aocore.measure, result, aocore.ring((750, 750), 300, 600)
        ),
        "Encode a tile's result files": partial(result_files, "tile", result),
        "Average 40 raw frames of 750 px": read(frames, SENSOR_SCALE),
        "Read a subject sheet of 10,000 rows": partial(read_subject_sheet, sheet.encode()),
        "Odds ratios of 50 subjects x 205 windows": partial(fit_simulated, simulate_cohort(rng)),
    }
    return {f"{label} (s)": best_seconds(call) for label, call in calls.items()}
