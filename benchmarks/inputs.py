"""Files as the camera would export them: simulated, and with a real image's texture."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from aocore.geometry import RTX1_EXPORT_PX
from aocore.image import resample
from aocore.io.images import png_bytes, tiff_bytes
from aocore.services.demo import exported_files, fake_patient
from aocore.simulation.camera import to_grey_levels
from aocore.simulation.retina import grow_eye
from aocore.simulation.sitting import ShotPlan, SimulatedShot, shoot
from aocore.validation.datasets import flood_field

MONTAGE_PX = 10_000
REAL_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PLAN = ShotPlan(offset_deg=(1.2, 0.9))


def twenty_shots(seed: int = 0) -> list[SimulatedShot]:
    """One eye, whatever the seed; the seed changes the fixation errors, blur and noise."""
    retina = grow_eye(np.random.default_rng(0), PLAN.bounds_um)
    return list(shoot(retina, PLAN, np.random.default_rng(seed)))


def write_visit(folder: Path, shots: Iterable[SimulatedShot], year: int = 2024) -> list[Path]:
    folder.mkdir()
    for name, data in exported_files(shots, fake_patient(1), "OD", dt.datetime(year, 1, 1)):
        (folder / name).write_bytes(data)
    return sorted(folder.iterdir())


def write_montage(folder: Path, shot: SimulatedShot) -> Path:
    """A ready-made montage with retina in every pixel."""
    folder.mkdir()
    pixels = np.tile(shot.pixels, (7, 7))[1 : 1 + MONTAGE_PX, 1 : 1 + MONTAGE_PX]
    (folder / "montage.tif").write_bytes(tiff_bytes(pixels))
    return folder


def write_real_tiles(folder: Path) -> Path | None:
    """Write 20 crops of the real flood field, enlarged as an export is; None without that data."""
    if not REAL_DATA.is_dir():
        return None
    field = flood_field(REAL_DATA).astype(np.float32)
    enlarged = to_grey_levels(resample(field, tuple(2 * np.array(field.shape))), np.uint16)
    folder.mkdir()
    for number in range(20):
        crop = np.rot90(enlarged, number)[14 * number :, 14 * number :]
        (folder / f"{number}.png").write_bytes(png_bytes(crop[:RTX1_EXPORT_PX, :RTX1_EXPORT_PX]))
    return folder
