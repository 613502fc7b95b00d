"""An `Analysis` as two stored files: its results, and its restored image."""

import io
import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from aocore.analysis import Analysis
from aocore.image import RetinalImage
from aocore.quality.categories import Category
from aocore.quality.columns import WINDOW_COLUMNS
from aocore.quality.status import WindowStatus
from aocore.quality.survey import NetworkOutput
from aocore.quality.windows import with_status
from aocore.restoration import Blur, Restoration
from aocore.restoration.methods import with_change
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.store.files import pack_arrays
from aocore.store.tables import StoredAnalysis

Arrays = Mapping[str, np.ndarray]
MEASURES = ("contrast_before", "contrast_after", "sharpness_before", "sharpness_after")


def pack_results(analysis: Analysis) -> bytes:
    return pack_arrays(
        {
            **analysis.network_output.to_arrays(),
            "windows": np.frombuffer(analysis.windows.to_parquet(), np.uint8),
            "measures": [getattr(analysis, name) for name in MEASURES],
        }
    )


def pack_restoration(restoration: Restoration, original: RetinalImage) -> bytes:
    """Keep only what restoration added, which has the sensor's pitch: a quarter of an export.

    Sixteen bits over its range halve that again, and a step is far below the noise.
    """
    change = restoration.sensor - original.sensor
    step = np.float32(abs(change).max() / np.iinfo(np.int16).max)
    return pack_arrays(
        {
            **({"change": np.rint(change / step).astype(np.int16), "step": step} if step else {}),
            "about": json.dumps({"note": restoration.note, "model_files": restoration.model_files}),
            **(restoration.blur.to_arrays() if restoration.blur else {}),
        }
    )


def unpack_windows(results: Arrays) -> pd.DataFrame:
    windows = pd.read_parquet(io.BytesIO(results["windows"].tobytes()))
    return windows if "status" in windows else _upgrade_windows(windows)


def unpack_network_output(results: Arrays) -> NetworkOutput:
    if "countable" in results:
        return NetworkOutput.from_arrays(results)
    # The first release's network gave no errors, and its features fit no later grader. Until the
    # image is analysed again, each place takes the answer of the nearest stored window.
    windows = unpack_windows(results)
    first_xy, step_xy = results["cells_xy"]
    cells_xy = first_xy + step_xy * np.indices(results["evidence"].shape[:2])[::-1].transpose(
        1, 2, 0
    )
    _, nearest = cKDTree(windows[["x_px", "y_px"]]).query(cells_xy)
    causes = windows["cause"].replace("", WindowStatus.UNCLEAR.value)
    added = {
        "countable": windows["cone_count"].notna().to_numpy()[nearest],
        "cause_codes": np.array([WindowStatus(cause).code for cause in causes], np.uint8)[nearest],
        "errors": np.full((*nearest.shape, 2), np.nan),
        "warning": np.array(""),
    }
    return replace(NetworkOutput.from_arrays({**results, **added}), earlier_grades=windows)


def _upgrade_windows(windows: pd.DataFrame) -> pd.DataFrame:
    """Give the first release's table today's columns. It has no intervals, and it judged the
    fovea by position."""
    withheld = windows["cone_count"].isna() & (windows["category"] != Category.TRUNCATED)
    foveal = withheld & (windows["eccentricity_deg"] < 2)
    windows = windows.assign(cause=windows["cause"].mask(foveal, WindowStatus.TOO_FINE.value))
    others = windows.columns.difference(WINDOW_COLUMNS, sort=False)
    return with_status(windows.reindex(columns=[*WINDOW_COLUMNS, *others]))


def unpack_restored(restoration: Arrays, original: RetinalImage) -> np.ndarray:
    if "levels" in restoration:  # The first release stored the whole image.
        low, step = restoration["low_and_step"]
        return restoration["levels"] * step + low
    if "change" not in restoration:
        return original.pixels
    return with_change(original, restoration["change"] * restoration["step"])


def unpack_analysis(
    row: StoredAnalysis, results: Arrays, restoration: Arrays, original: RetinalImage
) -> Analysis:
    network_output, pixels = unpack_network_output(results), unpack_restored(restoration, original)
    settings = AnalysisSettings(RestoreMethod(row.restore), Grader(row.grader))
    return Analysis(
        settings=settings,
        restoration=Restoration(
            method=settings.restore,
            pixels=pixels,
            sensor=RetinalImage(pixels, network_output.covered, network_output.scale).sensor,
            blur=Blur.from_arrays(restoration) if "psfs" in restoration else None,
            **json.loads(str(restoration["about"])),
        ),
        network_output=network_output,
        windows=unpack_windows(results),
        provenance=row.provenance,
        **dict(zip(MEASURES, results["measures"].tolist(), strict=True)),
    )
