"""Decoding PNG, TIFF, JPEG and BMP, with every limit checked on the header first."""

import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import BinaryIO, Self

import imagecodecs
import numpy as np
import tifffile
from PIL import BmpImagePlugin, Image, ImageFile, JpegImagePlugin, PngImagePlugin

from aocore.errors import AocoreError, InputError
from aocore.io.sources import Source, open_source

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".jfif", ".jpe", ".bmp")
VIDEO_SUFFIXES = (".mpg", ".mpeg")
MAX_SIDE_PX = 40_000
MAX_PIXELS = 25_000**2
MAX_DECODED_MB = 4000
MAX_FRAMES = 1000
_SIZE_LIMIT = f"the limit is {MAX_SIDE_PX:,} pixels a side and {MAX_PIXELS // 10**6} million in all"

_SIGNATURES = {
    "PNG": (b"\x89PNG",),
    "JPEG": (b"\xff\xd8\xff",),
    "BMP": (b"BM",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "MPEG": (b"\0\0\1\xba", b"\0\0\1\xb3"),
}
_ENDINGS = {"PNG": b"IEND\xaeB`\x82", "JPEG": b"\xff\xd9"}
# Opened directly, these read the header alone.
_PILLOW_READERS: dict[str, Callable[[BinaryIO], ImageFile.ImageFile]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
}
# ImageJ's spellings. It writes the micro sign as an escape, which is left as it is.
_UM_PER_UNIT = dict.fromkeys(["um", "µm", "μm", "\\u00b5m", "micron", "microns"], 1.0)
_UM_PER_UNIT |= {"nm": 1e-3, "mm": 1e3, "cm": 1e4}
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# Its warnings quote the file's name.
logging.getLogger("tifffile").disabled = True
# Its own limit would refuse a real montage.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """Samples as stored, (rows, columns, channels): grey or RGB, with or without alpha."""

    samples: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape[0], self.samples.shape[1]

    def grey(self) -> np.ndarray:
        """Return grey values in the file's own range, and in its type unless it is in colour."""
        first = self.samples[..., 0]
        if self.samples.shape[2] < 3 or all(
            np.array_equal(first, self.samples[..., channel]) for channel in (1, 2)
        ):
            return first
        return self.samples[..., :3].astype(np.float32) @ _LUMA

    def opaque(self) -> np.ndarray | None:
        return self.samples[..., -1] > 0 if self.samples.shape[2] in (2, 4) else None

    def crop(self, x: int, y: int, width: int, height: int) -> Self:
        return type(self)(self.samples[y : y + height, x : x + width])


@dataclass(frozen=True)
class Header:
    """What a file says before its pixels. The calibration is ImageJ's, across and down."""

    shape: tuple[int, int]
    is_stack: bool = False
    calibration_um_per_px: tuple[float, float] | None = None


def read_header(stream: BinaryIO) -> Header:
    """Read an open file's size, calibration and whether it has several frames; check the limits."""
    with _decoding(stream) as file_format:
        if file_format == "TIFF":
            with tifffile.TiffFile(stream) as tiff:
                shape = _tiff_shape(tiff.pages.first)
                return Header(shape, len(_tiff_pages(tiff)) > 1, _imagej_calibration(tiff))
        if file_format == "MPEG":
            with closing(_video_frames(stream)) as video:
                frames = list(islice(video, 2))
            return Header(frames[0].shape, len(frames) > 1)
        return Header(_pillow_header(stream, file_format).size[::-1])


def lacks_ending(data: bytes) -> bool:
    """Say whether a PNG or JPEG does not end as its format does, as after a broken copy."""
    return any(
        data.startswith(_SIGNATURES[file_format]) and not data.endswith(ending)
        for file_format, ending in _ENDINGS.items()
    )


def read_picture(source: Source) -> DecodedImage:
    """Decode a still image, or the first frame of a stack or video."""
    return next(read_frames(source))


def read_shape(source: Source) -> tuple[int, int]:
    """Return the (rows, columns) of an image or of a video's frames, from the header alone."""
    with open_source(source) as stream:
        return read_header(stream).shape


def read_frames(source: Source) -> Iterator[DecodedImage]:
    """Decode each frame of a multi-page TIFF or a video in turn; a still image is one frame."""
    with open_source(source) as stream, _decoding(stream) as file_format:
        if file_format == "TIFF":
            yield from _tiff_frames(stream)
        elif file_format == "MPEG":
            yield from _video_frames(stream)
        else:
            yield _still(stream, file_format)


def tiff_bytes(pixels: np.ndarray, um_per_px: float | None = None) -> bytes:
    """Encode an uncompressed TIFF of the array's own type: grey, RGB, or grey frames.

    With a scale it is calibrated for ImageJ, which reads only uint8, uint16 and float32.
    """
    stream = BytesIO()
    if um_per_px is None:
        is_rgb = pixels.ndim == 3 and pixels.shape[2] == 3
        tifffile.imwrite(
            stream, pixels, photometric="rgb" if is_rgb else "minisblack", metadata=None
        )
    else:
        resolution = (1 / um_per_px, 1 / um_per_px)
        tifffile.imwrite(
            stream, pixels, imagej=True, resolution=resolution, metadata={"unit": "um"}
        )
    return stream.getvalue()


def png_bytes(samples: np.ndarray, *, compress: bool = True) -> bytes:
    """Encode a PNG of 8 or 16 bit samples, lightly compressed or not at all."""
    level, row_filter = (1, None) if compress else (0, imagecodecs.PNG.FILTER.NONE)
    samples = np.ascontiguousarray(samples)
    return bytes(imagecodecs.png_encode(samples, level=level, filter=row_filter))


@contextmanager
def _decoding(stream: BinaryIO) -> Iterator[str]:
    """Yield the file's format, and turn a decoder's failure into a message."""
    start = stream.read(4)
    stream.seek(0)
    file_format = next((f for f, marks in _SIGNATURES.items() if start.startswith(marks)), None)
    if file_format is None:
        raise InputError("The file is not an image: PNG, TIFF, JPEG, BMP and MPEG can be read.")
    try:
        yield file_format
    except AocoreError:
        raise
    except Image.DecompressionBombError:
        raise InputError(f"The image is too large: {_SIZE_LIMIT}.") from None
    except MemoryError:
        raise InputError("The image is too large for this computer's free memory.") from None
    except Exception:  # On bad bytes the decoders raise nearly every type there is.
        raise InputError(
            f"The {file_format} file is cut off or damaged. Copy or export it again."
        ) from None


def _check_size(rows: int, columns: int, bytes_per_pixel: int, frames: int = 1) -> None:
    if max(rows, columns) > MAX_SIDE_PX or rows * columns > MAX_PIXELS:
        raise InputError(f"The image is too large at {columns:,} x {rows:,}: {_SIZE_LIMIT}.")
    if frames > MAX_FRAMES or frames * rows * columns > MAX_PIXELS:
        raise InputError(
            f"The file has too many frames: the limit is {MAX_FRAMES:,} frames and "
            f"{MAX_PIXELS // 10**6} million pixels in all."
        )
    if frames * rows * columns * bytes_per_pixel > MAX_DECODED_MB * 10**6:
        raise InputError(
            f"The image is too large: its pixels take over {MAX_DECODED_MB:,} MB. Save it in grey."
        )


def _pillow_header(stream: BinaryIO, file_format: str) -> ImageFile.ImageFile:
    header = _PILLOW_READERS[file_format](stream)
    _check_size(header.height, header.width, 2 * len(header.getbands()))
    return header


def _still(stream: BinaryIO, file_format: str) -> DecodedImage:
    header = _pillow_header(stream, file_format)
    if file_format == "PNG":  # Pillow would cut 16 bit colour to 8.
        stream.seek(0)
        return DecodedImage(np.atleast_3d(imagecodecs.png_decode(stream.read())))
    plain = header if header.mode in ("L", "RGB", "RGBA") else header.convert("RGB")
    return DecodedImage(np.atleast_3d(np.asarray(plain)))


def _tiff_shape(page: tifffile.TiffPage) -> tuple[int, int]:
    _check_size(page.imagelength, page.imagewidth, page.nbytes // page.shaped[2] // page.shaped[3])
    return page.imagelength, page.imagewidth


def _imagej_calibration(tiff: tifffile.TiffFile) -> tuple[float, float] | None:
    """Return ImageJ's µm per pixel. Any other TIFF's resolution is meant for a printer."""
    unit = str((tiff.imagej_metadata or {}).get("unit", "")).lower()
    if unit not in _UM_PER_UNIT or "XResolution" not in tiff.pages.first.tags:
        return None
    px_per_unit = tiff.pages.first.resolution
    if min(px_per_unit) <= 0:
        return None
    across, down = (float(f"{_UM_PER_UNIT[unit] / px:.6g}") for px in px_per_unit)
    return across, down


def _tiff_frames(stream: BinaryIO) -> Iterator[DecodedImage]:
    with tifffile.TiffFile(stream) as tiff:
        for page in _tiff_pages(tiff):
            yield _tiff_picture(page)


def _tiff_pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    first = tiff.pages.first
    rows, columns = _tiff_shape(first)
    if (tiff.imagej_metadata or {}).get("channels", 1) > 1:
        raise InputError("The TIFF holds several channels. Save the one with the cones alone.")
    pages = []
    for page in _readable_pages(tiff):
        if page.shape == first.shape:  # Others are thumbnails or pyramid levels.
            pages.append(page)
            _check_size(rows, columns, first.nbytes // (rows * columns), len(pages))
            if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
                raise EOFError
    return pages


def _readable_pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """Yield the pages up to a corrupt next-page pointer, which some real files end in."""
    offsets = set()
    for index in range(4 * MAX_FRAMES):
        try:
            page = tiff.pages.get(index).aspage()
        except Exception:  # Past the last page, or in bytes that are no page.
            return
        if page.offset in offsets:
            return
        offsets.add(page.offset)
        yield page


def _tiff_picture(page: tifffile.TiffPage) -> DecodedImage:
    planes, depth, rows, columns, interleaved = page.shaped
    if depth > 1 or planes * interleaved > 4 or page.dtype is None or page.dtype.kind == "c":
        raise InputError("The TIFF is neither a grey nor an RGB image.")
    stored = page.asarray(squeeze=False)
    samples = np.moveaxis(stored, 0, -1).reshape(rows, columns, -1)
    if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        # The standard asks for 16 bits, but some programs write 8.
        spare_bits = 8 if page.colormap.max() > 255 else 0
        samples = (page.colormap.T >> spare_bits).astype(np.uint8)[samples[..., 0]]
    elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        samples[..., 0] = ~samples[..., 0] if samples.dtype.kind in "bu" else -samples[..., 0]
    elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
        raise InputError("The TIFF is in CMYK. Save it in grey or RGB.")
    elif page.photometric == tifffile.PHOTOMETRIC.MINISBLACK and samples.shape[2] > 2:
        raise InputError("The TIFF holds several channels. Save the one with the cones alone.")
    return DecodedImage(samples)


def _video_frames(stream: BinaryIO) -> Generator[DecodedImage]:
    import av  # Slow to load, and few runs need it.

    count = 0
    start = stream.read(4)
    stream.seek(0)
    # Naming the format keeps FFmpeg from following a playlist that poses as a video.
    with av.open(stream, "r", "mpeg" if start.endswith(b"\xba") else "mpegvideo") as container:
        video = container.streams.video[0]
        _check_size(video.codec_context.height, video.codec_context.width, 1)
        for count, frame in enumerate(container.decode(video), 1):
            _check_size(frame.height, frame.width, 1, count)
            yield DecodedImage(np.atleast_3d(frame.to_ndarray(format="gray")))
    if count == 0:
        raise EOFError
