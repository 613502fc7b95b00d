"""What the automatic graders see of some windows, kept so that any model can grade them later."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from aocore.geometry import crop_windows
from aocore.image import RetinalImage
from aocore.quality.categories import MOST_TRUNCATED_SHARE
from aocore.quality.lape import stretched_lape
from aocore.quality.model import GradingModel
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import window_features
from aocore.settings import Grader

GRADER_LABELS = {
    Grader.CNN: "CNN",
    Grader.CIFAR: "CIFAR CNN",
    Grader.LAPE_FOREST: "LAPE forest",
    Grader.LAPE_LINEAR: "LAPE linear",
}


@dataclass(frozen=True, eq=False)
class Evidence:
    """One row for each window; `features` is (n, k)."""

    lape: np.ndarray
    truncated: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, image: RetinalImage, centres_xy: np.ndarray, size_px: int) -> Self:
        covered_share = crop_windows(image.covered, centres_xy, size_px).mean(axis=(1, 2))
        return cls(
            stretched_lape(crop_windows(image.pixels, centres_xy, size_px)),
            covered_share < 1 - MOST_TRUNCATED_SHARE,
            window_features(run_grading_network(image), centres_xy),
        )

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.lape[rows], self.truncated[rows], self.features[rows])

    def grades(self, model: GradingModel) -> dict[Grader, np.ndarray]:
        """The categories from each grader that a site can refit."""
        return {
            Grader.CNN: model.categories(self.features, self.truncated),
            Grader.LAPE_FOREST: model.lape.forest(self.lape),
            Grader.LAPE_LINEAR: model.lape.linear(self.lape),
        }
