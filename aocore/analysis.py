"""One image in, one `Analysis` out. Nothing here reads or writes a user's files."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from aocore import __version__
from aocore.geometry import Scale, window_grid
from aocore.image import RetinalImage
from aocore.inference import model_sha256
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.areas import AreaMeasurement, measure_area
from aocore.quality.categories import Category
from aocore.quality.columns import WINDOW_COLUMNS
from aocore.quality.lape import window_lape
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.sampson import CIFAR_MODEL, cifar_probabilities
from aocore.quality.status import WindowStatus
from aocore.quality.survey import SURVEY_MODEL, NetworkOutput, run_grading_network
from aocore.quality.verdict import Verdict, judge_shot
from aocore.quality.windows import counted_cones, measure_windows
from aocore.restoration import Restoration, restore
from aocore.restoration.measures import measure
from aocore.settings import DEFAULT_SETTINGS, AnalysisSettings, Grader, RestoreMethod


@dataclass(frozen=True, eq=False)
class Analysis:
    """`windows` has a row for each window of the grid, as `measure_windows` gives it, with its
    eccentricity, its LAPE, and its contrast and sharpness before and after restoration."""

    settings: AnalysisSettings
    restoration: Restoration
    network_output: NetworkOutput
    windows: pd.DataFrame
    contrast_before: float
    contrast_after: float
    sharpness_before: float
    sharpness_after: float
    provenance: dict[str, Any]

    @property
    def scale(self) -> Scale:
        return self.network_output.scale

    @property
    def usable_share(self) -> float:
        """The share of all windows that are category 3."""
        return float((self.windows["category"] == Category.RESOLVED).mean())

    @property
    def sharp_no_cone_windows(self) -> int:
        return int((self.windows["status"] == WindowStatus.NO_CONES).sum())

    @cached_property
    def whole(self) -> AreaMeasurement:
        """The whole image as one area: its density and interval, and its shares."""
        return measure_area(self.network_output)

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must be told, as whole sentences."""
        return [note for note in (self.network_output.warning, self.restoration.note) if note]

    @property
    def cones(self) -> pd.DataFrame:
        return counted_cones(self.network_output.cones_xy, self.windows, self.scale.window_px)


def analyse(
    image: RetinalImage,
    settings: AnalysisSettings = DEFAULT_SETTINGS,
    *,
    centre_deg: tuple[float, float] | None = None,
    model: GradingModel | None = None,
    cones_xy: np.ndarray | None = None,
    on_graded: Callable[[pd.DataFrame], object] | None = None,
) -> Analysis:
    """Restore an image, grade it unrestored, and count its cones where they can be counted.

    `centre_deg` is how far the image's centre lies to the right of the fovea and below it, along
    the image's own axes; it gives each window its eccentricity, and changes no result. `model` is a
    site's adapted grader. `cones_xy` are marks to count in place of the cones that are found.
    `on_graded` is called with the windows as soon as they are measured, before the slower rest.
    """
    model = model or shipped_model()
    network_output = run_grading_network(image)
    if cones_xy is not None:
        network_output = network_output.with_cones(cones_xy)
    centres_xy = window_grid(image.pixels.shape, image.scale.window_px)
    categories = sampson_categories(settings.grader, image, centres_xy, model)
    windows = measure_windows(network_output, centres_xy, model, categories)[WINDOW_COLUMNS]
    windows["eccentricity_deg"] = _eccentricity_deg(image, centres_xy, centre_deg)
    if on_graded:
        on_graded(windows)

    restoration = restore(image, settings.restore, network_output)
    before, after = (measure(image, s, centres_xy) for s in (image.sensor, restoration.sensor))
    return Analysis(
        settings=settings,
        restoration=restoration,
        network_output=network_output,
        windows=windows.assign(
            lape=window_lape(image, centres_xy),
            contrast_before=before.window_contrast,
            contrast_after=after.window_contrast,
            sharpness_before=before.window_sharpness,
            sharpness_after=after.window_sharpness,
        ),
        contrast_before=before.contrast,
        contrast_after=after.contrast,
        sharpness_before=before.sharpness,
        sharpness_after=after.sharpness,
        provenance=_provenance(settings, restoration, model, cones_given=cones_xy is not None),
    )


def judge(load_image: Callable[[], RetinalImage], analysis: Analysis, **criteria: Any) -> Verdict:
    """`judge_shot`, always on the default method's blur, whichever method restored the image.

    The image is loaded only if another method did.
    """
    is_default = analysis.settings.restore is RestoreMethod.AUTO
    strehl = (
        analysis.restoration
        if is_default
        else restore(load_image(), network_output=analysis.network_output)
    ).strehl
    return judge_shot(analysis.windows, strehl, **criteria)


def sampson_categories(
    grader: Grader,
    image: RetinalImage,
    centres_xy: np.ndarray,
    model: GradingModel,
) -> np.ndarray | None:
    """The grades of one of the paper's graders; None for the default, which needs no crops."""
    match grader:
        case Grader.LAPE_LINEAR:
            return model.lape.linear(window_lape(image, centres_xy))
        case Grader.LAPE_FOREST:
            return model.lape.forest(window_lape(image, centres_xy))
        case Grader.CIFAR:
            return cifar_probabilities(image, centres_xy).argmax(axis=1) + 1
    return None


def _eccentricity_deg(
    image: RetinalImage, centres_xy: np.ndarray, centre_deg: tuple[float, float] | None
) -> np.ndarray:
    if centre_deg is None:
        return np.full(len(centres_xy), np.nan)
    px_per_deg = nominal_px_per_deg(image.scale)
    middle_xy = (np.array(image.pixels.shape[::-1]) - 1) / 2
    return np.hypot(*((centres_xy - middle_xy) / px_per_deg + centre_deg).T)


def _provenance(
    settings: AnalysisSettings, restoration: Restoration, model: GradingModel, cones_given: bool
) -> dict[str, Any]:
    networks = [SURVEY_MODEL, CIFAR_MODEL] if settings.grader == Grader.CIFAR else [SURVEY_MODEL]
    files = [*(f"{name}.onnx" for name in networks), *restoration.model_files]
    return {
        "version": __version__,
        "restore": str(settings.restore),
        "grader": str(settings.grader),
        "cones": "imported" if cones_given else "detected",
        "grading_model": model.name,
        "grading_model_sha256": model.sha256,
        "model_sha256": {file: model_sha256(file) for file in files},
    }
