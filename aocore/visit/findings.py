"""The two units of density, and the names of their columns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DensityUnit:
    """`per` ends the names of its columns."""

    per: str
    label: str

    @property
    def column(self) -> str:
        return f"density_per_{self.per}"

    @property
    def low(self) -> str:
        return f"density_low_per_{self.per}"

    @property
    def high(self) -> str:
        return f"density_high_per_{self.per}"

    @property
    def overall(self) -> str:
        return f"overall_density_per_{self.per}"

    @property
    def area(self) -> str:
        return f"area_{self.per}"

    @property
    def area_label(self) -> str:
        return self.label.removeprefix("cones per ")


PER_MM2 = DensityUnit("mm2", "cones per mm²")
PER_DEG2 = DensityUnit("deg2", "cones per deg²")
