"""A visit's montage, its protocol windows, and what clinicians have corrected in them."""

import datetime as dt

import shapely
from sqlalchemy import Dialect, LargeBinary, TypeDecorator
from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import APPEND_ONLY, Base, StoredFile, parent, utc_now
from aocore.visit.shapes import Shape

# The columns that pin a window to its pixels, wherever it is stored.
BOX = ["image_id", "left_px", "top_px", "size_px"]


class StoredShape(TypeDecorator[Shape]):
    """A shapely geometry, stored as well-known binary."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Shape | None, dialect: Dialect) -> bytes | None:
        return shapely.to_wkb(value)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> Shape | None:
        return shapely.from_wkb(value)


class StoredMontage(Base):
    """The fovea is a point in the pixels of a nearby tile, so it outlives a new stitching.

    `mirrored` says that the overlaps ran against the tiles' labels, and `swapped` that a person
    exchanged the two sides.
    """

    __tablename__ = "montages"

    visit_id: Mapped[int] = parent("visits.id", primary_key=True)
    # A hash of the images and labels that were stitched; while it holds, so does the layout.
    fingerprint: Mapped[str] = mapped_column(default="")
    mirrored_x: Mapped[bool] = mapped_column(default=False)
    mirrored_y: Mapped[bool] = mapped_column(default=False)
    fovea_source: Mapped[str | None]
    fovea_by: Mapped[str | None]
    fovea_image_id: Mapped[int | None]
    fovea_x_px: Mapped[float | None]
    fovea_y_px: Mapped[float | None]
    fovea_rotation_deg: Mapped[float] = mapped_column(default=0.0, server_default="0")
    fovea_placed_at: Mapped[dt.datetime | None]
    fovea_from_visit_id: Mapped[int | None]
    swapped_x: Mapped[bool] = mapped_column(default=False, server_default="0")
    swapped_y: Mapped[bool] = mapped_column(default=False, server_default="0")


class MontageTile(Base):
    __tablename__ = "montage_tiles"

    image_id: Mapped[int] = parent("images.id", primary_key=True)
    visit_id: Mapped[int] = parent("visits.id")
    x_px: Mapped[float]
    y_px: Mapped[float]
    rotation_deg: Mapped[float]
    placement: Mapped[str]
    quality: Mapped[float]
    group_number: Mapped[int | None]
    preview_file: Mapped[str] = mapped_column(StoredFile)
    # The hash of the analysis that the preview was made from.
    preview_of: Mapped[str]


class ProtocolWindow(Base):
    """Derived, and replaced whenever the fovea, the scale or an edit changes. Nothing refers to it.

    `category` is always the model's. The count, the densities and the reason for their absence
    follow a clinician's overruling and cone edits. A window without an image was not imaged; one
    without a position came as a ready-cropped file.
    """

    __tablename__ = "protocol_windows"

    id: Mapped[int] = mapped_column(primary_key=True)
    visit_id: Mapped[int] = parent("visits.id")
    locus: Mapped[str | None]
    meridian: Mapped[str | None]
    eccentricity_deg: Mapped[float | None]
    position: Mapped[str | None]
    image_id: Mapped[int | None] = parent("images.id")
    left_px: Mapped[int | None]
    top_px: Mapped[int | None]
    size_px: Mapped[int | None]
    category: Mapped[int | None]
    probability: Mapped[float | None]
    review: Mapped[bool | None]
    cause: Mapped[str | None]
    lape: Mapped[float | None]
    contrast_before: Mapped[float | None]
    contrast_after: Mapped[float | None]
    sharpness_before: Mapped[float | None]
    sharpness_after: Mapped[float | None]
    model: Mapped[str | None]
    model_sha256: Mapped[str | None]
    overruled_category: Mapped[int | None]
    overruled_cause: Mapped[str | None]
    cones_edited: Mapped[bool] = mapped_column(default=False)
    cone_count: Mapped[int | None]
    density_per_mm2: Mapped[float | None]
    density_low_per_mm2: Mapped[float | None]
    density_high_per_mm2: Mapped[float | None]
    density_per_deg2: Mapped[float | None]
    density_low_per_deg2: Mapped[float | None]
    density_high_per_deg2: Mapped[float | None]
    spacing_um: Mapped[float | None]
    missing_reason: Mapped[str | None]


class WindowEdit(Base):
    """A clinician's correction, pinned to an image's pixels. Undoing one adds a row that names it.

    `x_px` and `y_px` are the cone, or the centre of the area that was overruled or checked. That
    area is `shape`, or else a square of `size_px`. The rows of one action share their time.
    """

    __tablename__ = "window_edits"
    __table_args__ = APPEND_ONLY

    id: Mapped[int] = mapped_column(primary_key=True)
    image_id: Mapped[int] = parent("images.id")
    action: Mapped[str]
    x_px: Mapped[float]
    y_px: Mapped[float]
    size_px: Mapped[int | None]
    category: Mapped[int | None]
    cause: Mapped[str | None]
    shape: Mapped[Shape | None] = mapped_column(StoredShape)
    undoes_id: Mapped[int | None]
    author: Mapped[str]
    at: Mapped[dt.datetime] = mapped_column(default=utc_now)
