"""The one way in for an image. Every command, page and the Python API learns of a file here."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.io.images import lacks_ending, read_header, read_picture, tiff_bytes
from aocore.io.kinds import decide_kind
from aocore.io.loading import DecodedFile, decode_file
from aocore.io.names import ShotName, parse_shot_name, public_stem
from aocore.io.pieces import MONTAGE_MIN_SIDE_PX, Piece, cut_pieces
from aocore.io.scales import (
    NOTHING_GIVEN,
    ChosenScale,
    GivenScale,
    camera_px_per_deg,
    choose_scale,
)
from aocore.io.sources import Source, open_source
from aocore.kinds import ImageKind
from aocore.restoration.frames import describe_frames


@dataclass(eq=False)
class ImageFile:
    """Everything that is known of one file.

    The pixels are decoded once, when `image`, `frames` or `kind` first needs them, so a file that
    is known by its hash costs little. Those raise `InputError` if the pixels cannot be used.

    Attributes
    ----------
    name : str
        The file's stem, less the patient part of an rtx1 name.
    sha256 : str
        The hash of the file as it came.
    shot : ShotName or None
        The eye, time, fixation and focus, if the file has the camera's name.
    shape : tuple of int
        Rows and columns.
    is_stack : bool
        Whether it holds raw frames, whose average is then the image.
    """

    name: str
    sha256: str
    shot: ShotName | None
    shape: tuple[int, int]
    is_stack: bool
    _data: bytes = field(repr=False)
    _chosen: ChosenScale = field(repr=False)

    @property
    def scale(self) -> Scale:
        return self._chosen.scale

    @property
    def um_per_px(self) -> float | None:
        """The scale that was typed or calibrated, if one was used."""
        return self._chosen.um_per_px

    @property
    def px_per_deg(self) -> float | None:
        """The pixels per degree, if they are known without an axial length."""
        return self._chosen.px_per_deg

    @property
    def is_whole_shot(self) -> bool:
        """Whether it is the camera's whole field, under the camera's name."""
        return camera_px_per_deg(self.shot, self.shape, self.is_stack) is not None

    @property
    def is_montage(self) -> bool:
        return max(self.shape) >= MONTAGE_MIN_SIDE_PX

    @property
    def image(self) -> RetinalImage:
        """The pixels with their scale, ready to analyse."""
        return self._decoded.image

    @property
    def frames(self) -> pd.DataFrame | None:
        """What became of each raw frame, or None for a still image."""
        return self._decoded.frames if self.is_stack else None

    @cached_property
    def kind(self) -> ImageKind:
        """A cone shot, a vessel shot or a cropped window; a montage's pieces are `PIECE`."""
        if self.is_montage:
            return ImageKind.PIECE
        image, scale = self.image, self._chosen.without_axial_length
        return decide_kind(
            image if scale == image.scale else replace(image, scale=scale), self.shot
        )

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on values that were not used, and on raw frames. They name no patient."""
        frames = self.frames
        return self._chosen.notes + (() if frames is None else (describe_frames(frames),))

    @property
    def may_be_cut_off(self) -> bool:
        return lacks_ending(self._data)

    @property
    def stored_data(self) -> bytes:
        """What the store keeps: the file, or the average, so that frames are registered once."""
        if not self.is_stack:
            return self._data
        return tiff_bytes(np.where(self.image.covered, self.image.pixels, np.nan))

    def pieces(self) -> Iterator[Piece]:
        """Cut a ready-made montage into overlapping pieces the size of a tile."""
        return cut_pieces(read_picture(self._data), self._chosen.without_axial_length)

    @cached_property
    def _decoded(self) -> DecodedFile:
        return decode_file(self._data, self._chosen)


def read_image_file(
    source: Source, file_name: str = "", given: GivenScale = NOTHING_GIVEN
) -> ImageFile:
    """Open and hash a file once, and return all that is known of it.

    The answer depends on the file's bytes, its name and `given` alone. A path supplies the name.
    """
    if not file_name and isinstance(source, Path):
        file_name = source.name
    shot = parse_shot_name(file_name)
    with open_source(source) as stream:
        header = read_header(stream)  # It refuses what is too large before the rest is read.
        own_px_per_deg = camera_px_per_deg(shot, header.shape, header.is_stack)
        chosen = choose_scale(given, own_px_per_deg, header.calibration_um_per_px)
        stream.seek(0)
        data = stream.read()
    sha256 = hashlib.sha256(data).hexdigest()
    return ImageFile(
        public_stem(file_name), sha256, shot, header.shape, header.is_stack, data, chosen
    )
