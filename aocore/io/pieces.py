"""Cutting a ready-made montage into pieces the size of a tile, which are analysed one by one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aocore.errors import InputError
from aocore.geometry import RTX1_EXPORT_PX, Scale
from aocore.image import RetinalImage
from aocore.io.images import DecodedImage, png_bytes, tiff_bytes

MONTAGE_MIN_SIDE_PX = 2 * RTX1_EXPORT_PX
# Every window then lies in some piece, at least a window from any cut.
_OVERLAP_WINDOWS = 3


@dataclass(frozen=True)
class Piece:
    corner_xy: tuple[int, int]
    shape: tuple[int, int]
    data: bytes


def cut_pieces(picture: DecodedImage, scale: Scale) -> Iterator[Piece]:
    """Yield overlapping lossless pieces, row by row, leaving out those that hold no retina."""
    overlap_px = _OVERLAP_WINDOWS * scale.window_px
    side_px = max(RTX1_EXPORT_PX, 3 * overlap_px)
    tops, lefts = (_starts(size, side_px, overlap_px) for size in picture.shape)
    for top in tops:
        for left in lefts:
            part = picture.crop(left, top, side_px, side_px)
            try:
                RetinalImage.from_array(part.grey(), scale, part.opaque())
            except InputError:
                continue
            yield Piece((left, top), part.shape, _encoded(part))


def _starts(size_px: int, side_px: int, overlap_px: int) -> list[int]:
    count = max(1, int(np.ceil((size_px - overlap_px) / (side_px - overlap_px))))
    return np.linspace(0, max(0, size_px - side_px), count).round().astype(int).tolist()


def _encoded(part: DecodedImage) -> bytes:
    if part.samples.dtype in (np.uint8, np.uint16):
        return png_bytes(part.samples)
    opaque = part.opaque()
    grey = part.grey().astype(np.float32)
    return tiff_bytes(grey if opaque is None else np.where(opaque, grey, np.nan))
