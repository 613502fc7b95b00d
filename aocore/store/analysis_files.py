"""An `Analysis` as two stored files: its results, and its restored image."""

import io
import json
from collections.abc import Mapping

import numpy as np
import pandas as pd

from aocore.analysis import Analysis
from aocore.image import RetinalImage
from aocore.quality.survey import NetworkOutput
from aocore.restoration import Blur, Restoration
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.store.files import pack_arrays
from aocore.store.tables import StoredAnalysis

Arrays = Mapping[str, np.ndarray]
MEASURES = ("contrast_before", "contrast_after", "sharpness_before", "sharpness_after")
_RESTORED_LEVELS = np.iinfo(np.uint16).max


def pack_results(analysis: Analysis) -> bytes:
    return pack_arrays(
        {
            **analysis.network_output.to_arrays(),
            "windows": np.frombuffer(analysis.windows.to_parquet(), np.uint8),
            "measures": [getattr(analysis, name) for name in MEASURES],
        }
    )


def pack_restoration(restoration: Restoration) -> bytes:
    """Sixteen bits over the pixels' range halve the largest file; a step is far below the noise."""
    low, step = restoration.pixels.min(), np.ptp(restoration.pixels) / _RESTORED_LEVELS or 1
    return pack_arrays(
        {
            "levels": np.rint((restoration.pixels - low) / step).astype(np.uint16),
            "low_and_step": np.array([low, step], np.float32),
            "about": json.dumps({"note": restoration.note, "model_files": restoration.model_files}),
            **(restoration.blur.to_arrays() if restoration.blur else {}),
        }
    )


def unpack_windows(results: Arrays) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(results["windows"].tobytes()))


def unpack_restored(restoration: Arrays) -> np.ndarray:
    low, step = restoration["low_and_step"]
    return restoration["levels"] * step + low


def unpack_analysis(row: StoredAnalysis, results: Arrays, restoration: Arrays) -> Analysis:
    network_output, pixels = NetworkOutput.from_arrays(results), unpack_restored(restoration)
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
