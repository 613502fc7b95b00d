"""A pool of labelled simulated shots, in which new ones replace the oldest."""

import numpy as np
import torch

from aocore.quality.network import CELL_PX
from aocore.training.labels import camera_labels, cone_mass, label_cells
from aocore.training.shots import random_shots

_SIDE_PX = 64
_SIDE_CELLS = _SIDE_PX // CELL_PX
_CAPACITY = 40_000
_SHOTS_EACH = 4
_PIXELS_PER_BATCH = 20 * 56**2
# A lone window is 32 sensor pixels wide, and must be graded as well as part of a tile is.
_CROP_SIZES_PX = (32, 40, 56, 64, 64, 64)


class ExamplePool:
    """`fine` holds pixels and cone mass. `cells` holds visibility, the four shares of content, and
    the camera: its sharpness, the two components of its astigmatism, and its noise."""

    def __init__(self) -> None:
        self.fine = np.zeros((_CAPACITY, 2, _SIDE_PX, _SIDE_PX), np.float16)
        self.cells = np.zeros((_CAPACITY, 9, _SIDE_CELLS, _SIDE_CELLS), np.float16)
        self.made = 0

    def simulate(self, rng: np.random.Generator, patches: int) -> None:
        centres_px = (np.arange(_SIDE_CELLS) + 0.5) * CELL_PX - 0.5
        for shot in random_shots(rng, patches, _SHOTS_EACH):
            sensor = shot.image.sensor
            mass = cone_mass(shot.patch, sensor.shape)
            labels = label_cells(shot.patch, sensor, mass, centres_px)
            camera = camera_labels(shot.camera)
            index = self.made % _CAPACITY
            self.fine[index] = (sensor - sensor.mean()) / sensor.std(), mass
            self.cells[index] = np.broadcast_arrays(labels.visibility, *labels.content, *camera)
            self.made += 1

    def draw(self, rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Return a batch of turned and mirrored crops: `fine`, `cells`, and what is covered."""
        size_px = int(rng.choice(_CROP_SIZES_PX))
        count = _PIXELS_PER_BATCH // size_px**2
        chosen = rng.integers(min(self.made, _CAPACITY), size=count)
        top, left = CELL_PX * rng.integers((_SIDE_PX - size_px) // CELL_PX + 1, size=2)
        turns, mirrored = int(rng.integers(4)), rng.random() < 0.5
        crops = []
        for maps, step in ((self.fine, 1), (self.cells, CELL_PX)):
            rows, columns = (slice(at // step, (at + size_px) // step) for at in (top, left))
            crop = torch.from_numpy(maps[chosen, :, rows, columns]).float().rot90(turns, (2, 3))
            crops.append(crop.flip(3) if mirrored else crop)
        fine, cells = crops
        cells[:, 6:8] *= (-1) ** turns  # The astigmatism turns with the picture.
        cells[:, 7] *= -1 if mirrored else 1
        return fine, cells, _random_coverage(rng, count, size_px)


def _random_coverage(rng: np.random.Generator, count: int, size_px: int) -> torch.Tensor:
    """Make masks with the padding that an image of any size gets, or a montage's slanted rim."""
    y, x = np.indices((size_px, size_px))
    padded = rng.random((count, 1, 1)) < (0.8 if size_px == 40 else 0.2)
    left, top, right, bottom = rng.integers(5, size=(4, count, 1, 1)) * padded
    covered = (x >= left) & (y >= top) & (x < size_px - right) & (y < size_px - bottom)
    angle, reach = rng.uniform(0, 2 * np.pi, (count, 1, 1)), rng.uniform(0.2, 4, (count, 1, 1))
    covered &= (x / size_px - 0.5) * np.cos(angle) + (y / size_px - 0.5) * np.sin(angle) < reach
    return torch.from_numpy(covered[:, None].astype(np.float32))
