"""The small, refittable part of the graders: the CNN's last layer and the LAPE classifiers."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import expit

from aocore.quality.categories import Category
from aocore.settings import MODELS_DIR

GRADING_MODEL_FILE = "grading.json"
# Sampson's published cut-offs between categories 1 and 2, and 2 and 3.
PAPER_LINEAR_CUTOFFS = (8.0, 35.0)
PAPER_FOREST_CUTOFFS = (7.0, 38.0)


@dataclass(frozen=True)
class LapeClassifiers:
    """Both of Sampson's classifiers. With one input, a forest is exactly a step function.

    `forest_categories` has one more entry than `forest_cutoffs`: the category below the first
    cut-off, between each two, and above the last.
    """

    linear_intercept: float
    linear_slope: float
    forest_cutoffs: tuple[float, ...]
    forest_categories: tuple[int, ...]

    def linear(self, lape: np.ndarray) -> np.ndarray:
        return np.clip(np.rint(self.linear_intercept + self.linear_slope * lape), 1, 3).astype(int)

    def forest(self, lape: np.ndarray) -> np.ndarray:
        return np.array(self.forest_categories)[np.searchsorted(self.forest_cutoffs, lape)]

    @property
    def linear_cutoffs(self) -> tuple[float, float]:
        first, second = ((edge - self.linear_intercept) / self.linear_slope for edge in (1.5, 2.5))
        return first, second


@dataclass(frozen=True)
class GradingModel:
    """`weights` and `bias` turn `window_features` into the log-odds of category 3 against 2.

    A window is category 3 from `least_probability` up.
    """

    name: str
    weights: tuple[float, ...]
    bias: float
    lape: LapeClassifiers
    least_probability: float = 0.5

    def probability(self, features: np.ndarray) -> np.ndarray:
        return expit(features @ np.array(self.weights) + self.bias)

    def categories(self, features: np.ndarray, truncated: np.ndarray) -> np.ndarray:
        cases = [truncated, self.probability(features) >= self.least_probability]
        return np.select(cases, [Category.TRUNCATED, Category.RESOLVED], Category.UNRESOLVED)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text, object_hook=_with_tuples)
        return cls(**{**fields, "lape": LapeClassifiers(**fields["lape"])})


@cache
def shipped_model() -> GradingModel:
    return GradingModel.from_json((MODELS_DIR / GRADING_MODEL_FILE).read_text(encoding="utf-8"))


def _with_tuples(fields: dict) -> dict:
    return {
        key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
    }
