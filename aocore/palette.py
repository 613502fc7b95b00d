"""One set of colours for pages, maps and reports.

They are Okabe and Ito's, which stay apart in every common form of colour blindness.
"""

import numpy as np

BLUE = "#0072B2"
SKY = "#56B4E9"
GREEN = "#009E73"
YELLOW = "#F0E442"
ORANGE = "#E69F00"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
GREY = "#8A8F98"

SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, GREY, YELLOW)
# Keyed by the values of `Category` and `WindowStatus`. Orange is trouble of no known kind.
CATEGORY_COLOURS = {1: GREY, 2: ORANGE, 3: BLUE}
STATUS_COLOURS = {
    "measured": BLUE,
    "no-cones": PURPLE,
    "blur": YELLOW,
    "noise": SKY,
    "vessel": "#8C510A",
    "too-fine": "#F5D99B",
    "unclear": ORANGE,
    "truncated": GREY,
    "graded-poor": "#4D4D4D",
    "not-imaged": "#E3E5E8",
}
NOT_JUDGED_COLOUR = ORANGE
CONE_MARK_COLOUR = GREEN
# Thin marks on the retina: where things are, and "look here".
FOVEA_COLOUR = REGION_COLOUR = "#FFFFFF"
LANDMARK_COLOUR = CHOSEN_COLOUR = VERMILION
# Change between visits, and the range of healthy eyes behind a chart.
LOWER_COLOUR = "#B2182B"
HIGHER_COLOUR = "#00C2C7"
STEADY_COLOUR = "#F2F2F2"
NORM_BAND_COLOUR = "rgba(120, 135, 150, 0.22)"
# The operator's banners, which carry white text.
CHECK_COLOURS = {
    "keep": BLUE,
    "retake": VERMILION,
    "move on": "#A34D7E",
    "not watching": "#1F2329",
    "neutral": "#555B66",
}
# Text and lines on paper.
INK = "#1B1F24"
MUTED_INK = "#555B63"
RULE_COLOUR = "#DDE3E8"
# Viridis, from low to high.
DENSITY_RAMP = ("#440154", "#414487", "#2A788E", "#22A884", "#7AD151", "#FDE725")


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue


def density_colours(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Colours (n, 3) of finite values, from the ramp spread over `low` to `high`."""
    stops = np.linspace(low, high, len(DENSITY_RAMP))
    channels = np.transpose([rgb(colour) for colour in DENSITY_RAMP])
    return np.stack([np.interp(values, stops, c) for c in channels], axis=-1).astype(np.uint8)
