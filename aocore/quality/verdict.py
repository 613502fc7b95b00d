"""Keep a shot or take it again, judged by what that shot could have given."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import pandas as pd

from aocore.quality.categories import Category, Cause
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG

# Nearer the fovea the camera cannot resolve cones; further out, rods crowd between them.
JUDGED_ECCENTRICITY_DEG = (UNRESOLVED_RADIUS_DEG, 9.0)
EXCUSED_VESSEL_SHARE = 0.15
# From here up, a locus within the shot is more likely to be measurable than not.
DEFAULT_KEEP_SHARE = 0.5
# A shot centred on the fovea has 21% of its area beyond 2°, all in its corners.
_LEAST_JUDGED_SHARE = 0.25
# Simulated shots of 3 to 6° are half usable at an estimate of about 0.33; this leaves a margin.
SHARP_STREHL = 0.4
_CLOSE_SCORES = 0.02


class Decision(StrEnum):
    KEEP = "keep"
    RETAKE = "retake"
    NOT_CONES = "not-cones"


class Problem(StrEnum):
    """The causes of category 2, and what else can spoil a whole shot."""

    BLUR = Cause.BLUR.value
    NOISE = Cause.NOISE.value
    VESSEL = Cause.VESSEL.value
    NO_CONES = Cause.NO_CONES.value
    TRUNCATED = "truncated"
    NO_DETAIL = "no-detail"


_REASON_AND_ADVICE = {
    Problem.BLUR: (
        "Blurred",
        "Ask for a blink and centre the pupil. If it stays blurred, try one focus step each way: "
        "one shot cannot show which way the focus is off.",
    ),
    Problem.NOISE: (
        "Too little signal",
        "Centre the pupil, keep the lid and lashes clear, and dim the room so the pupil widens.",
    ),
    Problem.VESSEL: (
        "Vessels or shadow cover much of the shot",
        "Check the lid and lashes. If it is vessels, move the fixation by half a degree.",
    ),
    Problem.NO_CONES: (
        "Sharp, but no cones seen",
        "Check that the focus is on the photoreceptors, and take one more.",
    ),
    Problem.TRUNCATED: (
        "Much of the frame is empty",
        "The eye moved. Ask the patient to hold their gaze on the target.",
    ),
    Problem.NO_DETAIL: (
        "No fine detail to estimate the blur from",
        "Ask for a blink, centre the pupil and check the focus.",
    ),
}


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    usable_share: float | None
    """Of the area that could show cones. None if that is too little, and blur decided instead."""
    strehl: float | None
    problem: Problem | None = None

    @property
    def reason(self) -> str:
        if self.decision is Decision.NOT_CONES:
            return "A shot of the vessels near the disc"
        if self.problem:
            return _REASON_AND_ADVICE[self.problem][0]
        return "Sharp" if self.usable_share is None else "Cones are visible"

    @property
    def advice(self) -> str:
        return _REASON_AND_ADVICE[self.problem][1] if self.problem else ""

    @property
    def rank(self) -> tuple[bool, float]:
        """Ranks shots of one place. Blur separates those that the usable area cannot."""
        return self.decision is Decision.KEEP, (self.usable_share or 0) + (self.strehl or 0)

    def is_about_as_good(self, other: Self) -> bool:
        return self.decision is other.decision and abs(self.rank[1] - other.rank[1]) < _CLOSE_SCORES


def judge_shot(
    windows: pd.DataFrame,
    strehl: float | None,
    *,
    aimed_at_vessels: bool = False,
    keep_share: float = DEFAULT_KEEP_SHARE,
) -> Verdict:
    """Judge a shot by its grid of windows: category, cause and eccentricity_deg (NaN if unknown).

    `aimed_at_vessels` says that its position and focus are those of a vessel shot near the disc.
    """
    if aimed_at_vessels and (windows.category == Category.RESOLVED).mean() < keep_share:
        return Verdict(Decision.NOT_CONES, None, strehl)
    judged = windows[could_show_cones(windows)]
    problems = _problems(judged)
    excused = min(problems[Problem.VESSEL], EXCUSED_VESSEL_SHARE * len(windows))
    problems[Problem.VESSEL] -= excused
    possible = len(judged) - excused
    if possible < _LEAST_JUDGED_SHARE * len(windows):
        return _judge_by_blur(windows, strehl, keep_share)
    share = float((judged.category == Category.RESOLVED).sum() / possible)
    if share >= keep_share:
        return Verdict(Decision.KEEP, share, strehl)
    return Verdict(Decision.RETAKE, share, strehl, max(problems, key=problems.__getitem__))


def could_show_cones(windows: pd.DataFrame) -> pd.Series:
    nearest, furthest = JUDGED_ECCENTRICITY_DEG
    eccentricity = windows.eccentricity_deg
    return eccentricity.isna() | eccentricity.between(nearest, furthest, inclusive="left")


def retaking_is_futile(repeats: Sequence[Verdict]) -> bool:
    """Whether shots of one place have all been poor, and more than one of them sharp."""
    sharp = sum(verdict.problem is Problem.NO_CONES for verdict in repeats)
    return sharp > 1 and all(verdict.decision is Decision.RETAKE for verdict in repeats)


def _problems(windows: pd.DataFrame) -> dict[Problem, float]:
    causes = windows.cause[windows.category == Category.UNRESOLVED]
    counts = {Problem(cause): float((causes == cause).sum()) for cause in Cause}
    return counts | {Problem.TRUNCATED: float((windows.category == Category.TRUNCATED).sum())}


def _judge_by_blur(windows: pd.DataFrame, strehl: float | None, keep_share: float) -> Verdict:
    if (windows.category != Category.TRUNCATED).mean() < keep_share:
        return Verdict(Decision.RETAKE, None, strehl, Problem.TRUNCATED)
    if strehl is None:
        return Verdict(Decision.RETAKE, None, strehl, Problem.NO_DETAIL)
    if strehl < SHARP_STREHL:
        return Verdict(Decision.RETAKE, None, strehl, Problem.BLUR)
    return Verdict(Decision.KEEP, None, strehl)
