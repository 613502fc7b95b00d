"""What a whole-montage view needs of each tile, small enough to load them all at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Self

import numpy as np
import pandas as pd

from aocore.image import RetinalImage, resample
from aocore.montage.layout import shrink

THUMBNAIL_STEP_PX = 8
_WINDOW_COLUMNS = ["x_px", "y_px", "category", "probability", "cone_count"]
# Black and white, in standard deviations from the mean. Cones are brighter than shadows are dark.
_GREY_RANGE_SDS = (-3.0, 4.0)


@dataclass(frozen=True, eq=False)
class TilePreview:
    """`thumbnails` and `grey_ranges` hold the original, then the restored image.

    `windows` is the model's dense grid. It is unpacked only if asked for, which takes a while.
    """

    thumbnails: np.ndarray
    grey_ranges: np.ndarray
    packed_windows: np.ndarray
    cones_xy: np.ndarray

    @cached_property
    def windows(self) -> pd.DataFrame:
        return pd.read_parquet(BytesIO(self.packed_windows.tobytes()), use_threads=False)

    @classmethod
    def of(
        cls,
        image: RetinalImage,
        restored_sensor: np.ndarray,
        windows: pd.DataFrame,
        cones_xy: np.ndarray,
    ) -> Self:
        thumbnail = shrink(np.where(image.covered, image.pixels, np.nan), THUMBNAIL_STEP_PX)
        step_px = THUMBNAIL_STEP_PX / image.scale.px_per_sensor_px
        change = resample(shrink(restored_sensor - image.sensor, step_px), thumbnail.shape)
        samples = [sensor[image.sensor_covered] for sensor in (image.sensor, restored_sensor)]
        return cls(
            np.stack([thumbnail, thumbnail + change]),
            np.array([s.mean() + s.std() * np.array(_GREY_RANGE_SDS) for s in samples]),
            np.frombuffer(windows[_WINDOW_COLUMNS].to_parquet(), np.uint8),
            cones_xy,
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        whole = {name: getattr(self, name) for name in ("thumbnails", "grey_ranges", "cones_xy")}
        return whole | {"windows": self.packed_windows}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[n] for n in ("thumbnails", "grey_ranges", "windows", "cones_xy")))


def grey_levels(pixels: np.ndarray, grey_range: np.ndarray) -> np.ndarray:
    """Scale pixels from 1 to 255 for display, and 0 where a pixel is NaN."""
    black, white = grey_range.astype(np.float32)
    levels = np.clip((pixels - black) * (254 / max(white - black, 1e-30)) + 1.5, 1, 255)
    return np.nan_to_num(levels, copy=False).astype(np.uint8)
