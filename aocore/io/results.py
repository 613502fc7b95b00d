"""One image's result, and the files and the row of summary.csv that it is written as."""

import json
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from aocore.analysis import Analysis, judge
from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage
from aocore.io import metricks
from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.quality_map import quality_png
from aocore.io.result_folder import LIST_FILE
from aocore.io.spreadsheets import csv_bytes
from aocore.kinds import ImageKind
from aocore.quality.areas import status_map
from aocore.quality.status import WindowStatus
from aocore.quality.verdict import Verdict

SUMMARY_FILE = "summary.csv"
SUMMARY_COLUMNS = (
    *("image", "status", "message", "um_per_px", "scale_source", "usable_share", "verdict"),
    *("contrast_before", "contrast_after", "sharpness_before", "sharpness_after"),
    *("verdict_reason", "windows", "windows_with_density", "windows_sharp_no_cones"),
    *("density_per_mm2", "density_per_deg2", "note", "sha256", "kind"),
    *("density_low_per_mm2", "density_high_per_mm2", "density_low_per_deg2"),
    *("density_high_per_deg2", "overall_density_per_mm2", "overall_density_per_deg2"),
    *("spacing_um", "measured_share", "no_cones_share", "not_judged_share"),
)
# A few very bright spots must not dim the rest of the viewable copy.
_VIEWED_PERCENTILES = (0.05, 99.95)
_FIRST_WINDOW_COLUMNS = [
    *("x_px", "y_px", "category", "cause", "lape", "density_per_mm2", "density_per_deg2")
]
_NOT_IN_FOLDER_NAMES = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"^(?=(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))", re.IGNORECASE)
_ASCII_UNITS = str.maketrans({"µ": "u", "²": "2", "°": " degrees"})
_LONGEST_NAME = 120

SummaryRow = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ImageResult:
    """All that aocore found in one image.

    Attributes
    ----------
    image : RetinalImage
        The original pixels, and which of them hold retina.
    analysis : Analysis
        The full analysis, with the estimated blur and the provenance.
    kind : ImageKind
        ``tile`` (a cone shot), ``vessels``, ``window``, or ``piece`` for a ready-made montage.
    sha256 : str
        The hash of the file.
    frames : pandas.DataFrame or None
        What became of each raw frame.
    file_notes : tuple of str
        What was noticed while the file was read, such as a scale that was not used.
    """

    image: RetinalImage
    analysis: Analysis
    kind: ImageKind
    sha256: str
    frames: pd.DataFrame | None = None
    file_notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<ImageResult: {self.kind}, {len(self.windows)} windows, {self.verdict.decision}>"

    @property
    def scale(self) -> Scale:
        """The size of a pixel, and where that is known from."""
        return self.analysis.scale

    @property
    def windows(self) -> pd.DataFrame:
        """A row for each 50 µm window, as in windows.csv."""
        return self.analysis.windows

    @cached_property
    def cones(self) -> pd.DataFrame:
        """A row for each cone that was found, as in cones.csv."""
        return self.analysis.cones

    @property
    def restored(self) -> np.ndarray:
        """The deblurred pixels, in the input's size and grey scale."""
        return self.analysis.restoration.pixels

    @property
    def verdict(self) -> Verdict:
        """Whether to keep the shot, and why."""
        of_vessels = self.kind == ImageKind.VESSELS
        return judge(lambda: self.image, self.analysis, aimed_at_vessels=of_vessels)

    @property
    def summary(self) -> SummaryRow:
        """The figures of the whole image, as in summary.csv."""
        analysis, windows, verdict = self.analysis, self.windows, self.verdict
        whole = analysis.whole.row()
        notes = [*self.file_notes, *analysis.notes]
        if self.scale.source is ScaleSource.ASSUMED:
            notes.append("Densities per mm2 need the axial length.")
        return {
            "um_per_px": self.scale.um_per_px,
            "scale_source": str(self.scale.source),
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
            **{name: value for name, value in whole.items() if name in SUMMARY_COLUMNS},
            "note": " ".join(filter(None, notes)),
            "sha256": self.sha256,
            "kind": str(self.kind),
        }


def unique_names(names: Iterable[str]) -> list[str]:
    """Return folder names that are valid and distinct on every system. A repeat gets `-2`."""
    wanted = [
        _WINDOWS_DEVICE.sub("_", _NOT_IN_FOLDER_NAMES.sub("_", name[:_LONGEST_NAME])) or "image"
        for name in names
    ]
    spoken_for = {name.casefold() for name in wanted}
    used = {name.casefold() for name in (SUMMARY_FILE, LIST_FILE, metricks.METRICKS_FOLDER)}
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
    result: ImageResult,
    *,
    for_metricks: bool = False,
    regions: pd.DataFrame | None = None,
) -> dict[str, bytes]:
    """Return one image's files by their path in the result folder. `regions` are measured ones."""
    windows, scale = result.windows, result.scale
    others = windows.columns.difference(_FIRST_WINDOW_COLUMNS, sort=False)
    provenance = {"sha256": result.sha256, "scale": vars(scale), **result.analysis.provenance}
    restored = result.restored.astype(np.float32, copy=False)
    files = {
        "restored.tif": tiff_bytes(restored, known_um_per_px(scale)),
        "restored.png": _viewable_png(restored, result.image.covered),
        "quality.png": quality_png(result.image, windows),
        "windows.csv": csv_bytes(windows[[*_FIRST_WINDOW_COLUMNS, *others]], decimals=4),
        "cones.csv": csv_bytes(result.cones, decimals=3),
        "provenance.json": json.dumps(provenance, indent=2).encode(),
    }
    if result.frames is not None:
        files["frames.csv"] = csv_bytes(result.frames, decimals=3)
    if regions is not None:
        files["regions.csv"] = csv_bytes(regions, decimals=6)
    crop_files: dict[str, bytes] = {}
    if for_metricks and (crops := _measurable_crops(result.analysis)):
        cones_xy = result.cones[["x_px", "y_px"]].to_numpy()
        crop_files, places = metricks.crop_files(name, result.image.pixels, cones_xy, crops)
        files["metricks-crops.csv"] = csv_bytes(places)
    return {f"{name}/{file}": data for file, data in files.items()} | crop_files


def _measurable_crops(analysis: Analysis) -> list[tuple[int, int, int, int]]:
    measured = status_map(analysis.network_output) == WindowStatus.MEASURED.code
    return metricks.measurable_crops(measured, analysis.scale.window_px)


def known_um_per_px(scale: Scale) -> float | None:
    """Return the scale to calibrate a TIFF with. An assumed one must not pass for measured."""
    return None if scale.source is ScaleSource.ASSUMED else scale.um_per_px


def _viewable_png(pixels: np.ndarray, covered: np.ndarray) -> bytes:
    sample = pixels[::3, ::3][covered[::3, ::3]]
    black, white = np.percentile(sample if sample.size else pixels, _VIEWED_PERCENTILES).tolist()
    levels = (pixels - black) * (255 / (white - black or 1))
    # Compressing it would be the slowest part of writing the results, to save a tenth of them.
    return png_bytes(np.clip(levels + 0.5, 0, 255).astype(np.uint8), compress=False)


def summary_row(name: str, result: ImageResult) -> SummaryRow:
    return {"image": name, "status": "ok", **result.summary}


def error_row(name: str, message: str) -> SummaryRow:
    return {"image": name, "status": "error", "message": message}


def summary_bytes(rows: Iterable[SummaryRow]) -> bytes:
    return csv_bytes(with_ascii_units(pd.DataFrame(rows, columns=SUMMARY_COLUMNS)), decimals=6)


def with_ascii_units(table: pd.DataFrame) -> pd.DataFrame:
    """Respell our own messages, so that a table which scripts read needs no byte order mark."""
    texts = {name: table[name].astype("str") for name in ("message", "note")}
    return table.assign(**{name: text.str.translate(_ASCII_UNITS) for name, text in texts.items()})


def zip_bytes(files: Mapping[str, bytes]) -> bytes:
    """Pack files. Only tables are compressed: pictures shrink little and take far longer."""
    with zipfile.ZipFile(stream := BytesIO(), "w") as archive:
        for path, data in files.items():
            method = zipfile.ZIP_DEFLATED if path.endswith(".csv") else zipfile.ZIP_STORED
            archive.writestr(path, data, method, compresslevel=1)
    return stream.getvalue()
