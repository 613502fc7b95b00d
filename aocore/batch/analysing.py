"""Analysing files into a result folder, with no store."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from aocore.analysis import analyse
from aocore.batch.inputs import refuse_inputs_among, result_names, what_differs
from aocore.batch.summary import BatchSummary, FileOutcome
from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.io import metricks, results
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.result_folder import check_writable, write_results
from aocore.io.results import ImageResult
from aocore.io.scales import NOTHING_GIVEN, GivenScale
from aocore.io.unlisted_results import IMAGE_RESULT_FILES
from aocore.settings import DEFAULT_SETTINGS, AnalysisSettings
from aocore.visit.protocol import Orientation
from aocore.visit.regions import measure_regions
from aocore.visit.shapes import Region

# Threads start at once and share the models. With more, the interpreter's lock would hold them up.
MOST_THREADS = 4


@dataclass(frozen=True)
class BatchOptions:
    settings: AnalysisSettings = DEFAULT_SETTINGS
    given: GivenScale = NOTHING_GIVEN
    metricks_scales: Mapping[str, metricks.EyeScale] | None = None
    use_metricks_coords: bool = False
    write_metricks: bool = False
    orientation: Orientation = field(default_factory=Orientation)
    regions: Sequence[Region] = ()
    neutral_names: bool = False

    def __post_init__(self) -> None:
        if self.metricks_scales is not None and self.given != NOTHING_GIVEN:
            raise InputError("Give either a scale table, or a scale and axial length, not both.")


def analyse_file(
    file: ImageFile,
    settings: AnalysisSettings = DEFAULT_SETTINGS,
    orientation: Orientation | None = None,
    cones_xy: np.ndarray | None = None,
) -> ImageResult:
    """Analyse a file that has been read. `cones_xy` are marks to count in place of those found."""
    centre_deg = None
    if shot := file.shot:
        x_deg, y_deg = (orientation or Orientation()).in_fundus_view(shot.fixation_deg, shot.eye)
        centre_deg = (x_deg, y_deg)
    analysis = analyse(file.image, settings, centre_deg=centre_deg, cones_xy=cones_xy)
    return ImageResult(file.image, analysis, file.kind, file.sha256, file.frames, file.notes)


def analyse_files(
    files: list[Path],
    out: Path,
    options: BatchOptions,
    workers: int | None = None,
    on_outcome: Callable[[Path, FileOutcome, float], None] = lambda file, outcome, share: None,
) -> BatchSummary:
    """Write each image's results and the summary. A bad file only gets an error row."""
    if options.given.axial_length_mm is not None and (difference := what_differs(files)):
        raise InputError(
            f"An axial length is one eye's, and these files are of {difference}. Give each eye's "
            "files in a run of their own, such as a patient's files OD_*, or use `aocore import` "
            "with a subject sheet."
        )
    names = result_names(files, options.neutral_names)
    paths = [results.SUMMARY_FILE, *(path for name in names for path in _paths_of(name, options))]
    refuse_inputs_among(files, out, paths)
    check_writable(out, paths)

    workers = min(workers or cpu_count(), len(files))
    in_parallel = Parallel(
        workers, prefer="threads" if workers <= MOST_THREADS else "processes", return_as="generator"
    )
    tasks = (delayed(_write_one)(*pair, out, options) for pair in zip(files, names, strict=True))
    summary = BatchSummary(out, options.write_metricks)
    summary.write()  # A folder that cannot be written is found before the long work.
    try:
        for file, outcome in zip(files, in_parallel(tasks), strict=True):
            summary.add(outcome)
            on_outcome(file, outcome, len(summary.rows) / len(files))
    finally:  # An interrupted batch keeps what it has done.
        summary.write()
    return summary


def _paths_of(name: str, options: BatchOptions) -> list[str]:
    """List what this run may write for an image."""
    paths = [
        f"{name}/{file}" for file in IMAGE_RESULT_FILES if file != "regions.csv" or options.regions
    ]
    if options.write_metricks:
        paths += [*metricks.crop_paths(name), metricks.SCALES_FILE]
    return paths


def _write_one(path: Path, name: str, out: Path, options: BatchOptions) -> FileOutcome:
    earlier = [f"{name}/{file}" for file in IMAGE_RESULT_FILES]
    try:
        file = read_image_file(path, given=_given_for(path, options))
        marks = _marks(path, file) if options.use_metricks_coords else None
        result = analyse_file(file, options.settings, options.orientation, marks)
        regions = None
        if options.regions:
            regions = measure_regions(result.analysis.network_output, options.regions)
        files = results.result_files(
            name, result, for_metricks=options.write_metricks, regions=regions
        )
        # All images share the Metricks folder, so the summary's one process writes there.
        crops = {key: files.pop(key) for key in metricks.crop_paths(name) if key in files}
        write_results(out, files, replacing=earlier)
        row = results.summary_row(name, result)
        return FileOutcome(row, file.notes, crops, metricks.EyeScale.of(result.scale))
    except InputError as error:
        message = str(error)
    except MemoryError:
        message = "The computer ran out of memory. Use fewer workers."
    except Exception as error:  # Its text could quote the file's name.
        message = f"The analysis failed ({type(error).__name__})."
    # A file that now fails must not be left with the numbers of another run.
    write_results(out, {}, replacing=earlier)
    return FileOutcome(results.error_row(name, message))


def _given_for(path: Path, options: BatchOptions) -> GivenScale:
    if options.metricks_scales is None:
        return options.given
    eye = metricks.scale_for(path.stem, options.metricks_scales)
    return GivenScale(None, eye.axial_length_mm, eye.px_per_deg, ScaleSource.METRICKS)


def _marks(path: Path, file: ImageFile) -> np.ndarray:
    try:
        return metricks.read_coords(path.with_name(path.stem + metricks.COORDS_SUFFIX), file.shape)
    except InputError as error:
        raise InputError(f"Its {metricks.COORDS_SUFFIX} file cannot be used. {error}") from None
