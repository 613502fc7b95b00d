"""Scoring a restored image against the sharp scene."""

import numpy as np

from aocore.validation.scores import BORDER_PX


def image_error(pixels: np.ndarray, sharp: np.ndarray) -> float:
    """RMSE after the best gain and offset, over the sharp scene's SD, without the border."""
    inner = np.s_[BORDER_PX:-BORDER_PX, BORDER_PX:-BORDER_PX]
    correlation = np.corrcoef(pixels[inner].ravel(), sharp[inner].ravel())[0, 1]
    return float(np.sqrt(max(0, 1 - correlation**2)))
