"""Regions that people draw, and their corrections to the proposed outlines."""

from collections.abc import Iterable, Sequence
from itertools import count

import numpy as np
import shapely
from sqlalchemy import delete, select

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.visits.eyes import eye_of, visits_of_eye
from aocore.services.visits.protocols import chosen_protocol
from aocore.services.visits.saving import eye_changed, queue_measuring
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.store.region_tables import DrawnRegion, RegionMeasurement
from aocore.store.sign_off_tables import require_open
from aocore.store.tables import Image, Visit, utc_now
from aocore.visit.outlines import OutlineName
from aocore.visit.regions import WHOLE
from aocore.visit.shapes import MOST_REGIONS, Region, Shape, centre_of_area, joined, shifted


@reads(Permission.VIEW_RESULTS)
def image_regions(call: Call, image_id: int) -> dict[int, Region]:
    """Return the regions that are pinned to an image, by id, in its pixels."""
    query = select(DrawnRegion).filter_by(image_id=image_id, is_outline=False)
    return {r.id: Region(r.name, r.shape) for r in call.db.scalars(query.order_by(DrawnRegion.id))}


@reads(Permission.VIEW_RESULTS)
def free_name(call: Call, image_id: int) -> str:
    """Return "Region 1", or the next such name that the image's eye does not have yet."""
    taken = _taken_names(call, image_id)
    return next(name for n in count(1) if (name := f"Region {n}").casefold() not in taken)


@writes(Permission.EDIT_VISIT, "drew regions")
def add_image_regions(call: Call, image_id: int, regions: Sequence[Region]) -> list[int]:
    """Save regions that are given in one image's pixels, and return their ids."""
    return _add(call, [(image_id, region) for region in regions])


@writes(Permission.EDIT_VISIT, "drew regions")
def add_regions(call: Call, visit_id: int, regions: Sequence[Region]) -> list[int]:
    """Save regions that are given in a visit's montage pixels, and return their ids."""
    state = visit_state(call, visit_id)
    pins = [(*_pinned(state, region.shape), region.name) for region in regions]
    return _add(call, [(image_id, Region(name, shape)) for image_id, shape, name in pins])


@writes(Permission.EDIT_VISIT, "renamed a region")
def rename_region(call: Call, region_id: int, name: str) -> None:
    row = _open_region(call, region_id)
    name = Region(" ".join(name.split()), row.shape).name
    if name.casefold() != row.name.casefold():
        _check_names([name], _taken_names(call, row.image_id))
    row.name = name


@writes(Permission.EDIT_VISIT, "moved a region")
def move_region(
    call: Call, region_id: int, by_xy: tuple[float, float], visit_id: int | None = None
) -> None:
    """Shift a region in the pixels of a visit's montage or, with no visit, of its own image."""
    row = _open_region(call, region_id)
    if not np.isfinite(by_xy).all():
        raise InputError("A region is moved by a distance in x and one in y.")
    if visit_id is None:
        row.shape = shifted(row.shape, by_xy)
        return
    eye = eye_of(call, visit_id)
    placed = next((r for r in eye.regions_in(visit_id) if r.drawn_id == region_id), None)
    if placed is None:
        raise InputError("That region is not one of this visit's.")
    row.image_id, row.shape = _pinned(eye.states[visit_id], shifted(placed.shape, by_xy))


@writes(Permission.EDIT_VISIT, "deleted a region")
def delete_region(call: Call, region_id: int) -> None:
    call.db.delete(_open_region(call, region_id))


@writes(Permission.EDIT_VISIT, "saved an outline")
def save_outline(
    call: Call, visit_id: int, name: OutlineName, shape: Shape, confirmed: bool = False
) -> None:
    """Put a person's outline, in the montage's pixels, in place of the proposed one."""
    state = _without_own_outline(call, visit_id, name)
    image_id, pinned = _pinned(state, joined([shape]))
    call.about("confirmed" if confirmed else "corrected")
    call.db.add(
        DrawnRegion(
            image_id=image_id,
            name=name.value,
            shape=pinned,
            is_outline=True,
            is_confirmed=confirmed,
            author=call.name,
        )
    )


@writes(Permission.EDIT_VISIT, "reset an outline")
def reset_outline(call: Call, visit_id: int, name: OutlineName) -> None:
    """Go back to the proposed outline."""
    _without_own_outline(call, visit_id, name)


def before_erasing(call: Call, erased: Visit | Image) -> None:
    """Pin to other tiles of the eye what was drawn on images that are about to be erased."""
    visit_id = erased.id if isinstance(erased, Visit) else erased.visit_id
    if visit_id is None:
        return
    eye = eye_of(call, visit_id)
    image_ids = eye.states[visit_id].tile_ids if isinstance(erased, Visit) else (erased.id,)
    for placed in eye.regions_in(visit_id):
        row = placed.drawn_id and call.get(DrawnRegion, placed.drawn_id)
        if not row or row.image_id not in image_ids:
            continue
        hosts = [visit_id] if row.is_outline else [visit_id, *eye.aligned_with(visit_id)]
        for host_id in hosts:
            state, shape = eye.states[host_id], eye.alignment(visit_id, host_id).carry(placed.shape)
            tiles = (state.tile_ids[n] for n in state.layout.best_first)
            if image_id := next((n for n in tiles if n not in image_ids), None):
                row.image_id = image_id
                row.shape = shapely.transform(shape, state.tiles[image_id].to_image)
                break
    call.db.flush()
    eye_changed(call, visit_id)


def _add(call: Call, pinned: Sequence[tuple[int, Region]]) -> list[int]:
    if not pinned:
        raise InputError("There is no region to add.")
    visit_id = call.get(Image, pinned[0][0]).visit_id
    require_open(call.db, visit_id)
    names = [" ".join(region.name.split()) for _, region in pinned]
    _check_names(names, _taken_names(call, pinned[0][0]))
    rows = [
        DrawnRegion(image_id=image_id, name=name, shape=region.shape, author=call.name)
        for name, (image_id, region) in zip(names, pinned, strict=True)
    ]
    call.db.add_all(rows)
    call.db.flush()
    _record_and_queue(call, rows)
    return [row.id for row in rows]


def _open_region(call: Call, region_id: int) -> DrawnRegion:
    """Return a region that is about to change, unless a signed-off visit has measured it."""
    row = call.get(DrawnRegion, region_id)
    measured_at = select(RegionMeasurement.visit_id).filter_by(drawn_id=region_id)
    require_open(call.db, *call.db.scalars(measured_at))
    row.author, row.at = call.name, utc_now()
    _record_and_queue(call, [row])
    return row


def _record_and_queue(call: Call, rows: Sequence[DrawnRegion]) -> None:
    """The audit trail outlives an erasure, so it gets a region's id and not its typed name."""
    image = call.get(Image, rows[0].image_id)
    owner = f"visit {image.visit_id}" if image.visit_id else f"image {image.id}"
    call.about(f"{owner}: " + ", ".join(f"region {row.id}" for row in rows))
    eye_changed(call, image.visit_id)


def _without_own_outline(call: Call, visit_id: int, name: OutlineName) -> VisitState:
    require_open(call.db, visit_id)
    call.about(f"visit {visit_id}: {name.lower()}")
    its_images = select(Image.id).filter_by(visit_id=visit_id)
    own = delete(DrawnRegion).filter_by(name=name.value, is_outline=True)
    call.db.execute(own.where(DrawnRegion.image_id.in_(its_images)))
    queue_measuring(call, [visit_id])
    return visit_state(call, visit_id)


def _pinned(state: VisitState, shape: Shape) -> tuple[int, Shape]:
    if not state.tile_ids:
        raise InputError("This visit has no montage to draw on.")
    image_id = state.tile_to_pin(np.zeros(2) if shape.is_empty else centre_of_area(shape))
    return image_id, shapely.transform(shape, state.tiles[image_id].to_image)


def _taken_names(call: Call, image_id: int) -> set[str]:
    visit_id = call.get(Image, image_id).visit_id
    of_eye = Image.visit_id.in_(visits_of_eye(call.db, visit_id) if visit_id else [])
    drawn = select(DrawnRegion.name).join(Image).where(of_eye | (Image.id == image_id))
    fixed = [WHOLE, *OutlineName, *(region.name for region in chosen_protocol(call).regions)]
    return {name.casefold() for name in (*call.db.scalars(drawn), *fixed)}


def _check_names(names: Iterable[str], taken: set[str]) -> None:
    for name in names:
        if name.casefold() in taken:
            raise InputError(f'This eye already has a region named "{name}". Choose another name.')
        taken.add(name.casefold())
    if len(taken) > MOST_REGIONS:
        raise InputError(f"An eye can have up to {MOST_REGIONS:,} regions.")
