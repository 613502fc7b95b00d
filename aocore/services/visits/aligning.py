"""Finding a visit's tiles in the eye's other visits, by matching or by a person's landmarks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from sqlalchemy import delete, select

from aocore.errors import InputError
from aocore.montage.layout import PositionSource, Tile
from aocore.registration import Pose, Texture, centre_of, image_texture, register
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, writes
from aocore.services.visits.eyes import Eye, eye_of
from aocore.services.visits.saving import eye_changed, revise_visit
from aocore.services.visits.visit_state import VisitState
from aocore.store.region_tables import TileMatch
from aocore.store.sign_off_tables import require_open
from aocore.store.tables import Image
from aocore.visit.alignment import (
    WORST_LANDMARK_MISFIT_UM,
    Alignment,
    PointPairs,
    search_tile_pairs,
)

FEWEST_LANDMARKS = 2
_MOST_FAILED_VISITS = 4
_TEXTURES_KEPT = 8
# Closer landmarks would leave the turn between the visits to chance.
_LEAST_LANDMARK_SPREAD_UM = 150.0

Point = tuple[float, float]


def align_visit(actor: Actor, eye: Eye, visit_id: int) -> Eye:
    """Look for a visit in the eye's others that it is not yet joined to. Returns the eye anew."""
    matcher, failures = _Matcher(actor, eye.matches), 0
    state = eye.states[visit_id]
    baseline_id = next(iter(eye.to_baseline), next(iter(eye.states)))
    others = sorted(
        (n for n, other in eye.states.items() if other.tile_ids and other.can_be_measured),
        key=lambda n: (n != baseline_id, abs(eye.states[n].visit.date - state.visit.date)),
    )
    joined = eye.connected_to(visit_id)
    for other_id in others:
        if other_id not in joined and failures < _MOST_FAILED_VISITS:
            other = eye.states[other_id]
            middles = np.array([[_middle(state), _middle(other)]])
            expected = Alignment.fit(middles, eye.magnification(visit_id, other_id))
            if search_tile_pairs(state.tiles, other.tiles, expected, matcher.match):
                eye = replace(eye, matches=list(matcher.matches))
                joined = eye.connected_to(visit_id)
            failures += other_id not in joined
    if moved := _placed_by_other_visits(eye, visit_id, matcher):
        revise_visit(actor, visit_id, lambda now: now.with_tiles(moved) if now == state else now)
    return eye_of(actor, visit_id) if moved or matcher.has_new else eye


@writes(Permission.EDIT_VISIT, "paired landmarks")
def pair_landmarks(
    call: Call, visit_id: int, other_id: int, landmarks: Sequence[tuple[Point, Point]]
) -> None:
    """Align two visits by spots that a person found in both montages, in place of earlier ones."""
    eye = eye_of(call, visit_id)
    if other_id == visit_id or other_id not in eye.states:
        raise InputError("Landmarks pair two visits of the same subject's same eye.")
    state, other = eye.states[visit_id], eye.states[other_id]
    if not (state.tile_ids and other.tile_ids):
        raise InputError("Landmarks need a montage at both visits.")
    require_open(call.db, visit_id)
    pairs = np.array(landmarks, float)
    _check_landmarks(pairs, eye.magnification(visit_id, other_id), other.scale.um_per_px)
    call.about(f"visit {visit_id} on visit {other_id}: {len(pairs)} pairs")
    _delete_landmarks(call, state)
    for here_xy, there_xy in pairs:
        image_id, other_image_id = state.tile_to_pin(here_xy), other.tile_to_pin(there_xy)
        points = [state.tiles[image_id].to_image(here_xy)]
        points.append(other.tiles[other_image_id].to_image(there_xy))
        row = TileMatch(image_id=image_id, other_image_id=other_image_id, author=call.name)
        row.points = np.array([points]).tolist()
        call.db.add(row)
    eye_changed(call, visit_id)


@writes(Permission.EDIT_VISIT, "removed landmarks")
def remove_landmarks(call: Call, visit_id: int) -> None:
    require_open(call.db, visit_id)
    call.about(f"visit {visit_id}")
    _delete_landmarks(call, eye_of(call, visit_id).states[visit_id])
    eye_changed(call, visit_id)


def _delete_landmarks(call: Call, state: VisitState) -> None:
    by_a_person = TileMatch.author.is_not(None)
    call.db.execute(delete(TileMatch).where(by_a_person, TileMatch.image_id.in_(state.tile_ids)))


def _check_landmarks(pairs: PointPairs, magnification: float, um_per_px: float) -> None:
    if len(pairs) < FEWEST_LANDMARKS or not np.isfinite(pairs).all():
        raise InputError(f"Pair at least {FEWEST_LANDMARKS} landmarks.")
    if np.hypot(*np.ptp(pairs[:, 1], axis=0)) * um_per_px < _LEAST_LANDMARK_SPREAD_UM:
        raise InputError(f"Choose landmarks at least {_LEAST_LANDMARK_SPREAD_UM:g} µm apart.")
    misfit_um = Alignment.fit(pairs, magnification).misfit_px(pairs) * um_per_px
    if misfit_um > WORST_LANDMARK_MISFIT_UM:
        raise InputError(
            f"These landmarks disagree by {misfit_um:.0f} µm, and the limit is "
            f"{WORST_LANDMARK_MISFIT_UM:g}. Zoom in, and click the same spots in the same order."
        )


def _middle(state: VisitState) -> np.ndarray:
    return state.anatomy.fovea_xy if state.anatomy else centre_of(state.layout.shape)


class _Matcher:
    """Matches pairs of images, and stores each outcome so that no pair is tried twice."""

    def __init__(self, actor: Actor, matches: Sequence[TileMatch]) -> None:
        self.actor, self.matches, self.has_new = actor, list(matches), False
        self._texture = lru_cache(_TEXTURES_KEPT)(self._load_texture)

    def match(self, image_id: int, other_id: int) -> PointPairs:
        for row in self.matches:
            if not row.author and {row.image_id, row.other_image_id} == {image_id, other_id}:
                pairs = np.reshape(row.points, (-1, 2, 2))
                return pairs if row.image_id == image_id else pairs[:, ::-1]
        # Always the same way round, so that the outcome does not depend on whose job found it.
        first, second = sorted((image_id, other_id))
        found = register(self._texture(first), self._texture(second))
        points = np.stack([found.fixed_xy, found.moving_xy], axis=1).tolist() if found else []
        row = TileMatch(image_id=first, other_image_id=second, points=points)
        with self.actor.store.write() as db:
            same = select(TileMatch).filter_by(image_id=first, other_image_id=second, author=None)
            if db.get(Image, first) and db.get(Image, second) and not db.scalar(same):
                db.add(row)
        self.matches.append(row)
        self.has_new = True
        return self.match(image_id, other_id)

    def _load_texture(self, image_id: int) -> Texture:
        return image_texture(load_original(self.actor, image_id))


def _placed_by_other_visits(eye: Eye, visit_id: int, matcher: _Matcher) -> dict[int, Tile]:
    """Return the tiles that overlap no neighbour, moved to where another visit shows their retina.

    Many clinics take a few separate shots. Their labels place them only to within some 50 µm.
    """
    state, moved = eye.states[visit_id], {}
    if visit_id not in eye.to_baseline or state.is_signed_off:
        return {}
    others = [n for n in eye.aligned_with(visit_id) if n != visit_id][:_MOST_FAILED_VISITS]
    settled = set(eye.followed_images(visit_id))
    for image_id, tile in state.unmatched.items():
        if image_id in settled or tile.placement is PositionSource.NUDGED:
            continue
        if (pose := _pose_from_others(eye, visit_id, image_id, others, matcher)) is not None:
            for member_id in state.group_of(image_id):
                member = state.tiles[member_id]
                outline_xy = pose.to_frame(tile.to_image(member.outline), tile.shape)
                moved[member_id] = replace(member, pose=Pose.of_outline(outline_xy, member.shape))
                settled.add(member_id)
    return moved


def _pose_from_others(
    eye: Eye, visit_id: int, image_id: int, others: Sequence[int], matcher: _Matcher
) -> Pose | None:
    tile = eye.states[visit_id].tiles[image_id]
    for other_id in others:
        other, to_other = eye.states[other_id], eye.alignment(visit_id, other_id)
        apart_px = {
            n: np.hypot(*(t.centre - to_other(tile.centre))) for n, t in other.tiles.items()
        }
        partner_id = min(apart_px, key=apart_px.__getitem__)
        if len(pairs := matcher.match(image_id, partner_id)):
            frame_xy = to_other.inverse(other.tiles[partner_id].to_frame(pairs[:, 1]))
            return Pose.fit(pairs[:, 0], frame_xy, tile.shape)
    return None
