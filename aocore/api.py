"""The functions that `import aocore` offers. They give what the commands and the pages give."""

import warnings
from collections.abc import Iterable
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from aocore.batch.analysing import analyse_file
from aocore.batch.inputs import find_inputs, require_one_sitting
from aocore.batch.stitching import Montage, stitch_tiles
from aocore.batch.summary import BatchSummary, FileOutcome
from aocore.errors import InputError
from aocore.io import regions as region_files
from aocore.io import results
from aocore.io.images import tiff_bytes
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.names import public_stem
from aocore.io.result_folder import check_writable, write_results
from aocore.io.results import ImageResult
from aocore.io.scales import NOTHING_GIVEN, GivenScale
from aocore.io.unlisted_results import IMAGE_RESULT_FILES
from aocore.restoration import Restoration
from aocore.restoration import restore as restore_image
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.visit import shapes
from aocore.visit.protocol import Orientation
from aocore.visit.regions import measure_regions
from aocore.visit.shapes import Region

ImageLike = str | PathLike[str] | np.ndarray | ImageFile
_MOST_COLOUR_CHANNELS = 4


def read(
    image: ImageLike, *, um_per_px: float | None = None, axial_length_mm: float | None = None
) -> ImageFile:
    """Read an image, with its scale and what its name says.

    Parameters
    ----------
    image : path or ndarray
        A PNG, TIFF, JPEG, BMP or MPEG file; grey pixels (rows, columns); or raw frames
        (frames, rows, columns). Frames are registered and averaged.
    um_per_px : float, optional
        The size of a pixel. An rtx1 export and a TIFF calibrated in ImageJ need none.
    axial_length_mm : float, optional
        The eye's axial length, which an rtx1 export needs for densities per mm².

    Returns
    -------
    ImageFile
        Its ``image.pixels``, ``scale``, ``kind``, ``shot`` (eye, time, fixation and focus) and
        ``notes``, which name any value that was not used.

    Raises
    ------
    InputError
        If the file cannot be used or its scale is not known. The message says what to do.

    Examples
    --------
    >>> import aocore
    >>> file = aocore.read(aocore.sample_tile(), um_per_px=0.7726)
    >>> file.shape, str(file.kind), file.scale.window_px
    ((400, 400), 'tile', 65)
    """
    given = GivenScale(um_per_px, axial_length_mm)
    if isinstance(image, ImageFile):
        if given != NOTHING_GIVEN:
            raise InputError("This image has its scale already. To change it, read the file again.")
        return image
    if isinstance(image, str | PathLike):
        return read_image_file(Path(image), given=given)
    pixels = np.asarray(image)
    is_grey = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] > _MOST_COLOUR_CHANNELS)
    if not (is_grey and pixels.size and pixels.dtype.kind in "uif"):
        raise InputError(
            "Give a path, grey values (rows, columns) or raw frames (frames, rows, columns). "
            f"This array has the shape {pixels.shape} and the type {pixels.dtype}."
        )
    return read_image_file(tiff_bytes(pixels), "image", given)


def analyse(
    image: ImageLike,
    *,
    um_per_px: float | None = None,
    axial_length_mm: float | None = None,
    restore: str = "auto",
    grader: str = "cnn",
    mirror_x: bool = False,
    mirror_y: bool = False,
) -> ImageResult:
    """Grade an image window by window, count its cones where they can be counted, and restore it.

    Parameters
    ----------
    image, um_per_px, axial_length_mm
        As for `read`; or what `read` returned.
    restore : {"auto", "forest", "alm", "none"}
        How to deblur. Grades come from the unrestored pixels, whichever is chosen.
    grader : {"cnn", "cifar", "lape-forest", "lape-linear"}
        What grades the windows. The last three are those of [1]_.
    mirror_x, mirror_y : bool
        For a camera whose N and T, or whose sign of Y, mean the other side of the retina.

    Returns
    -------
    ImageResult
        Its ``windows`` and ``cones`` tables, ``restored`` pixels, ``verdict`` and ``summary``.
        A density that the pixels cannot support is NaN, beside a ``missing_reason``.

    References
    ----------
    .. [1] Sampson et al. (2021). Evaluation of focus and deep learning methods for automated
       image grading and factors influencing image quality in adaptive optics ophthalmoscopy.
       Scientific Reports.

    Examples
    --------
    >>> import aocore
    >>> result = aocore.analyse(aocore.sample_tile(), um_per_px=0.7726)
    >>> str(result.verdict.decision)
    'keep'
    >>> bool(15_000 < result.windows["density_per_mm2"].mean() < 25_000)
    True
    """
    settings = AnalysisSettings(RestoreMethod(restore), Grader(grader))
    file = read(image, um_per_px=um_per_px, axial_length_mm=axial_length_mm)
    return analyse_file(file, settings, Orientation(not mirror_x, not mirror_y))


analyze = analyse  # The command's spelling.


def restore(
    image: ImageLike,
    method: str = "auto",
    *,
    um_per_px: float | None = None,
    axial_length_mm: float | None = None,
) -> Restoration:
    """Estimate an image's blur and invert it.

    Parameters
    ----------
    image, um_per_px, axial_length_mm
        As for `read`; or what `read` returned.
    method : {"auto", "forest", "alm", "none"}
        ``auto`` holds back where it sees no cones. ``forest`` is the method of [1]_.

    Returns
    -------
    Restoration
        Its ``pixels`` (float32, in the input's size and grey scale), the estimated ``strehl``
        ratio, and a ``note`` on where it held back.

    References
    ----------
    .. [1] Lazareva, Asad and Slabaugh (2017). Learning to deblur adaptive optics retinal images.
       ICIAR 2017.

    Examples
    --------
    >>> import aocore
    >>> blurred = aocore.sample_tile()
    >>> restored = aocore.restore(blurred, um_per_px=0.7726).pixels
    >>> restored.shape, bool(restored.std() > blurred.std())
    ((400, 400), True)
    """
    file = read(image, um_per_px=um_per_px, axial_length_mm=axial_length_mm)
    return restore_image(file.image, RestoreMethod(method))


def stitch(
    images: Iterable[ImageLike] | str | PathLike[str],
    *,
    um_per_px: float | None = None,
    axial_length_mm: float | None = None,
    mirror_x: bool = False,
    mirror_y: bool = False,
) -> Montage:
    """Stitch overlapping tiles of one eye.

    Parameters
    ----------
    images : folder, or list of paths or arrays
        Up to 200 tiles of one scale. Vessel shots are left out.
    um_per_px, axial_length_mm, mirror_x, mirror_y
        As for `analyse`.

    Returns
    -------
    Montage
        Its ``pixels``, the same in even light as ``even_pixels``, and ``tiles``: a row for each
        input with its top-left corner, whether it ``matched`` another, and if not, why.

    Examples
    --------
    >>> import aocore
    >>> whole = aocore.sample_tile()
    >>> montage = aocore.stitch([whole[:, :280], whole[:, 120:]], um_per_px=0.7726)
    >>> montage.pixels.shape
    (400, 400)
    >>> montage.tiles["x_px"].round().tolist()
    [0.0, 120.0]
    """
    if isinstance(images, str | PathLike):
        images = find_inputs([Path(images)]).images
    images = [Path(image) if isinstance(image, str | PathLike) else image for image in images]
    require_one_sitting([image for image in images if isinstance(image, Path | ImageFile)])
    names = results.unique_names(map(_name_of, images))
    readers = {
        name: partial(read, image, um_per_px=um_per_px, axial_length_mm=axial_length_mm)
        for name, image in zip(names, images, strict=True)
    }
    return stitch_tiles(readers, Orientation(not mirror_x, not mirror_y))


def measure(result: ImageResult, regions: Region | Iterable[Region]) -> pd.DataFrame:
    """Measure the cones in regions of an analysed image.

    Parameters
    ----------
    result : ImageResult
        What `analyse` returned.
    regions : Region or list of Region
        From `box`, `polygon`, `ring` or `read_regions`.

    Returns
    -------
    pandas.DataFrame
        A row for each region, as in regions.csv: the density of its measured part with a 95%
        interval, the spacing, and the shares of it that were measured and that showed no cones.

    Examples
    --------
    >>> import aocore
    >>> result = aocore.analyse(aocore.sample_tile(), um_per_px=0.7726)
    >>> row = aocore.measure(result, aocore.box(100, 100, 200, 200)).iloc[0]
    >>> round(float(row["area_mm2"]), 4)
    0.0239
    >>> bool(row["density_low_per_mm2"] < row["density_per_mm2"] < row["density_high_per_mm2"])
    True
    """
    if not isinstance(result, ImageResult):
        raise InputError("Analyse the image first: aocore.measure(aocore.analyse(image), regions).")
    listed = [regions] if isinstance(regions, Region) else list(regions)
    return measure_regions(result.analysis.network_output, listed)


def box(x_px: float, y_px: float, width_px: float, height_px: float, name: str = "box") -> Region:
    """Make a rectangular region whose top-left pixel is (x, y), counted from 0.

    Examples
    --------
    >>> import aocore
    >>> aocore.box(0, 0, 65, 65).shape.area
    4225.0
    """
    return Region(name, shapes.pixel_box(x_px, y_px, width_px, height_px))


def polygon(corners_xy: ArrayLike, name: str = "polygon") -> Region:
    """Make a region from its corners (n, 2), as x and y. Whole numbers are pixel centres.

    Examples
    --------
    >>> import aocore
    >>> aocore.polygon([(0, 0), (100, 0), (0, 100)], "triangle").shape.area
    5000.0
    """
    return Region(name, shapes.polygon(corners_xy))


def ring(centre_xy: ArrayLike, inner_px: float, outer_px: float, name: str = "ring") -> Region:
    """Make the region between two radii. An inner radius of 0 gives a disc.

    Examples
    --------
    >>> import aocore
    >>> round(aocore.ring((200, 200), 0, 10).shape.area)
    314
    """
    return Region(name, shapes.ring(centre_xy, inner_px, outer_px))


def read_regions(path: str | PathLike[str]) -> list[Region]:
    """Read regions from ImageJ's .roi or RoiSet.zip, or from a table of boxes.

    The table has the columns ``name,x_px,y_px,width_px,height_px``. A warning names any tab or row
    that was passed over.

    Examples
    --------
    >>> import aocore, pathlib
    >>> _ = pathlib.Path("boxes.csv").write_text("name,x_px,y_px,width_px,height_px\\nA,0,0,80,80")
    >>> [region.name for region in aocore.read_regions("boxes.csv")]
    ['A']
    """
    return region_files.read_regions(Path(path), on_note=warnings.warn)


def save(result: ImageResult, out: str | PathLike[str], name: str = "image") -> Path:
    """Write a result as `aocore analyze` does, and return its folder, ``out/name``.

    ``out/summary.csv`` gains its row. No file is overwritten that aocore did not write.

    Examples
    --------
    >>> import aocore
    >>> result = aocore.analyse(aocore.sample_tile(), um_per_px=0.7726)
    >>> folder = aocore.save(result, "results", "sample")
    >>> (folder / "windows.csv").is_file()
    True
    """
    folder, [name] = Path(out), results.unique_names([name])
    check_writable(folder, [results.SUMMARY_FILE])
    summary = BatchSummary(folder, with_metricks=False)
    earlier = [f"{name}/{file}" for file in IMAGE_RESULT_FILES]
    write_results(folder, results.result_files(name, result), replacing=earlier)
    summary.add(FileOutcome(results.summary_row(name, result)))
    summary.write()
    return folder / name


def sample_tile(size_px: int = 400, seed: int = 0) -> np.ndarray:
    """Simulate a good shot of a healthy eye, 4.5° from the fovea, at 0.7726 µm per pixel.

    It is not a real eye. It serves to try the other functions.

    Examples
    --------
    >>> import aocore
    >>> pixels = aocore.sample_tile(size_px=200)
    >>> pixels.shape, pixels.dtype.name
    ((200, 200), 'uint16')
    """
    from aocore.simulation.samples import simulated_tile  # Slow to load, and few programs need it.

    return simulated_tile(np.random.default_rng(seed), size_px=size_px).pixels


def _name_of(image: ImageLike) -> str:
    if isinstance(image, ImageFile):
        return image.name
    return public_stem(image.name) if isinstance(image, Path) else "image"
