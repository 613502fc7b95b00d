"""Simulated files, as the camera would export them."""

import datetime as dt
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from aocore.io.images import tiff_bytes
from aocore.services.demo import exported_files, fake_patient
from aocore.simulation.retina import grow_eye
from aocore.simulation.sitting import Shot, Sitting, shoot

MONTAGE_PX = 10_000
SITTING = Sitting(offset_deg=(1.2, 0.9))


def twenty_shots(seed: int = 0) -> list[Shot]:
    """One eye, whatever the seed; the seed changes the fixation errors, blur and noise."""
    retina = grow_eye(np.random.default_rng(0), SITTING.bounds_um)
    return list(shoot(retina, SITTING, np.random.default_rng(seed)))


def write_visit(folder: Path, shots: Iterable[Shot], year: int = 2024) -> list[Path]:
    folder.mkdir()
    for name, data in exported_files(shots, fake_patient(1), "OD", dt.datetime(year, 1, 1)):
        (folder / name).write_bytes(data)
    return sorted(folder.iterdir())


def write_montage(folder: Path, shot: Shot) -> Path:
    """A ready-made montage with retina in every pixel."""
    folder.mkdir()
    pixels = np.tile(shot.pixels, (7, 7))[-MONTAGE_PX:, -MONTAGE_PX:]
    (folder / "montage.tif").write_bytes(tiff_bytes(pixels))
    return folder
