"""Analysing files into a result folder, with no store."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from aocore.analysis import analyse
from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource
from aocore.io import metricks, results
from aocore.io.folders import NO_IMAGES, find_images
from aocore.io.images import read_shape
from aocore.io.loading import LoadedImage, camera_px_per_deg, load_image
from aocore.io.names import parse_shot_name, public_stem
from aocore.optics.magnification import um_per_deg
from aocore.settings import DEFAULT_SETTINGS, AnalysisSettings
from aocore.visit.protocol import Orientation

# Threads start at once and share the models. With more, the interpreter's lock would hold them up.
MOST_THREADS = 4


@dataclass(frozen=True)
class BatchOptions:
    settings: AnalysisSettings = DEFAULT_SETTINGS
    um_per_px: float | None = None
    axial_length_mm: float | None = None
    metricks_scales: Mapping[str, metricks.EyeScale] | None = None
    use_metricks_coords: bool = False
    write_metricks: bool = False
    orientation: Orientation = field(default_factory=Orientation)

    def __post_init__(self) -> None:
        """Refuse a mistyped value once, not once for each file."""
        if self.um_per_px is not None:
            Scale(self.um_per_px)
        if self.axial_length_mm is not None:
            um_per_deg(self.axial_length_mm)
        if self.metricks_scales and (self.um_per_px or self.axial_length_mm):
            raise InputError("Give either a scale table, or a scale and axial length, not both.")


def analyse_files(
    paths: Iterable[Path],
    out: Path,
    options: BatchOptions,
    workers: int | None = None,
    on_row: Callable[[results.SummaryRow, float], None] = lambda row, share: None,
) -> list[results.SummaryRow]:
    """Write each image's results and the summary. A bad file only gets an error row."""
    paths = list(paths)
    files = [file for file in find_images(paths) if file in paths or not _is_result(file, out)]
    if not files:
        raise InputError(NO_IMAGES)
    inputs_among_results = [file.resolve().parent.name for file in files if _is_result(file, out)]
    if options.write_metricks and results.METRICKS_FOLDER in inputs_among_results:
        raise InputError("The results would overwrite the images. Choose another output folder.")
    names = results.unique_names((public_stem(file.name) for file in files), inputs_among_results)
    results.write_files(out, {results.SUMMARY_FILE: results.summary_bytes([])})

    workers = min(workers or cpu_count(), len(files))
    in_parallel = Parallel(
        workers, prefer="threads" if workers <= MOST_THREADS else "processes", return_as="generator"
    )
    # Beside other cameras' images, a given scale is theirs, and not the rtx1 exports'.
    is_mixed = not all(parse_shot_name(file.name) for file in files)
    tasks = (
        delayed(_analyse_file)(*pair, out, options, is_mixed)
        for pair in zip(files, names, strict=True)
    )
    rows, scales = [], {}
    try:
        for row, scale in in_parallel(tasks):
            rows.append(row)
            if scale:
                scales[row["image"]] = scale
            on_row(row, len(rows) / len(files))
    finally:  # An interrupted batch keeps what it has done.
        results.write_files(out, {results.SUMMARY_FILE: results.summary_bytes(rows)})
        if scales:
            results.write_files(
                out, {results.METRICKS_SCALES_FILE: metricks.scale_table_bytes(scales)}
            )
    return rows


def _analyse_file(
    file: Path, name: str, out: Path, options: BatchOptions, is_mixed: bool
) -> tuple[results.SummaryRow, metricks.EyeScale | None]:
    try:
        _remove_earlier_results(out / name)
        loaded = _load(file, options, is_mixed)
        image, shot = loaded.image, loaded.shot
        analysis = analyse(
            image,
            options.settings,
            centre_deg=(
                tuple(options.orientation.in_fundus_view(shot.fixation_deg, shot.eye))
                if shot
                else None
            ),
            cones_xy=_marks(file, loaded) if options.use_metricks_coords else None,
        )
        extra = results.metricks_files(name, image, analysis) if options.write_metricks else {}
        results.write_files(
            out, results.result_files(name, image, analysis, loaded.sha256, loaded.frames) | extra
        )
        row = results.summary_row(
            name,
            image,
            analysis,
            loaded.sha256,
            loaded.frames,
            aimed_at_vessels=shot is not None and shot.is_vessel_image,
        )
    except InputError as error:
        return results.error_row(name, str(error)), None
    except MemoryError:
        return results.error_row(name, "The computer ran out of memory. Use fewer workers."), None
    except Exception as error:  # Its text could quote the file's name.
        return results.error_row(name, f"The analysis failed ({type(error).__name__})."), None
    return row, metricks.EyeScale.of(analysis.scale) if extra else None


def _load(file: Path, options: BatchOptions, is_mixed: bool) -> LoadedImage:
    if options.metricks_scales is None:
        own_scale = is_mixed and camera_px_per_deg(parse_shot_name(file.name), read_shape(file))
        return load_image(
            file,
            um_per_px=None if own_scale else options.um_per_px,
            axial_length_mm=options.axial_length_mm,
        )
    eye = metricks.scale_for(file.stem, options.metricks_scales)
    return load_image(file, **vars(eye), formula=ScaleSource.METRICKS)


def _marks(file: Path, loaded: LoadedImage) -> np.ndarray:
    coords = file.with_name(file.stem + metricks.COORDS_SUFFIX)
    try:
        return metricks.read_coords(coords, loaded.image.pixels.shape)
    except InputError as error:
        raise InputError(f"Its {metricks.COORDS_SUFFIX} file cannot be used. {error}") from None


def _is_result(file: Path, out: Path) -> bool:
    folder = file.resolve().parent
    is_ours = file.name in results.RESULT_FILES or folder.name == results.METRICKS_FOLDER
    return is_ours and folder.parent == out.resolve()


def _remove_earlier_results(folder: Path) -> None:
    """So that a file which now fails is not left with numbers from another run."""
    if (folder / "provenance.json").is_file():
        for name in results.RESULT_FILES:
            (folder / name).unlink(missing_ok=True)
