"""Deciding whether an image is a cone shot, a vessel shot or one cropped window."""

from aocore.geometry import window_grid
from aocore.image import RetinalImage
from aocore.io.names import ShotName
from aocore.kinds import ImageKind
from aocore.quality.categories import Category
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import measure_windows

# Vessel shots are focused from about 70 to 260, and are not always taken near the disc.
NEAREST_VESSEL_FOCUS = 70.0
# Low, so that what survives of a diseased retina makes its shot a cone shot.
LEAST_SHARE_WITH_CONES = 0.1
_WIDEST_CROP_WINDOWS = 1.5


def may_show_vessels(shot: ShotName | None) -> bool:
    """Say whether a shot's focus is far enough for the vessels. Only its pixels can say more."""
    return shot is not None and shot.focus >= NEAREST_VESSEL_FOCUS


def decide_kind(image: RetinalImage, shot: ShotName | None) -> ImageKind:
    """Return an image's kind. A vessel shot has a far focus and shows next to no cones."""
    if max(image.pixels.shape) <= _WIDEST_CROP_WINDOWS * image.scale.window_px:
        return ImageKind.WINDOW
    if may_show_vessels(shot) and _share_with_cones(image) < LEAST_SHARE_WITH_CONES:
        return ImageKind.VESSELS
    return ImageKind.TILE


def _share_with_cones(image: RetinalImage) -> float:
    centres_xy = window_grid(image.pixels.shape, image.scale.window_px)
    windows = measure_windows(run_grading_network(image), centres_xy)
    return float((windows["category"] == Category.RESOLVED).mean())
