"""Keep a shot or take it again, by how much of it can be judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import pandas as pd

from aocore.quality.status import WindowStatus, window_status

EXCUSED_VESSEL_SHARE = 0.15
# From here up, a locus within the shot is more likely to be measurable than not.
DEFAULT_KEEP_SHARE = 0.5
# Where nearly all cones are too fine to see, too little is left to go by.
_LEAST_JUDGED_SHARE = 0.25
# Simulated shots of 3 to 6° are half usable at an estimate of about 0.33; this leaves a margin.
SHARP_STREHL = 0.4
_CLOSE_SCORES = 0.02


class Decision(StrEnum):
    KEEP = "keep"
    RETAKE = "retake"
    NOT_CONES = "not-cones"


_REASON_AND_ADVICE = {
    WindowStatus.BLUR: (
        "Blurred",
        "Ask for a blink and centre the pupil. If it stays blurred, try one focus step each way: "
        "one shot cannot show which way the focus is off.",
    ),
    WindowStatus.NOISE: (
        "Too little signal",
        "Centre the pupil, keep the lid and lashes clear, and dim the room so the pupil widens.",
    ),
    WindowStatus.VESSEL: (
        "Vessels or shadow cover much of the shot",
        "Check the lid and lashes. If it is vessels, move the fixation by half a degree.",
    ),
    WindowStatus.TRUNCATED: (
        "Much of the frame is empty",
        "The eye moved. Ask the patient to hold their gaze on the target.",
    ),
    WindowStatus.UNCLEAR: (
        "No cones to count, and the cause is unclear",
        "Ask for a blink, check that the focus is on the photoreceptors, and take one more.",
    ),
}


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    usable_share: float | None
    """The share that was measured or showed no cones, of the area that any shot could judge.
    None if that area is too small, and blur decided instead."""
    strehl: float | None
    problem: WindowStatus | None = None

    @property
    def reason(self) -> str:
        if self.decision is Decision.NOT_CONES:
            return "A shot focused on the vessels"
        if self.problem is WindowStatus.NO_CONES:
            return "Sharp, but much of it shows no cones"
        if self.problem:
            return _REASON_AND_ADVICE[self.problem][0]
        return "Sharp" if self.usable_share is None else "Cones can be counted"

    @property
    def advice(self) -> str:
        return _REASON_AND_ADVICE[self.problem][1] if self.problem in _REASON_AND_ADVICE else ""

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
    """Judge a shot by its grid of windows. One that is `aimed_at_vessels` is not judged.

    A kept shot has the `problem` of no cones if much of it shows none: no retake would help.
    """
    if aimed_at_vessels:
        return Verdict(Decision.NOT_CONES, None, strehl)
    shares = window_status(windows).value_counts(normalize=True)
    shares = shares.reindex([status.value for status in WindowStatus], fill_value=0.0)
    # No retake resolves the fovea, or moves a vessel.
    shares[WindowStatus.TOO_FINE] = 0
    shares[WindowStatus.VESSEL] = max(0, shares[WindowStatus.VESSEL] - EXCUSED_VESSEL_SHARE)
    if shares.sum() < _LEAST_JUDGED_SHARE:
        return _judge_by_blur(strehl)
    shares /= shares.sum()
    usable = float(shares[WindowStatus.MEASURED] + shares[WindowStatus.NO_CONES])
    if usable >= keep_share:
        mostly_bare = shares[WindowStatus.NO_CONES] > usable / 3
        return Verdict(
            Decision.KEEP, usable, strehl, WindowStatus.NO_CONES if mostly_bare else None
        )
    worst = max(_REASON_AND_ADVICE, key=lambda problem: shares[problem])
    return Verdict(Decision.RETAKE, usable, strehl, worst)


def stored_problem(text: str | None) -> WindowStatus | None:
    """Read a verdict's problem back. The first release wrote `no-detail` for `unclear`."""
    return WindowStatus(text.replace("no-detail", "unclear")) if text else None


def retaking_is_futile(repeats: Sequence[Verdict]) -> bool:
    """Say whether all shots of one place were poor, and more than one for no clear cause."""
    unclear = sum(verdict.problem is WindowStatus.UNCLEAR for verdict in repeats)
    return unclear > 1 and all(verdict.decision is Decision.RETAKE for verdict in repeats)


def _judge_by_blur(strehl: float | None) -> Verdict:
    if strehl is None:
        return Verdict(Decision.RETAKE, None, strehl, WindowStatus.UNCLEAR)
    if strehl < SHARP_STREHL:
        return Verdict(Decision.RETAKE, None, strehl, WindowStatus.BLUR)
    return Verdict(Decision.KEEP, None, strehl)
