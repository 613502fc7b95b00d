"""A visit as a clinician reads it, on the page or on paper."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.visit.findings import DensityUnit, summarise_loci
from aocore.visit.overview import Overview
from aocore.visit.protocol import Meridian

NOT_CONE_LOSS = (
    "Where no cones are seen they may be lost, or only not reflecting. Such windows give no "
    "density, so the densities beside them can look normal."
)


@dataclass(frozen=True, eq=False)
class VisitSummary:
    """`windows` are the protocol's. A visit of cropped windows has no `overview`."""

    title: str
    facts: tuple[str, ...]
    fovea: str
    cautions: tuple[str, ...]
    provenance: str
    simulated: bool
    windows: pd.DataFrame
    unit: DensityUnit
    axes: np.ndarray
    overview: Overview | None

    @cached_property
    def loci(self) -> pd.DataFrame:
        return summarise_loci(self.windows, self.unit)

    @property
    def quadrants(self) -> pd.DataFrame | None:
        return self.overview.quadrants if self.overview else None

    @property
    def headline(self) -> str:
        loci = self.loci[self.loci["eccentricity_deg"] >= UNRESOLVED_RADIUS_DEG]
        if not loci["imaged"].any():
            return f"No window has been placed from {UNRESOLVED_RADIUS_DEG:g}° out."
        return (
            f"From {UNRESOLVED_RADIUS_DEG:g}° out, {loci['measurable'].sum()} of "
            f"{loci['imaged'].sum()} imaged windows are measurable, and {loci['no_cones'].sum()} "
            "are sharp with no cones seen."
        )

    def along(self, meridian: Meridian) -> pd.DataFrame:
        """A meridian's imaged loci, from where the camera can count."""
        loci = self.loci[(self.loci["meridian"] == meridian) & (self.loci["imaged"] > 0)]
        return loci[loci["eccentricity_deg"] >= UNRESOLVED_RADIUS_DEG]
