"""Regions that people draw, the alignment of an eye's visits, and what is measured from them."""

import datetime as dt
from typing import Any

from sqlalchemy import JSON, LargeBinary
from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import IDS_NEVER_REUSED, Base, parent, utc_now
from aocore.store.visit_tables import StoredShape
from aocore.visit.shapes import Shape


class DrawnRegion(Base):
    """A person's shape, pinned to an image's pixels so that no other change can move it.

    A region is measured at every visit that is aligned with that image's. An outline belongs to the
    image's own visit, and replaces the one that was proposed.
    """

    __tablename__ = "drawn_regions"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    image_id: Mapped[int] = parent("images.id")
    name: Mapped[str]
    shape: Mapped[Shape] = mapped_column(StoredShape)
    is_outline: Mapped[bool] = mapped_column(default=False)
    is_confirmed: Mapped[bool] = mapped_column(default=False)
    author: Mapped[str]
    at: Mapped[dt.datetime] = mapped_column(default=utc_now)


class TileMatch(Base):
    """The same spots of retina in two visits' images: a person's landmark, or else found by us.

    `points` holds [[x, y], [other x, other y]] for each. It is empty if the two did not match.
    """

    __tablename__ = "tile_matches"

    id: Mapped[int] = mapped_column(primary_key=True)
    image_id: Mapped[int] = parent("images.id")
    other_image_id: Mapped[int] = parent("images.id")
    points: Mapped[list[Any]] = mapped_column(JSON)
    author: Mapped[str | None]


class VisitMap(Base):
    """Derived. A visit of cropped windows has a row, but no `cells`."""

    __tablename__ = "visit_maps"

    visit_id: Mapped[int] = parent("visits.id", primary_key=True)
    # A hash of all that the visit's regions were measured from.
    inputs_key: Mapped[str]
    layout_key: Mapped[str]
    cells: Mapped[bytes | None] = mapped_column(LargeBinary)  # a `RetinaMap`
    judged: Mapped[Shape | None] = mapped_column(StoredShape)


class RegionMeasurement(Base):
    """Derived: one imaged region at one visit. The codebook explains the columns."""

    __tablename__ = "region_measurements"

    id: Mapped[int] = mapped_column(primary_key=True)
    visit_id: Mapped[int] = parent("visits.id")
    region: Mapped[str]
    kind: Mapped[str]
    drawn_id: Mapped[int | None]
    meridian: Mapped[str | None]
    eccentricity_deg: Mapped[float | None]
    temporal_deg: Mapped[float | None]
    superior_deg: Mapped[float | None]
    status: Mapped[str]
    missing_reason: Mapped[str | None]
    area_mm2: Mapped[float | None]
    area_deg2: Mapped[float | None]
    imaged_share: Mapped[float | None]
    measured_share: Mapped[float | None]
    no_cones_share: Mapped[float | None]
    not_judged_share: Mapped[float | None]
    cone_count: Mapped[int | None]
    relative_sd: Mapped[float | None]
    density_per_mm2: Mapped[float | None]
    density_low_per_mm2: Mapped[float | None]
    density_high_per_mm2: Mapped[float | None]
    overall_density_per_mm2: Mapped[float | None]
    density_per_deg2: Mapped[float | None]
    density_low_per_deg2: Mapped[float | None]
    density_high_per_deg2: Mapped[float | None]
    overall_density_per_deg2: Mapped[float | None]
    spacing_um: Mapped[float | None]
    nearest_distance_um: Mapped[float | None]
    intercell_distance_um: Mapped[float | None]
    furthest_distance_um: Mapped[float | None]
    voronoi_area_um2: Mapped[float | None]
    six_sided_share: Mapped[float | None]
    area_regularity: Mapped[float | None]
    intercell_regularity: Mapped[float | None]
    confirmed_by: Mapped[str | None]
    edge_not_imaged: Mapped[bool | None]
    aligned: Mapped[bool] = mapped_column(default=False)
    change: Mapped[float | None]
    change_beyond_noise: Mapped[bool | None]
    common_area_mm2: Mapped[float | None]
    # In the montage's pixels. It comes last, so that reading the numbers does not page through it.
    shape: Mapped[Shape | None] = mapped_column(StoredShape)


class RegionRate(Base):
    """Derived: one measure's yearly change in one region of an eye, under its baseline visit."""

    __tablename__ = "region_rates"

    id: Mapped[int] = mapped_column(primary_key=True)
    visit_id: Mapped[int] = parent("visits.id")
    region: Mapped[str]
    measure: Mapped[str]
    visits: Mapped[int]
    change_per_year: Mapped[float]
    ci_low: Mapped[float]
    ci_high: Mapped[float]
    share_per_year: Mapped[float | None]
    share_ci_low: Mapped[float | None]
    share_ci_high: Mapped[float | None]
