"""A visit's fundus pictures. They may show a name, so each call needs the right to see identity."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from sqlalchemy import delete, select

from aocore.errors import InputError
from aocore.fundus.fitting import MOST_LANDMARKS
from aocore.io.images import read_header, read_picture
from aocore.io.sources import open_source
from aocore.montage.layout import Tile
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.caches import clear_caches, erasable_cache
from aocore.services.patients.subjects import note_identities_seen
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.store.database import Store
from aocore.store.erasure import erase_row, finish_erasures
from aocore.store.picture_tables import FundusPicture, PictureLandmark
from aocore.store.swap import set_aside_by_recoveries
from aocore.store.tables import Visit

MOST_PICTURE_MB = 200
PICTURE_SIDE_PX_RANGE = (64, 8000)


class PictureKind(StrEnum):
    INFRARED = "Infrared"
    AUTOFLUORESCENCE = "Autofluorescence"
    PHOTOGRAPH = "Fundus photograph"


@dataclass(frozen=True)
class Landmark:
    id: int
    montage_xy: tuple[float, float]
    picture_xy: tuple[float, float]


@runs(Permission.VIEW_IDENTITY)
def add_picture(actor: Actor, visit_id: int, data: bytes, kind: PictureKind) -> int:
    _decode(data)
    return _store_picture(actor, visit_id, data, kind)


@reads(Permission.VIEW_IDENTITY)
def list_pictures(call: Call, visit_id: int) -> list[FundusPicture]:
    query = select(FundusPicture).filter_by(visit_id=visit_id).order_by(FundusPicture.id)
    pictures = list(call.db.scalars(query))
    if pictures:
        note_identities_seen(call, f"the fundus pictures of one visit, number {visit_id}")
    return pictures


@reads(Permission.VIEW_IDENTITY)
def picture_pixels(call: Call, picture_id: int) -> np.ndarray:
    """Return a picture in grey. The array is shared, and must not be changed."""
    return _stored_pixels(call.store, call.get(FundusPicture, picture_id).sha256)


@runs(Permission.VIEW_IDENTITY)
def remove_picture(actor: Actor, picture_id: int) -> None:
    """Remove a picture and its file for good. A fovea or regions that came from it stay."""
    _delete_picture(actor, picture_id)
    clear_caches()
    finish_erasures(actor.store, wait=True)


@runs(Permission.VIEW_IDENTITY)
def removal_deletes_old_copies(actor: Actor) -> bool:
    """Tell whether a recovery has set a copy of the store aside, which could hold the picture."""
    return bool(set_aside_by_recoveries(actor.store.folder))


@reads(Permission.VIEW_IDENTITY)
def list_landmarks(call: Call, state: VisitState, picture_id: int) -> list[Landmark]:
    """List the landmarks that lie on the montage as it is now."""
    tiles = dependable_tiles(state)
    query = select(PictureLandmark).filter_by(picture_id=picture_id).order_by(PictureLandmark.id)
    landmarks = []
    for row in call.db.scalars(query.where(PictureLandmark.image_id.in_(tiles))):
        x, y = tiles[row.image_id].to_frame(np.array([row.image_x_px, row.image_y_px])).tolist()
        landmarks.append(Landmark(row.id, (x, y), (row.picture_x_px, row.picture_y_px)))
    return landmarks


@writes(Permission.VIEW_IDENTITY, "paired a landmark with a fundus picture")
def add_landmark(
    call: Call, picture_id: int, montage_xy: tuple[float, float], picture_xy: tuple[float, float]
) -> None:
    state = visit_state(call, _editable(call, picture_id).visit_id)
    point_xy = np.array(montage_xy)
    holders = {n: tile for n, tile in dependable_tiles(state).items() if tile.holds(point_xy)}
    if not holders:
        raise InputError("A landmark must lie on the montage, on a tile that matched the others.")
    rows, columns = picture_pixels(call, picture_id).shape
    if not (0 <= picture_xy[0] < columns and 0 <= picture_xy[1] < rows):
        raise InputError("A landmark must lie on the picture.")
    if len(list_landmarks(call, state, picture_id)) >= MOST_LANDMARKS:
        raise InputError(f"A picture takes up to {MOST_LANDMARKS} landmarks.")
    image_id = max(holders, key=lambda n: holders[n].quality)
    image_x_px, image_y_px = holders[image_id].to_image(point_xy).tolist()
    call.db.add(
        PictureLandmark(
            picture_id=picture_id,
            picture_x_px=picture_xy[0],
            picture_y_px=picture_xy[1],
            image_id=image_id,
            image_x_px=image_x_px,
            image_y_px=image_y_px,
        )
    )


@writes(Permission.VIEW_IDENTITY, "removed a fundus picture's landmark")
def remove_landmark(call: Call, picture_id: int, landmark_id: int) -> None:
    _editable(call, picture_id)
    call.db.execute(delete(PictureLandmark).filter_by(id=landmark_id, picture_id=picture_id))


def dependable_tiles(state: VisitState) -> dict[int, Tile]:
    """Return, by image id, the tiles whose places are the surest that this montage has."""
    tiles = dict(zip(state.tile_ids, state.layout.tiles, strict=True))
    if not tiles:
        return {}
    surest = state.layout.tiles[state.layout.best_first[0]].placement
    return {image_id: tile for image_id, tile in tiles.items() if tile.placement is surest}


@writes(Permission.EDIT_VISIT, "added a fundus picture")
def _store_picture(call: Call, visit_id: int, data: bytes, kind: PictureKind) -> int:
    call.about(f"visit {call.get(Visit, visit_id).id}")
    sha256 = call.store.put_file(data)
    if twin := call.db.scalar(select(FundusPicture).filter_by(sha256=sha256, visit_id=visit_id)):
        raise InputError(f"This visit already has that picture, as {twin.kind.lower()}.")
    owners = select(Visit.subject_id, Visit.eye).join(FundusPicture).filter_by(sha256=sha256)
    visit = call.get(Visit, visit_id)
    if any(tuple(owner) != (visit.subject_id, visit.eye) for owner in call.db.execute(owners)):
        raise InputError(
            "That picture already belongs to another eye. Check that it is the right file."
        )
    picture = FundusPicture(visit_id=visit_id, kind=PictureKind(kind), sha256=sha256)
    call.db.add(picture)
    call.db.flush()
    return picture.id


@writes(Permission.VIEW_IDENTITY, "removed a fundus picture")
def _delete_picture(call: Call, picture_id: int) -> None:
    if removal_deletes_old_copies(call):
        call.require(Permission.ERASE)
    erase_row(call.db, _editable(call, picture_id))


def _editable(call: Call, picture_id: int) -> FundusPicture:
    call.require(Permission.EDIT_VISIT)
    picture = call.get(FundusPicture, picture_id)
    call.about(f"visit {picture.visit_id}")
    return picture


@erasable_cache(maxsize=3)
def _stored_pixels(store: Store, sha256: str) -> np.ndarray:
    return _decode(store.files.read(sha256))


def _decode(data: bytes) -> np.ndarray:
    """Check and decode a picture. Of a colour one it keeps the green, where vessels show best."""
    with open_source(data, MOST_PICTURE_MB) as stream:
        header = read_header(stream)
    shortest, longest = PICTURE_SIDE_PX_RANGE
    if min(header.shape) < shortest or max(header.shape) > longest:
        raise InputError(f"A fundus picture must be {shortest} to {longest:,} pixels a side.")
    if header.is_stack:
        raise InputError("The file holds several frames. Save the one picture alone.")
    samples = read_picture(data).samples
    pixels = samples[..., 1 if samples.shape[2] >= 3 else 0].astype(np.float32)
    values = pixels[np.isfinite(pixels)]
    if values.size == 0 or np.ptp(values) == 0:
        raise InputError("The picture is blank: every pixel has the same value.")
    return pixels
