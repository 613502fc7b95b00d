"""The evaluation images, as laid out in a data folder. docs/validation.md gives their sources."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.io.images import read_picture

EXPORT_SCALE = Scale(EXPORT_UM_PER_PX)
RTX1_SITE_SCALE = Scale(0.775)
FLOOD_SCALE = Scale(1.55)
BLUR_LEVELS = ("mild", "moderate", "strong")


@dataclass(frozen=True, eq=False)
class MarkedImage:
    pixels: np.ndarray
    marks_xy: np.ndarray


@dataclass(frozen=True, eq=False)
class FloodlikePatch(MarkedImage):
    level: str  # one of BLUR_LEVELS, or "coneless"
    sharp: np.ndarray
    psf: np.ndarray


def rtx1_sites(data_dir: Path) -> dict[str, np.ndarray]:
    return {path.stem: read_picture(path).grey() for path in sorted(data_dir.glob("rtx1/*.png"))}


def flood_field(data_dir: Path) -> np.ndarray:
    return read_picture(data_dir / "flood" / "field.tif").grey()


def flood_noisy_crop(data_dir: Path) -> np.ndarray:
    return read_picture(data_dir / "flood" / "noisy-crop.tif").grey()


def confocal_patches(data_dir: Path) -> list[MarkedImage]:
    return [
        MarkedImage(
            read_picture(path).grey(),
            np.loadtxt(path.with_name(f"{path.stem}_coords.csv"), delimiter=",") - 1,
        )
        for path in sorted(data_dir.glob("confocal/*.tif"))
    ]


def floodlike_patches(data_dir: Path) -> list[FloodlikePatch]:
    with np.load(data_dir / "floodlike" / "patches.npz") as arrays:
        marks = arrays["marks"]
        columns = zip(*(arrays[key] for key in ("image", "level", "sharp", "psf")), strict=True)
        return [
            FloodlikePatch(image, marks[marks[:, 0] == i, 1:], str(level), sharp.astype("f"), psf)
            for i, (image, level, sharp, psf) in enumerate(columns)
        ]


def hard_patches(data_dir: Path) -> dict[str, list[MarkedImage]]:
    """Return the patches of each family of hard mosaics."""
    families: dict[str, list[MarkedImage]] = {}
    with np.load(data_dir / "hard" / "patches.npz") as arrays:
        marks = arrays["marks"]
        for i, (image, family) in enumerate(zip(arrays["image"], arrays["family"], strict=True)):
            marked = MarkedImage(image, marks[marks[:, 0] == i, 1:])
            families.setdefault(str(family), []).append(marked)
    return families


def floodlike_windows(data_dir: Path) -> tuple[np.ndarray, np.ndarray]:
    """The windows and their true categories."""
    with np.load(data_dir / "floodlike" / "windows.npz") as arrays:
        return arrays["image"], arrays["category"]
