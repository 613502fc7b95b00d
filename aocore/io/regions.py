"""Reading regions from a table of boxes, or from ImageJ's .roi and RoiSet.zip files."""

import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from functools import reduce
from io import BytesIO
from pathlib import PurePosixPath

import shapely
from roifile import ROI_TYPE, ImagejRoi
from shapely import affinity

from aocore.errors import InputError
from aocore.io.sources import Source, open_source
from aocore.io.tables import read_table
from aocore.visit.shapes import (
    MOST_REGIONS,
    Region,
    Shape,
    joined,
    pixel_box,
    polygon,
    ring,
    shifted,
)

_BOX_COLUMNS = ("x_px", "y_px", "width_px", "height_px")
_LARGEST_FILE_MB = 20
_LARGEST_ROI_BYTES = 1_000_000
_FURTHEST_PX = 1_000_000
_ROI_SIGNATURE = b"Iout"
_OUTLINES = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)


def read_regions(
    source: Source, on_note: Callable[[str], object] = lambda note: None
) -> list[Region]:
    """Read named regions in an image's pixels. The file's content decides its format.

    `on_note` hears of anything in a table that was passed over, such as a row of totals.
    """
    with open_source(source, _LARGEST_FILE_MB) as stream:
        data = stream.read()
    if data.startswith(_ROI_SIGNATURE):
        regions = [_imagej_region(data, "region 1")]
    else:
        regions = _imagej_set(data) or _boxes(data, on_note)
    [(name, count)] = Counter(region.name for region in regions).most_common(1)
    if count > 1:
        raise InputError(f'{count} regions are named "{name}". Give each a name of its own.')
    return regions


def _boxes(data: bytes, on_note: Callable[[str], object]) -> list[Region]:
    table = read_table(data, required=("name", *_BOX_COLUMNS), aliases={"name": ["region"]})
    _check_count(len(table))
    names = table.text("name", required=True)
    columns = [
        table.numbers(column, between=(lowest, _FURTHEST_PX), units=("px",), required=True)
        for column, lowest in zip(_BOX_COLUMNS, (-_FURTHEST_PX, -_FURTHEST_PX, 1, 1), strict=True)
    ]
    for note in table.notes:
        on_note(note)
    return [Region(name, pixel_box(*box)) for name, *box in zip(names, *columns, strict=True)]


def _imagej_set(data: bytes) -> list[Region]:
    """Read the .roi files of a ZIP. Anything else gives none: a workbook is a ZIP too."""
    if not data.startswith(b"PK"):
        return []
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            paths = {member: PurePosixPath(member.filename) for member in archive.infolist()}
            # macOS adds a hidden "._name" beside each file that it packs.
            members = [
                member
                for member, path in paths.items()
                if path.suffix.lower() == ".roi" and not path.name.startswith("._")
            ]
            _check_count(len(members))
            if any(member.file_size > _LARGEST_ROI_BYTES for member in members):
                raise InputError("An ImageJ region in the ZIP file is larger than 1 MB.")
            files = [(archive.read(member), paths[member].stem) for member in members]
    except zipfile.BadZipFile, zlib.error, RuntimeError, EOFError:
        raise InputError("The ZIP file is damaged, or needs a password.") from None
    return [_imagej_region(*file) for file in files]


def _imagej_region(data: bytes, default_name: str) -> Region:
    try:
        roi = ImagejRoi.frombytes(data)
        shape = _imagej_shape(roi)
    except ValueError, TypeError, IndexError, RuntimeError, struct.error:
        raise InputError(
            "An ImageJ region is damaged, or is a composite with curved edges."
        ) from None
    name = roi.name.strip() or default_name
    if shape is None:
        raise InputError(
            f'The ImageJ region "{name}" is a line or points, and encloses no area. Use a '
            "rectangle, an oval, a polygon or a freehand outline."
        )
    # ImageJ counts from a pixel's corner.
    return Region(name, shifted(shape, (-0.5, -0.5)))


def _imagej_shape(roi: ImagejRoi) -> Shape | None:
    if roi.multi_coordinates is not None:
        # In a composite, an outline inside another is a hole.
        outlines = map(polygon, roi.coordinates(multi=True))
        return joined([reduce(shapely.symmetric_difference, outlines)])
    if roi.roitype in _OUTLINES:
        return polygon(roi.coordinates())
    in_pixels = (roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top)
    exactly = (roi.xd, roi.yd, roi.widthd, roi.heightd)
    left, top, width, height = exactly if roi.subpixelrect else in_pixels
    if roi.roitype == ROI_TYPE.RECT:
        radius = min(roi.rounded_rect_arc_size, 0.999 * min(width, height)) / 2
        return shapely.box(left, top, left + width, top + height).buffer(-radius).buffer(radius)
    if roi.roitype == ROI_TYPE.OVAL:
        disc = ring((left + width / 2, top + height / 2), 0, 1)
        return affinity.scale(disc, width / 2, height / 2)
    return None


def _check_count(count: int) -> None:
    if count > MOST_REGIONS:
        raise InputError(f"The file has {count:,} regions, and the limit is {MOST_REGIONS:,}.")
