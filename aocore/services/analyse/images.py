"""Original images in the store."""

import datetime as dt
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import select

from aocore.errors import InputError
from aocore.image import RetinalImage
from aocore.io.intake import ImageFile
from aocore.kinds import ImageKind
from aocore.services.analyse import analyses
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.jobs.job_queue import visit_changed
from aocore.settings import DEFAULT_SETTINGS, AnalysisSettings
from aocore.store.tables import Image

SHOT_KINDS = (ImageKind.TILE, ImageKind.VESSELS)


@dataclass(frozen=True)
class ImageFacts:
    """What is known of an image beside its pixels. It never holds the file's name."""

    width_px: int
    height_px: int
    kind: ImageKind = ImageKind.TILE
    eye: str | None = None
    taken_at: dt.datetime | None = None
    fixation_deg: tuple[float, float] | None = None
    focus: float | None = None
    um_per_px: float | None = None
    px_per_deg: float | None = None
    corner_xy: tuple[int, int] | None = None
    source_sha256: str | None = None
    simulated: bool = False
    settings: AnalysisSettings = DEFAULT_SETTINGS

    @classmethod
    def of(cls, file: ImageFile) -> Self:
        shot = file.shot
        return cls(
            width_px=file.shape[1],
            height_px=file.shape[0],
            kind=file.kind,
            eye=shot.eye if shot else None,
            taken_at=shot.taken_at if shot else None,
            fixation_deg=shot.fixation_deg if shot else None,
            focus=shot.focus if shot else None,
            um_per_px=file.um_per_px,
            px_per_deg=file.px_per_deg,
            source_sha256=file.sha256 if file.is_stack else None,
        )

    def columns(self) -> dict[str, Any]:
        columns = dict(vars(self))
        columns["temporal_deg"], columns["superior_deg"] = columns.pop("fixation_deg") or [None] * 2
        columns["corner_x_px"], columns["corner_y_px"] = columns.pop("corner_xy") or [None] * 2
        return columns | vars(columns.pop("settings"))


@dataclass(frozen=True)
class Added:
    image_id: int
    is_new: bool
    visit_id: int | None


@runs(Permission.ANALYSE)
def add_image(
    actor: Actor,
    data: bytes,
    facts: ImageFacts,
    visit_id: int | None = None,
    *,
    queue: bool = True,
    live: bool = False,
) -> Added:
    """Store an image once, and queue its analysis.

    One that is in a visit already stays as it is. One that is in none takes the new facts.
    """
    with actor.store.write() as db:
        sha256 = actor.store.put_file(data)
        image = db.scalar(select(Image).filter_by(sha256=sha256)) or Image(sha256=sha256)
        is_new = image.id is None or (image.visit_id is None and visit_id is not None)
        if image.visit_id is None:
            wanted = facts.columns() | {"visit_id": visit_id}
            wanted["simulated"] = facts.simulated or bool(image.simulated)
            if {image.kind, facts.kind} <= set(SHOT_KINDS) and image.focus == facts.focus:
                wanted["kind"] = image.kind  # A person may have overruled it.
            if any(getattr(image, name) != value for name, value in wanted.items()):
                for name, value in wanted.items():
                    setattr(image, name, value)
                db.add(image)
                db.flush()
                analyses.mark_stale(db, Image.id == image.id)
        if is_new:
            actor.record("added an image", f"image {image.id}")
        if queue:
            analyses.queue_missing(actor, Image.id == image.id, live=live)
        return Added(image.id, is_new, image.visit_id)


@runs(Permission.IMPORT)
def correct_image(actor: Actor, image_id: int, facts: ImageFacts) -> bool:
    """Take the position and scale that the facts give; true if either was otherwise."""
    with actor.store.write() as db:
        image, given = db.get_one(Image, image_id), facts.columns()
        changed = [
            name
            for name in ("temporal_deg", "superior_deg", "um_per_px")
            if given[name] not in (None, getattr(image, name))
        ]
        for name in changed:
            setattr(image, name, given[name])
        if changed:
            actor.record("corrected an image", f"image {image_id}: {', '.join(changed)}")
            analyses.reanalyse(actor, Image.id == image_id)
        return bool(changed)


@writes(Permission.ANALYSE, "changed what a shot is of")
def set_kind(call: Call, image_id: int, kind: ImageKind) -> None:
    """Overrule whether a shot is of the cones or of the vessels. Only cone shots are stitched."""
    image = call.get(Image, image_id)
    if kind not in SHOT_KINDS or image.kind not in SHOT_KINDS:
        raise InputError("Only a whole shot can be called a cone shot or a vessel shot.")
    image.kind = kind
    call.about(f"image {image_id}: {kind}")
    visit_changed(call, image.visit_id)


@runs(Permission.VIEW_RESULTS)
def load_original(actor: Actor, image_id: int) -> RetinalImage:
    """Return the original, at the scale that now holds for it."""
    return analyses.analysis_inputs(actor, image_id).original(actor.store)


@reads(Permission.VIEW_RESULTS)
def get_image(call: Call, image_id: int) -> Image:
    return call.get(Image, image_id)


@reads(Permission.VIEW_RESULTS)
def visit_images(call: Call, visit_id: int | None) -> list[Image]:
    """Return a visit's images in the order taken; with None, those that are in no visit."""
    query = select(Image).filter_by(visit_id=visit_id).order_by(Image.taken_at, Image.id)
    return list(call.db.scalars(query))
