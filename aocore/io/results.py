"""The result folder: summary.csv, and a folder of files for each image."""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aocore.analysis import Analysis, judge
from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.image import RetinalImage
from aocore.io.images import tiff_bytes
from aocore.io.metricks import COORDS_SUFFIX, coords_bytes
from aocore.io.quality_map import quality_png
from aocore.io.spreadsheets import csv_bytes
from aocore.restoration.frames import describe_frames

SUMMARY_FILE = "summary.csv"
METRICKS_FOLDER = "metricks"
METRICKS_SCALES_FILE = f"{METRICKS_FOLDER}/scales.csv"
RESULT_FILES = (
    "restored.tif",
    "quality.png",
    "windows.csv",
    "cones.csv",
    "frames.csv",
    "provenance.json",
)
SUMMARY_COLUMNS = (
    *("image", "status", "message", "um_per_px", "scale_source", "usable_share", "verdict"),
    *("contrast_before", "contrast_after", "sharpness_before", "sharpness_after"),
    *("verdict_reason", "windows", "windows_with_density", "windows_sharp_no_cones"),
    *("density_per_mm2", "density_per_deg2", "note", "sha256"),
)
_FIRST_WINDOW_COLUMNS = [
    *("x_px", "y_px", "category", "cause", "lape", "density_per_mm2", "density_per_deg2")
]
_NOT_IN_FOLDER_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))", re.IGNORECASE)
_LONGEST_NAME = 120

SummaryRow = dict[str, Any]


def unique_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Folder names that are valid, and distinct, on every system. A repeat gets `-2`, `-3`..."""
    wanted = [
        _WINDOWS_DEVICE.sub("_", _NOT_IN_FOLDER_NAMES.sub("_", name[:_LONGEST_NAME])) or "image"
        for name in names
    ]
    spoken_for = {name.casefold() for name in wanted}
    used = {name.casefold() for name in (SUMMARY_FILE, METRICKS_FOLDER, *taken)}
    repeats: dict[str, int] = {}
    unique = []
    for name in wanted:
        choice = name
        while choice.casefold() in used or (choice != name and choice.casefold() in spoken_for):
            repeats[name] = repeats.get(name, 1) + 1
            choice = f"{name}-{repeats[name]}"
        used.add(choice.casefold())
        unique.append(choice)
    return unique


def result_files(
    name: str,
    image: RetinalImage,
    analysis: Analysis,
    sha256: str,
    frames: pd.DataFrame | None = None,
) -> dict[str, bytes]:
    """One image's files, by their path in the result folder."""
    windows = analysis.windows
    others = windows.columns.difference(_FIRST_WINDOW_COLUMNS, sort=False)
    provenance = {"sha256": sha256, "scale": vars(analysis.scale), **analysis.provenance}
    files = {
        "restored.tif": tiff_bytes(analysis.restoration.pixels.astype(np.float32, copy=False)),
        "quality.png": quality_png(image, windows),
        "windows.csv": csv_bytes(windows[[*_FIRST_WINDOW_COLUMNS, *others]], decimals=4),
        "cones.csv": csv_bytes(analysis.cones, decimals=3),
        "provenance.json": json.dumps(provenance, indent=2).encode(),
    }
    if frames is not None:
        files["frames.csv"] = csv_bytes(frames, decimals=3)
    return {f"{name}/{file}": data for file, data in files.items()}


def metricks_files(name: str, image: RetinalImage, analysis: Analysis) -> dict[str, bytes]:
    """The image and its measurable cones for Metricks; nothing if there are none to measure."""
    cones = analysis.cones
    cones_xy = cones.loc[cones["measurable"], ["x_px", "y_px"]].to_numpy()
    if not len(cones_xy):
        return {}
    levels = np.rint((image.pixels - image.pixels.min()) * (255 / np.ptp(image.pixels)))
    return {
        f"{METRICKS_FOLDER}/{name}.tif": tiff_bytes(levels.astype(np.uint8)),
        f"{METRICKS_FOLDER}/{name}{COORDS_SUFFIX}": coords_bytes(cones_xy),
    }


def summary_row(
    name: str,
    image: RetinalImage,
    analysis: Analysis,
    sha256: str,
    frames: pd.DataFrame | None = None,
    *,
    aimed_at_vessels: bool = False,
) -> SummaryRow:
    windows = analysis.windows
    verdict = judge(lambda: image, analysis, aimed_at_vessels=aimed_at_vessels)
    notes = [analysis.restoration.note, "" if frames is None else describe_frames(frames)]
    if analysis.scale.source is ScaleSource.ASSUMED:
        notes.append("Densities per mm2 need the axial length.")
    return {
        "image": name,
        "status": "ok",
        "um_per_px": analysis.scale.um_per_px,
        "scale_source": str(analysis.scale.source),
        "usable_share": analysis.usable_share,
        "verdict": str(verdict.decision),
        "contrast_before": analysis.contrast_before,
        "contrast_after": analysis.contrast_after,
        "sharpness_before": analysis.sharpness_before,
        "sharpness_after": analysis.sharpness_after,
        "verdict_reason": verdict.reason,
        "windows": len(windows),
        "windows_with_density": windows["cone_count"].count(),
        "windows_sharp_no_cones": analysis.sharp_no_cone_windows,
        "density_per_mm2": windows["density_per_mm2"].mean(),
        "density_per_deg2": windows["density_per_deg2"].mean(),
        "note": " ".join(filter(None, notes)),
        "sha256": sha256,
    }


def error_row(name: str, message: str) -> SummaryRow:
    return {"image": name, "status": "error", "message": message}


def summary_bytes(rows: Iterable[SummaryRow]) -> bytes:
    return csv_bytes(pd.DataFrame(rows, columns=SUMMARY_COLUMNS), decimals=6)


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    try:
        for path, data in files.items():
            (out / path).parent.mkdir(parents=True, exist_ok=True)
            (out / path).write_bytes(data)
    except OSError as error:
        raise InputError(f"The results cannot be written: {error.strerror}.") from None


def zip_bytes(files: Mapping[str, bytes]) -> bytes:
    """Only tables are compressed: pictures shrink little and would take ten times as long."""
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for path, data in files.items():
            method = zipfile.ZIP_DEFLATED if path.endswith(".csv") else zipfile.ZIP_STORED
            archive.writestr(path, data, method, compresslevel=1)
    return stream.getvalue()
