"""Choices a user can make about an analysis, and where the shipped files are."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

_PACKAGE_DIR = Path(__file__).resolve().parent
# A wheel carries app.py, pages/, models/ and db/ inside the package; a checkout has them beside it.
BUNDLE_DIR = (
    _PACKAGE_DIR / "_bundle" if (_PACKAGE_DIR / "_bundle").is_dir() else _PACKAGE_DIR.parent
)
MODELS_DIR = BUNDLE_DIR / "models"
VALIDATION_DIR = BUNDLE_DIR / "docs" / "validation"


class RestoreMethod(StrEnum):
    AUTO = "auto"
    FOREST = "forest"
    ALM = "alm"
    NONE = "none"


class Grader(StrEnum):
    CNN = "cnn"
    CIFAR = "cifar"
    LAPE_FOREST = "lape-forest"
    LAPE_LINEAR = "lape-linear"


@dataclass(frozen=True)
class AnalysisSettings:
    restore: RestoreMethod = RestoreMethod.AUTO
    grader: Grader = Grader.CNN


DEFAULT_SETTINGS = AnalysisSettings()
