"""The three graders of Sampson 2021, which judge one cropped window at a time."""

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, crop_windows
from aocore.image import RetinalImage, resample
from aocore.inference import run_model

CIFAR_MODEL = "cifar"
CIFAR_INPUT_PX = 65
_WINDOWS_PER_BATCH = 64
# Sampson crops or mirrors to allow for eye length. Another camera's pixels need resampling.
_MOST_SCALE_MISMATCH = 1.3


def cifar_input(window: np.ndarray, um_per_px: float = EXPORT_UM_PER_PX) -> np.ndarray:
    """A square window as the CIFAR network takes it: (1, 65, 65), zero mean, unit variance."""
    if abs(np.log(um_per_px / EXPORT_UM_PER_PX)) > np.log(_MOST_SCALE_MISMATCH):
        window = resample(window, (CIFAR_INPUT_PX, CIFAR_INPUT_PX))
    window = np.pad(window, max(0, (CIFAR_INPUT_PX - len(window) + 1) // 2), mode="symmetric")
    start = (len(window) - CIFAR_INPUT_PX) // 2
    window = window[None, start : start + CIFAR_INPUT_PX, start : start + CIFAR_INPUT_PX]
    return ((window - window.mean()) / max(window.std(), 1e-30)).astype(np.float32)


def cifar_probabilities(image: RetinalImage, centres_xy: np.ndarray) -> np.ndarray:
    """The probabilities (n, 3) of categories 1, 2 and 3."""
    probabilities = []
    for batch_xy in np.array_split(centres_xy, len(centres_xy) // _WINDOWS_PER_BATCH + 1):
        windows = crop_windows(image.pixels, batch_xy, image.scale.window_px)
        inputs = np.stack([cifar_input(window, image.scale.um_per_px) for window in windows])
        probabilities.append(run_model(CIFAR_MODEL, inputs)[0])
    return np.concatenate(probabilities)
