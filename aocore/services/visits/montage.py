"""Building a visit's montage whenever its images change, and placing its fovea and tiles."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from aocore.errors import InputError, StoreError
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.montage.ranking import ranked
from aocore.montage.stitching import check_tile_count, stitch
from aocore.optics.magnification import nominal_px_per_deg
from aocore.registration import Pose, Texture, image_texture
from aocore.services.analyse.analyses import load_windows, reanalyse
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, reads, runs, writes
from aocore.services.caches import erasable_cache
from aocore.services.jobs.job_queue import JobRun, enqueue, job
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.eyes import eye_of
from aocore.services.visits.orientation import put_orientation, site_orientation
from aocore.services.visits.protocol_windows import DecodedImage, in_threads
from aocore.services.visits.saving import revise_visit
from aocore.services.visits.visit_state import (
    AnalysedImage,
    Fovea,
    PreviewFile,
    VisitState,
    visit_state,
)
from aocore.store.database import Store
from aocore.store.files import pack_arrays, unpack_arrays
from aocore.store.grading_queries import graded_window_count
from aocore.store.sign_off_tables import require_open
from aocore.store.tables import Image, ImageKind, utc_now
from aocore.visit.fovea import FoveaSource, propose_fovea
from aocore.visit.preview import TilePreview
from aocore.visit.protocol import Orientation

_DECODED_TILES_KEPT = 24  # About 16 MB each.


@dataclass(frozen=True, eq=False)
class _PreparedTile:
    """It has a `texture` if it is to be stitched, and `pixels` if its preview is new."""

    preview_file: bytes
    texture: Texture | None
    pixels: DecodedImage | None = None


@job("rebuild-visit", "Building the montage", on_visit_change=True)
def rebuild_visit(run: JobRun, visit_id: int) -> None:
    """Stitch if the tiles changed, and measure. A person's fovea and nudges are kept.

    A tile whose stored original is damaged is left out, so that it harms no other.
    """
    new_files: list[bytes] = []
    decoded: dict[int, DecodedImage] = {}

    def rebuild(before: VisitState) -> VisitState:
        decoded.clear()
        members = {n: m for n, m in _members(before).items() if _intact(run, m.image.sha256)}
        fingerprint = _fingerprint(before, members)
        restitch = fingerprint != before.fingerprint or before.tile_ids != tuple(members)
        if not members:
            return replace(before, tile_ids=(), layout=Layout(()), fingerprint="", fovea=None)
        if next(iter(members.values())).image.kind == ImageKind.TILE:
            check_tile_count(len(members))

        files, previews = {}, {}
        textures: list[Texture] = []
        prepared = in_threads(lambda n: _prepare(run, before, n, restitch), members)
        for done, (image_id, tile) in enumerate(zip(members, prepared, strict=True)):
            run.progress(0.6 * done / len(members), f"tile {done + 1} of {len(members)}")
            results = members[image_id].analysis.results_file
            files[image_id] = PreviewFile(hashlib.sha256(tile.preview_file).hexdigest(), results)
            previews[image_id] = TilePreview.from_arrays(unpack_arrays(tile.preview_file))
            textures += filter(None, [tile.texture])
            new_files.append(tile.preview_file)
            if tile.pixels and done < _DECODED_TILES_KEPT:
                decoded[image_id] = tile.pixels

        after = replace(before, tile_ids=tuple(members), previews=files, fingerprint=fingerprint)
        if restitch:
            run.progress(0.6, "stitching")
            after = _keeping_nudges(before, _laid_out(after, textures))
            if not (after.anatomy and fovea_is_settled(run, before)):
                after = replace(after, fovea=_automatic_fovea(after, previews))
        run.progress(0.75, "measuring the windows")
        windows = [preview.windows for preview in previews.values()]
        return replace(after, layout=ranked(after.layout, windows, after.scale.window_px))

    revise_visit(run, visit_id, rebuild, has_new_images=True, files=new_files, decoded=decoded)


@runs(Permission.EDIT_VISIT)
def rebuild_again(actor: Actor, visit_id: int) -> None:
    """Queue a new rebuilding, as after a damaged file was mended or a full disk cleared."""
    enqueue(actor, rebuild_visit, visit_id=visit_id)


@runs(Permission.EDIT_VISIT)
def confirm_fovea(actor: Actor, visit_id: int, frame_xy: tuple[float, float] | None = None) -> None:
    """Confirm the fovea where it is, or at a point of the montage, for all the eye's visits."""

    def confirm(state: VisitState) -> VisitState:
        fovea = state.fovea
        if frame_xy is not None and state.tile_ids and np.isfinite(frame_xy).all():
            point_xy = np.array(frame_xy)
            fovea = fovea or Fovea.at(state, point_xy, FoveaSource.CONFIRMED)
            fovea = fovea.moved_to(state, point_xy)
        elif frame_xy is not None or fovea is None:
            raise InputError("Click the fovea in the montage first.")
        return replace(state, fovea=replace(fovea, source=FoveaSource.CONFIRMED, by=actor.name))

    if frame_xy is None:
        _place_for_the_eye(actor, visit_id, confirm, "confirmed the fovea", moves_regions=False)
    else:
        _place_for_the_eye(actor, visit_id, confirm, "moved the fovea")


@runs(Permission.EDIT_VISIT)
def reset_fovea(actor: Actor, visit_id: int) -> None:
    """Go back to this visit's automatic fovea."""

    def reset(state: VisitState) -> VisitState:
        previews = {n: load_preview(actor, state, n) for n in state.tile_ids}
        return replace(state, fovea=_automatic_fovea(state, previews) if previews else None)

    _place_for_the_eye(actor, visit_id, reset, "reset the fovea")


@runs(Permission.EDIT_VISIT)
def swap_sides(
    actor: Actor, visit_id: int, left_right: bool = True, top_bottom: bool = False
) -> None:
    """Exchange nasal and temporal, or superior and inferior. Doing it again undoes it."""

    def swap(state: VisitState) -> VisitState:
        swapped_x, swapped_y = state.swapped
        return replace(state, swapped=(swapped_x != left_right, swapped_y != top_bottom))

    _place_for_the_eye(actor, visit_id, swap, "swapped a visit's sides")


def _place_for_the_eye(
    actor: Actor,
    visit_id: int,
    change: Callable[[VisitState], VisitState],
    audit: str,
    moves_regions: bool = True,
) -> None:
    """Save a person's placing of the fovea or the sides. The aligned visits then follow it."""

    def place(state: VisitState) -> VisitState:
        if moves_regions:
            with actor.store.read() as db:
                require_open(db, *eye_of(actor, visit_id).aligned_with(visit_id))
        state = change(state)
        fovea = state.fovea and replace(state.fovea, placed_at=utc_now(), from_visit_id=None)
        return replace(state, fovea=fovea)

    revise_visit(actor, visit_id, place, audit, moves_regions=True)


@runs(Permission.EDIT_VISIT)
def nudge_tile(actor: Actor, visit_id: int, image_id: int, by_xy: tuple[float, float]) -> None:
    """Move a tile that did not match, with any that are stitched to it, by so many pixels."""

    def nudge(state: VisitState) -> VisitState:
        if image_id not in state.unmatched:
            raise InputError("Only a tile that did not match can be moved.")
        group = {n: state.tiles[n] for n in state.group_of(image_id)}
        return state.with_tiles(
            {
                n: replace(tile, pose=tile.pose.shifted(by_xy), placement=PositionSource.NUDGED)
                for n, tile in group.items()
            }
        )

    revise_visit(actor, visit_id, nudge, "moved a tile", about=f"image {image_id}")


@writes(Permission.CONFIGURE, "confirmed the camera's orientation")
def confirm_orientation(call: Call, x_names_retina: bool, plus_y_is_superior: bool) -> None:
    """If that swaps a side, every image with a position is analysed and placed again."""
    before = replace(site_orientation(call), confirmed=True)
    after = Orientation(x_names_retina, plus_y_is_superior, confirmed=True)
    put_orientation(call.db, after)
    call.about(f"N and T name the retina: {x_names_retina}; +Y is superior: {plus_y_is_superior}")
    if after != before:
        reanalyse(call, Image.temporal_deg.is_not(None))


@reads(Permission.VIEW_RESULTS)
def work_on_windows(call: Call, visit_id: int) -> str:
    """Say what people have graded or edited in this visit; empty if nothing."""
    counts = {
        "Windows graded in a study": graded_window_count(call.db, visit_id),
        "Corrections to the model": len(visit_state(call, visit_id).standing_edits),
    }
    return " ".join(f"{what}: {count}." for what, count in counts.items() if count)


def load_preview(actor: Actor, state: VisitState, image_id: int) -> TilePreview:
    try:
        return _stored_preview(actor.store, state.previews[image_id].sha256)
    except StoreError:
        enqueue(actor, rebuild_visit, visit_id=state.visit.id)
        raise StoreError(
            "A stored part of the montage was damaged, and is being made again. "
            "Reload the page in a moment."
        ) from None


@erasable_cache(maxsize=100)
def _stored_preview(store: Store, sha256: str) -> TilePreview:
    return TilePreview.from_arrays(unpack_arrays(store.files.read(sha256)))


def _members(state: VisitState) -> dict[int, AnalysedImage]:
    """Return the tiles, or else a ready-made montage's pieces, that have the usual scale."""
    for kind in (ImageKind.TILE, ImageKind.PIECE):
        if found := {n: each for n, each in state.images.items() if each.image.kind == kind}:
            [(scale, _)] = Counter(each.scale for each in found.values()).most_common(1)
            return {n: each for n, each in found.items() if each.scale == scale}
    return {}


def _intact(actor: Actor, sha256: str) -> bool:
    try:
        actor.store.files.read(sha256)
    except StoreError:
        return False
    return True


def _fingerprint(state: VisitState, members: Mapping[int, AnalysedImage]) -> str:
    labels = [(each.image.sha256, each.image.fixation_deg) for each in members.values()]
    camera_eye = next(iter(members.values())).image.eye if members else None
    sides = state.orientation.in_fundus_view((1.0, 1.0), camera_eye or state.visit.eye).tolist()
    return hashlib.sha256(repr((labels, sides)).encode()).hexdigest()


def _prepare(actor: Actor, state: VisitState, image_id: int, restitch: bool) -> _PreparedTile:
    member, stored = state.images[image_id], state.previews.get(image_id)
    needs_texture = restitch and member.image.kind == ImageKind.TILE
    if (
        stored
        and stored.of_results == member.analysis.results_file
        and _intact(actor, stored.sha256)
    ):
        texture = image_texture(load_original(actor, image_id)) if needs_texture else None
        return _PreparedTile(actor.store.files.read(stored.sha256), texture)
    pixels, windows = DecodedImage.load(actor, image_id), load_windows(actor, image_id)
    cones_xy = edited_image(actor, state, image_id).found.cones_xy
    preview = TilePreview.of(pixels.original, pixels.restored_sensor, windows, cones_xy)
    texture = image_texture(pixels.original) if needs_texture else None
    return _PreparedTile(pack_arrays(preview.to_arrays()), texture, pixels)


def _laid_out(state: VisitState, textures: list[Texture]) -> VisitState:
    members = [state.images[image_id] for image_id in state.tile_ids]
    if textures:
        px_per_deg = nominal_px_per_deg(state.scale)
        aims_deg = (state.aim_deg(member.image) for member in members)
        nominal_xy = [None if aim is None else aim * px_per_deg for aim in aims_deg]
        stitching = stitch(textures, nominal_xy)
        layout, (mirrored_x, mirrored_y) = stitching.layout, (stitching.mirrored < 0).tolist()
    else:
        corners = ((m.image.corner_x_px or 0, m.image.corner_y_px or 0) for m in members)
        pieces = [Tile(Pose(*xy), m.shape) for xy, m in zip(corners, members, strict=True)]
        layout, mirrored_x, mirrored_y = Layout.enclosing(pieces), False, False
    return replace(state, layout=layout, mirrored=(mirrored_x, mirrored_y))


def _keeping_nudges(before: VisitState, after: VisitState) -> VisitState:
    """Put each tile that still does not match back where a person moved it."""
    old, new = before.tiles, dict(after.tiles)
    common = [n for n in old if n in new]
    anchors = [
        n for n in common if old[n].placement is new[n].placement is not PositionSource.UNKNOWN
    ]
    shift_xy = np.median([new[n].centre - old[n].centre for n in anchors] or [(0, 0)], axis=0)
    for n in common:
        if (
            old[n].placement is PositionSource.NUDGED
            and new[n].placement is not PositionSource.MATCHED
        ):
            new[n] = replace(
                new[n], pose=old[n].pose.shifted(shift_xy), placement=PositionSource.NUDGED
            )
    return replace(after, layout=Layout.enclosing(list(new.values())))


def fovea_is_settled(actor: Actor, state: VisitState) -> bool:
    """Say whether people confirmed it or worked on its windows: then only a person moves it."""
    confirmed = state.fovea is not None and state.fovea.source is FoveaSource.CONFIRMED
    return confirmed or bool(work_on_windows(actor, state.visit.id))


def _automatic_fovea(state: VisitState, previews: Mapping[int, TilePreview]) -> Fovea | None:
    px_per_deg, fixation_xy = nominal_px_per_deg(state.scale), state.fixation_xy
    positions_xy, counts = [np.empty((0, 2))], [np.empty(0)]
    for image_id, tile in state.tiles.items():
        if tile.placement is PositionSource.MATCHED:
            windows = previews[image_id].windows
            positions_xy.append(tile.to_frame(windows[["x_px", "y_px"]].to_numpy()))
            counts.append(windows["cone_count"].to_numpy())
    proposed_deg = propose_fovea(
        np.concatenate(positions_xy) / px_per_deg,
        np.concatenate(counts),
        None if fixation_xy is None else fixation_xy / px_per_deg,
    )
    if proposed_deg is not None:
        return Fovea.at(state, proposed_deg * px_per_deg, FoveaSource.PROPOSED)
    return None if fixation_xy is None else Fovea.at(state, fixation_xy, FoveaSource.FIXATION)
