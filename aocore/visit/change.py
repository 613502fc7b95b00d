"""Change in cone density between two visits, against the noise of measuring it twice."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pandas as pd
from scipy import special

from aocore import palette
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.visit.findings import DensityUnit, summarise_loci
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, Position
from aocore.visit.sampling import Anatomy, Sampler

# Of a locus's five windows, this many must have a density at both visits.
FEWEST_PAIRED_WINDOWS = 3
# With some 30 loci to a visit, the usual 95% would mark one or two by chance in most eyes.
CONFIDENCE = 0.99
_SPOT_STEP_DEG = 0.4
_FEWEST_SPOTS = 10
_SPOTS_A_LOCUS = 60


class Outcome(StrEnum):
    LOWER = "Lower, beyond noise"
    HIGHER = "Higher, beyond noise"
    STEADY = "Within noise"
    UNJUDGED = "Noise not known"
    LOST = "No longer measurable"
    GAINED = "Newly measurable"
    NOT_REPEATED = "Not imaged again"
    NOT_COMPARABLE = "Not comparable"

    @property
    def colour(self) -> str:
        return {
            Outcome.LOWER: palette.VERMILION,
            Outcome.HIGHER: palette.GREEN,
            Outcome.STEADY: palette.BLUE,
            Outcome.LOST: palette.PURPLE,
            Outcome.GAINED: palette.SKY,
        }.get(self, palette.GREY)


def repeat_differences(sampler: Sampler, anatomy: Anatomy) -> pd.DataFrame:
    """Spots like a locus, each measured on two of a visit's tiles: eccentricity and log ratio."""
    steps_deg = np.arange(-FURTHEST_LOCUS_DEG, FURTHEST_LOCUS_DEG, _SPOT_STEP_DEG)
    spots_xy = anatomy.to_frame(np.stack(np.meshgrid(steps_deg, steps_deg), -1).reshape(-1, 2))
    overlapped = sampler.layout.covers(spots_xy) > 1
    spots_xy = spots_xy[overlapped & (anatomy.eccentricity_deg(spots_xy) >= UNRESOLVED_RADIUS_DEG)]
    offsets_px = np.array([position.offset_um for position in Position]) / anatomy.um_per_px
    rows = sampler.on_every_tile((spots_xy[:, None] + offsets_px).reshape(-1, 2))
    counts = np.full((len(spots_xy), len(sampler.layout.tiles) + 1, len(Position)), np.nan)
    spot, position = np.divmod(rows["window"].to_numpy(int), len(Position))
    counts[spot, rows["tile"].to_numpy(int), position] = rows["cone_count"]
    best_two = np.isnan(counts).sum(axis=2).argsort(axis=1, kind="stable")[:, :2]
    first, second = np.take_along_axis(counts, best_two[..., None], axis=1).transpose(1, 0, 2)
    paired = (first > 0) & (second > 0)
    enough = paired.sum(axis=1) >= FEWEST_PAIRED_WINDOWS
    first, second = (np.where(paired, c, 0)[enough].sum(axis=1) for c in (first, second))
    return pd.DataFrame(
        {
            "eccentricity_deg": anatomy.eccentricity_deg(spots_xy[enough]),
            "log_ratio": np.log(second / first),
        }
    )


def noise_limit(repeats: Sequence[pd.DataFrame], eccentricity_deg: float) -> float:
    """The log ratio that noise alone rarely exceeds, from the spots nearest in eccentricity.

    NaN if neither visit has enough of them.
    """
    samples = [
        spots["log_ratio"].to_numpy()[
            np.argsort(np.abs(spots["eccentricity_deg"].to_numpy() - eccentricity_deg))
        ][:_SPOTS_A_LOCUS]
        for spots in repeats
        if len(spots) >= _FEWEST_SPOTS
    ]
    if not samples:
        return np.nan
    sd = np.sqrt(np.mean([np.mean(sample**2) for sample in samples]))
    return float(sd * special.stdtrit(min(map(len, samples)), (1 + CONFIDENCE) / 2))


def compare_loci(
    earlier: pd.DataFrame, later: pd.DataFrame, repeats: Sequence[pd.DataFrame], unit: DensityUnit
) -> pd.DataFrame:
    """A row for each locus, from the same 205 windows at two visits.

    Densities are means over the windows that were measurable at both. `change` is a share of the
    earlier density, and lies between `noise_low` and `noise_high` when it is within noise.
    """
    before, after = (summarise_loci(windows, unit) for windows in (earlier, later))
    both = (earlier[unit.column] > 0) & (later[unit.column] > 0)
    pairs = pd.DataFrame(
        {
            "before": earlier[unit.column],
            "after": later[unit.column],
            "cones": earlier["cone_count"],
        }
    )[both].groupby(earlier["locus"][both])
    paired = pairs.size().reindex(before.index, fill_value=0)
    comparable = paired >= FEWEST_PAIRED_WINDOWS
    means = pairs.mean().reindex(before.index).astype(float).where(comparable)
    log_ratio = np.log(means["after"] / means["before"])
    noise = before["eccentricity_deg"].map(lambda degrees: noise_limit(repeats, degrees))
    # A cone on a window's edge falls in or out by chance, however well the tiles agree.
    limit = np.maximum(noise, 1 / means["cones"])
    was, now = (loci["measurable"] >= FEWEST_PAIRED_WINDOWS for loci in (before, after))
    cases = {
        Outcome.LOWER: log_ratio < -limit,
        Outcome.HIGHER: log_ratio > limit,
        Outcome.STEADY: limit.notna(),
        Outcome.UNJUDGED: comparable,
        Outcome.NOT_REPEATED: was & (after["whole"] < FEWEST_PAIRED_WINDOWS),
        Outcome.LOST: was & ~now,
        Outcome.GAINED: now & ~was,
    }
    return before[["meridian", "eccentricity_deg"]].assign(
        outcome=np.select(
            list(cases.values()), [case.value for case in cases], Outcome.NOT_COMPARABLE.value
        ),
        density_before=means["before"].fillna(before["density"].where(was)),
        density_after=means["after"].fillna(after["density"].where(now)),
        change=np.expm1(log_ratio),
        noise_low=np.expm1(-limit),
        noise_high=np.expm1(limit),
        paired=paired,
        measurable_before=before["measurable"],
        measurable_after=after["measurable"],
        no_cones_before=before["no_cones"],
        no_cones_after=after["no_cones"],
        reason_after=after["reason"],
    )
