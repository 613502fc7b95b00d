"""What an image is of."""

from enum import StrEnum


class ImageKind(StrEnum):
    TILE = "tile"  # A shot of the cones.
    VESSELS = "vessels"  # A shot focused on the vessels, in front of the cones.
    PIECE = "piece"  # Cut from a ready-made montage, at a known corner.
    WINDOW = "window"  # A crop that is one protocol window.
