"""What a whole-montage view needs of each tile, small enough to load them all at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Self

import numpy as np
import pandas as pd

from aocore.geometry import window_grid
from aocore.image import RetinalImage
from aocore.montage.layout import shrink
from aocore.quality.model import GradingModel
from aocore.quality.survey import NetworkOutput
from aocore.quality.windows import measure_windows

THUMBNAIL_STEP_PX = 8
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
        restored: np.ndarray,
        network_output: NetworkOutput,
        model: GradingModel,
    ) -> Self:
        both = [np.where(image.covered, pixels, np.nan) for pixels in (image.pixels, restored)]
        samples = [pixels[::3, ::3][image.covered[::3, ::3]] for pixels in both]
        centres_xy = window_grid(image.pixels.shape, image.scale.window_px)
        return cls(
            np.stack([shrink(pixels, THUMBNAIL_STEP_PX) for pixels in both]),
            np.array([s.mean() + s.std() * np.array(_GREY_RANGE_SDS) for s in samples]),
            np.frombuffer(
                measure_windows(network_output, centres_xy, model).to_parquet(), np.uint8
            ),
            network_output.cones_xy,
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
