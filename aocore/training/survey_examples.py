"""A pool of labelled simulated shots, in which new ones replace the oldest."""

import numpy as np
import torch

from aocore.quality.network import CELL_PX
from aocore.training.labels import camera_labels, cone_mass, label_cells
from aocore.training.loop import DEVICE, endless_draws
from aocore.training.shots import random_shots

# Wide enough that the middle of a shot is as far from any edge as most of a tile is.
_SIDE_PX = 96
_SIDE_CELLS = _SIDE_PX // CELL_PX
_PATCHES_PER_DELIVERY = 4
_SHOTS_EACH = 4
_CAPACITY = 3000 * _PATCHES_PER_DELIVERY * _SHOTS_EACH
_PIXELS_PER_BATCH = 192 * 64**2
# A lone window is 32 sensor pixels wide, and must be graded as well as part of a tile is.
_CROP_SIZES_PX = (32, 40, 64, 64, 96, 96, 96)


def _simulate(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    centres_px = (np.arange(_SIDE_CELLS) + 0.5) * CELL_PX - 0.5
    fine, cells = [], []
    for shot in random_shots(rng, _PATCHES_PER_DELIVERY, _SHOTS_EACH, 2 * _SIDE_PX):
        sensor = shot.image.sensor
        mass = cone_mass(shot.patch, sensor.shape)
        labels = label_cells(shot.patch, sensor, mass, centres_px)
        fine.append([(sensor - sensor.mean()) / sensor.std(), mass])
        cells.append(
            np.broadcast_arrays(labels.visibility, *labels.content, *camera_labels(shot.camera))
        )
    return np.array(fine, np.float16), np.array(cells, np.float16)


class ExamplePool:
    """`fine` holds pixels and cone mass. `cells` holds visibility, the four shares of content, and
    the four `camera_labels`."""

    def __init__(self, seed: int) -> None:
        self.fine, self.cells = (
            torch.zeros((_CAPACITY, channels, side, side), dtype=torch.float16, device=DEVICE)
            for channels, side in ((2, _SIDE_PX), (9, _SIDE_CELLS))
        )
        self.made = 0
        self._deliveries = endless_draws(_simulate, [seed, 2])

    def take_delivery(self) -> None:
        fine, cells = next(self._deliveries)
        start = self.made % _CAPACITY
        self.fine[start : start + len(fine)] = torch.from_numpy(fine)
        self.cells[start : start + len(fine)] = torch.from_numpy(cells)
        self.made += len(fine)

    def draw(self, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return a batch of turned and mirrored crops: `fine`, `cells`, and what is covered."""
        size_px = int(rng.choice(_CROP_SIZES_PX))
        count = _PIXELS_PER_BATCH // size_px**2
        chosen = torch.tensor(rng.integers(min(self.made, _CAPACITY), size=count), device=DEVICE)
        top, left = CELL_PX * rng.integers((_SIDE_PX - size_px) // CELL_PX + 1, size=2)
        turns, mirrored = int(rng.integers(4)), rng.random() < 0.5
        crops = []
        for maps, step in ((self.fine, 1), (self.cells, CELL_PX)):
            rows, columns = (slice(at // step, (at + size_px) // step) for at in (top, left))
            crop = maps[chosen, :, rows, columns].float().rot90(turns, (2, 3))
            crops.append(crop.flip(3) if mirrored else crop)
        fine, cells = crops
        cells[:, 6:8] *= (-1) ** turns  # The astigmatism turns with the picture.
        cells[:, 7] *= -1 if mirrored else 1
        return fine, cells, _random_coverage(rng, count, size_px)


def _random_coverage(rng: np.random.Generator, count: int, size_px: int) -> torch.Tensor:
    """Make masks with the padding that an image of any size gets, or a montage's slanted rim."""
    padded = rng.random(count) < (0.8 if size_px == 40 else 0.2)
    margins_px = rng.integers(5, size=(4, count)) * padded
    draws = np.vstack([margins_px, rng.uniform(0, 2 * np.pi, count), rng.uniform(0.2, 4, count)])
    left, top, right, bottom, angle, reach = torch.tensor(draws, device=DEVICE)[..., None, None]
    x = torch.arange(size_px, device=DEVICE)
    y = x[:, None]
    covered = (x >= left) & (y >= top) & (x < size_px - right) & (y < size_px - bottom)
    covered &= (x / size_px - 0.5) * angle.cos() + (y / size_px - 0.5) * angle.sin() < reach
    return covered[:, None].float()
