"""Trains models/survey.onnx, the default grader and cone finder."""

from pathlib import Path

import numpy as np
import torch
from rich.progress import track
from torch.nn import functional

from aocore.image import rescale_points
from aocore.quality.survey import SURVEY_FILE
from aocore.training.export import export_onnx
from aocore.training.labels import (
    HIDDEN_SHADOW,
    LEAST_RECOVERY,
    cone_band_transfer,
    label_quadrants,
)
from aocore.training.loop import fit
from aocore.training.shots import Shot, random_shots
from aocore.training.survey_net import SurveyNet

PATCHES = 16_000
SHOTS_EACH = 3
STEPS = 18_000
_PIXELS_PER_BATCH = 24 * 56**2
_CELL_PX = 4
# A lone window is 32 sensor pixels wide, and must be graded as well as part of a tile is.
_CROP_SIZES_PX = (32, 40, 56, 56, 64)


def train(out_dir: Path, seed: int) -> None:
    torch.manual_seed(seed)
    network = SurveyNet()
    examples = make_examples(np.random.default_rng(seed), PATCHES)
    fit(
        network,
        lambda rng: batch_loss(network, examples, rng),
        STEPS,
        seed,
        out_dir / "survey.checkpoint",
    )
    export(network, out_dir / SURVEY_FILE)


def export(network: SurveyNet, path: Path) -> None:
    pixels = torch.randn(1, 1, 64, 96)
    sides = {2: 8 * torch.export.Dim("rows", min=4), 3: 8 * torch.export.Dim("columns", min=4)}
    export_onnx(network, [pixels, torch.ones_like(pixels)], path, [sides, sides])


def make_examples(rng: np.random.Generator, patches: int) -> tuple[np.ndarray, np.ndarray]:
    """Per shot: pixels and cone mass (2, 64, 64); and (5, 16, 16) recovery, cause, lost share,
    and the camera's sharpness and noise, both on scales of about 0 to 5."""
    count = patches * SHOTS_EACH
    fine, cells = np.zeros((count, 2, 64, 64), np.float16), np.zeros((count, 5, 16, 16), np.float16)
    cell_centres_px = (np.arange(16) + 0.5) * 2 * _CELL_PX - 0.5
    for index, shot in enumerate(
        track(random_shots(rng, patches, SHOTS_EACH), "Simulating", count)
    ):
        sensor = shot.image.sensor
        labels = label_quadrants(shot.patch, shot.camera, shot.pixels, cell_centres_px)
        fine[index] = (sensor - sensor.mean()) / sensor.std(), _cone_mass(shot, sensor.shape)
        camera = 5 * cone_band_transfer(shot.camera.psf) ** 0.5, np.log(shot.camera.noise / 0.003)
        cells[index] = np.broadcast_arrays(
            labels.recovery, labels.cause, shot.patch.lost_share, *camera
        )
    return fine, cells


def batch_loss(
    network: SurveyNet, examples: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
) -> torch.Tensor:
    fine, cells = _random_crops(examples, rng)
    pixels, mass = fine.split(1, dim=1)
    recovery, cause, lost_share = cells[:, :3].unbind(dim=1)
    covered = _random_coverage(rng, len(pixels), pixels.shape[-1])
    cone_logits, evidence, lost_logits = network(pixels, covered)

    # Cones matter where they can be counted; elsewhere they are learnt with little weight.
    countable = functional.interpolate(recovery[:, None], scale_factor=_CELL_PX)
    cone_weight = covered * (0.3 + (countable > LEAST_RECOVERY - 0.1))
    cone_loss = functional.binary_cross_entropy_with_logits(cone_logits, mass, cone_weight)

    whole = (functional.avg_pool2d(covered, 16, _CELL_PX, 6)[:, 0] > 0.7).float()
    # Recovery near the threshold decides the grade, so the target is steepest there.
    target = 0.5 * recovery + 0.5 * torch.sigmoid((recovery - LEAST_RECOVERY) / 0.06)
    recovery_loss = functional.binary_cross_entropy_with_logits(evidence[:, 0], target, whole)
    cause_losses = functional.cross_entropy(evidence[:, 1:5], cause.long(), reduction="none")
    cause_loss = (cause_losses * whole * (recovery < LEAST_RECOVERY + 0.03)).mean()
    lost_loss = functional.binary_cross_entropy_with_logits(
        lost_logits[:, 0], lost_share[:, ::2, ::2], (recovery[:, ::2, ::2] > 0.4).float()
    )
    # Two hidden features are held to blur and noise, which a stricter site may want to judge by.
    camera_loss = (
        functional.smooth_l1_loss(evidence[:, -2:], cells[:, 3:], reduction="none", beta=0.3)
        * whole[:, None]
    ).mean()
    return (
        8 * cone_loss + 1.5 * (lost_loss + recovery_loss) + 0.35 * cause_loss + 0.25 * camera_loss
    )


def _cone_mass(shot: Shot, shape: tuple[int, ...]) -> np.ndarray:
    """Each visible cone's unit mass, shared among its four nearest pixels."""
    scene = shot.patch.scene
    visible_xy = scene.cones_xy[scene.cone_shadow <= HIDDEN_SHADOW]
    x, y = rescale_points(visible_xy, shot.pixels.shape, shape).T
    in_y, in_x = (
        np.maximum(1 - abs(at - np.arange(size)[:, None]), 0)
        for at, size in zip((y, x), shape, strict=True)
    )
    return np.minimum(in_y @ in_x.T, 1)


def _random_crops(
    examples: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
) -> list[torch.Tensor]:
    size_px = int(rng.choice(_CROP_SIZES_PX))
    chosen = rng.integers(len(examples[0]), size=_PIXELS_PER_BATCH // size_px**2)
    top, left = _CELL_PX * rng.integers((64 - size_px) // _CELL_PX + 1, size=2)
    turns, mirrored = int(rng.integers(4)), rng.random() < 0.5
    crops = []
    for maps, step in zip(examples, (1, _CELL_PX), strict=True):
        rows, columns = (slice(at // step, (at + size_px) // step) for at in (top, left))
        crop = torch.from_numpy(maps[chosen, :, rows, columns]).float().rot90(turns, (2, 3))
        crops.append(crop.flip(3) if mirrored else crop)
    return crops


def _random_coverage(rng: np.random.Generator, count: int, size_px: int) -> torch.Tensor:
    """Masks with the padding that an image of any size gets, or a montage's slanted rim."""
    y, x = np.indices((size_px, size_px))
    padded = rng.random((count, 1, 1)) < (0.8 if size_px == 40 else 0.2)
    left, top, right, bottom = rng.integers(5, size=(4, count, 1, 1)) * padded
    covered = (x >= left) & (y >= top) & (x < size_px - right) & (y < size_px - bottom)
    angle, reach = rng.uniform(0, 2 * np.pi, (count, 1, 1)), rng.uniform(0.2, 2.5, (count, 1, 1))
    covered &= (x / size_px - 0.5) * np.cos(angle) + (y / size_px - 0.5) * np.sin(angle) < reach
    return torch.from_numpy(covered[:, None].astype(np.float32))
