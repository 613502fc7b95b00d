"""How well raw frames are registered and sorted, on simulated stacks with known motion."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.geometry import SENSOR_UM_PER_PX, Scale
from aocore.image import resample
from aocore.registration import Pose, rotate
from aocore.restoration.frames import FrameStatus, average_frames
from aocore.simulation.camera import blur, random_psf, to_grey_levels
from aocore.simulation.retina import grow_eye
from aocore.simulation.scene import View, render
from aocore.validation.table import ResultTable

SENSOR_SCALE = Scale(SENSOR_UM_PER_PX)
_SITE_UM = 1200.0
_DRIFT_UM = 4.0


@dataclass(frozen=True, eq=False)
class SimulatedStack:
    """Frames at the sensor's pitch, where each one looked, and what should become of it."""

    frames: np.ndarray
    views: list[View]
    statuses: np.ndarray


def simulate_stack(
    rng: np.random.Generator, count: int = 40, size_px: int = 256, noise: float = 0.15
) -> SimulatedStack:
    """A drifting, rolling eye that blinks three times (once halfway) and makes one saccade."""
    reach_um = size_px * SENSOR_UM_PER_PX / 2 + 100
    eye = grow_eye(rng, (_SITE_UM - reach_um, -reach_um, _SITE_UM + reach_um, reach_um))
    psf = random_psf(rng, 0.08)
    path_um = np.cumsum(rng.normal(0, _DRIFT_UM, (count, 2)), axis=0)
    shape = (size_px, size_px)
    views = [
        View((_SITE_UM + x, y), (2 * size_px, 2 * size_px), rotation_deg=rng.normal(0, 0.3))
        for x, y in path_um
    ]
    frames = np.stack([resample(blur(render(eye, view).pixels, psf), shape) for view in views])
    dark, bright, half, smeared = rng.choice(count, 4, replace=False)
    level = frames.mean()
    frames[dark], frames[bright], frames[half, : size_px // 2] = 0.1 * level, 2 * level, 0.1 * level
    frames[smeared] = np.mean([np.roll(frames[smeared], n, axis=1) for n in range(15)], axis=0)
    statuses = np.full(count, FrameStatus.USED, object)
    statuses[[dark, bright, half]], statuses[smeared] = FrameStatus.BLINK, FrameStatus.SACCADE
    return SimulatedStack(
        to_grey_levels(frames + rng.normal(0, noise, frames.shape)), views, statuses
    )


def registration_error_px(stack: SimulatedStack, report: pd.DataFrame) -> float:
    """RMS over used frames and a grid of points, after the one rigid motion that all share."""
    shape = stack.frames.shape[1:]
    x, y = np.meshgrid(*(np.linspace(0, size - 1, 9) for size in shape[::-1]))
    points_xy = np.column_stack([x.ravel(), y.ravel()])
    found, true = [], []
    for row in report[report["status"] == FrameStatus.USED].itertuples():
        found.append(Pose(row.x_px, row.y_px, row.rotation_deg).to_frame(points_xy, shape))
        view = stack.views[row.Index]
        turned_xy = rotate(points_xy - points_xy.mean(axis=0), -view.rotation_deg)
        true.append(turned_xy + np.divide(view.centre_um, SENSOR_UM_PER_PX))
    found_xy, true_xy = np.concatenate(found), np.concatenate(true)
    misses = Pose.fit(found_xy, true_xy, shape).to_frame(found_xy, shape) - true_xy
    return float(np.sqrt((misses**2).sum(axis=1).mean()))


def validate(_: Path) -> list[ResultTable]:
    rng = np.random.default_rng(0)
    rows = []
    for noise in (0.05, 0.15, 0.3):
        stack = simulate_stack(rng, noise=noise)
        report = average_frames(stack.frames, SENSOR_SCALE).report
        used = (report["status"] == FrameStatus.USED).to_numpy()
        rows.append(
            {
                "noise (cone peaks)": noise,
                "error (px RMS)": round(registration_error_px(stack, report), 3),
                "blinks dropped (of 3)": (~used[stack.statuses == FrameStatus.BLINK]).sum(),
                "saccades dropped (of 1)": (~used[stack.statuses == FrameStatus.SACCADE]).sum(),
                "good frames used (of 36)": used[stack.statuses == FrameStatus.USED].sum(),
            }
        )
    table = ResultTable(
        "Raw frames",
        "Simulated stacks of 40 frames of 256 sensor pixels, with drift, roll, three blinks and "
        "one saccade. No real video was available.",
        pd.DataFrame(rows),
    )
    return [table]
