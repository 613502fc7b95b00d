"""One eye's visits: how they lie on each other, and where its regions are in each of them."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from sqlalchemy import select
from sqlalchemy.orm import Session

from aocore.montage.layout import PositionSource
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.visits.protocols import chosen_protocol
from aocore.services.visits.visit_state import VisitState, visit_states
from aocore.store.region_tables import DrawnRegion, TileMatch
from aocore.store.tables import Image, Visit
from aocore.visit.alignment import (
    WORST_LANDMARK_MISFIT_UM,
    WORST_MISFIT_UM,
    Alignment,
    PointPairs,
    agreed_alignment,
    in_montages,
)
from aocore.visit.fovea import FoveaSource
from aocore.visit.protocol import FURTHEST_LOCUS_DEG, Protocol
from aocore.visit.regions import RegionKind
from aocore.visit.sampling import Anatomy
from aocore.visit.shapes import Shape


@dataclass(frozen=True)
class PlacedRegion:
    """A region in one visit's montage pixels."""

    name: str
    kind: RegionKind
    shape: Shape
    drawn_id: int | None = None
    confirmed_by: str | None = None


@dataclass(frozen=True, eq=False)
class Eye:
    """`states` holds the eye's visits by id, oldest first."""

    states: dict[int, VisitState]
    matches: list[TileMatch]
    drawn: list[DrawnRegion]
    protocol: Protocol

    @cached_property
    def visit_of_tile(self) -> dict[int, int]:
        return {n: visit_id for visit_id, state in self.states.items() for n in state.tile_ids}

    @cached_property
    def to_baseline(self) -> dict[int, Alignment]:
        """The largest set of visits that are aligned with each other, on the oldest of them."""
        groups: list[dict[int, Alignment]] = []
        for visit_id, state in self.states.items():
            if state.tile_ids and not any(visit_id in group for group in groups):
                groups.append(self.connected_to(visit_id))
        largest = max(groups, key=len, default={})
        return {n: largest[n] for n in self.states if n in largest and len(largest) > 1}

    def connected_to(self, visit_id: int) -> dict[int, Alignment]:
        """Return every visit that a chain of matches joins to this one, laid on it."""
        found, waiting = {visit_id: Alignment()}, [visit_id]
        for target in waiting:
            for other in self.states:
                if other not in found and (step := self._direct_alignment(other, target)):
                    found[other] = step.then(found[target])
                    waiting.append(other)
        return found

    def aligned_with(self, visit_id: int) -> list[int]:
        """Return the visits that share their regions with this one, itself included."""
        return list(self.to_baseline) if visit_id in self.to_baseline else [visit_id]

    def alignment(self, from_id: int, to_id: int) -> Alignment:
        if from_id == to_id:
            return Alignment()
        return self.to_baseline[from_id].then(self.to_baseline[to_id].inverse)

    def magnification(self, from_id: int, to_id: int) -> float:
        source, target = (self.states[n].scale.px_per_sensor_px for n in (from_id, to_id))
        return target / source

    def fovea_visit(self, visit_id: int) -> int | None:
        """Return the visit whose fovea places the regions of this one."""

        def precedence(other_id: int) -> tuple[object, ...]:
            state = self.states[other_id]
            assert state.fovea is not None
            return (
                state.is_signed_off,
                state.fovea.from_visit_id not in aligned,
                state.fovea.placed_at.timestamp() if state.fovea.placed_at else 0,
                list(FoveaSource).index(state.fovea.source),
            )

        aligned = self.aligned_with(visit_id)
        return max((n for n in aligned if self.states[n].anatomy), key=precedence, default=None)

    def anatomy_in(self, visit_id: int) -> Anatomy | None:
        source = self.fovea_visit(visit_id)
        if source is None or (anatomy := self.states[source].anatomy) is None:
            return None
        return anatomy.carried(self.alignment(source, visit_id))

    def regions_in(self, visit_id: int) -> list[PlacedRegion]:
        """Return the drawn regions, the protocol's, and any outlines that a person has saved."""
        regions = self._drawn_in(visit_id)
        if anatomy := self.anatomy_in(visit_id):
            regions += [
                PlacedRegion(region.name, RegionKind.PROTOCOL, anatomy.place(region))
                for region in self.protocol.regions
            ]
        return regions

    def _drawn_in(self, visit_id: int) -> list[PlacedRegion]:
        regions, taken = [], {region.name for region in self.protocol.regions}
        for row in self.drawn:
            owner = self.visit_of_tile.get(row.image_id)
            if owner not in ([visit_id] if row.is_outline else self.aligned_with(visit_id)):
                continue
            in_owner = shapely.transform(row.shape, self.states[owner].tiles[row.image_id].to_frame)
            shape, name = self.alignment(owner, visit_id).carry(in_owner), row.name
            if row.is_outline and name in taken:  # Two visits were joined, each with its own.
                continue
            # A new protocol, or a merge of two subjects, can bring a second region of one name.
            while name in taken:
                name += " (drawn)"
            taken.add(name)
            kind = RegionKind.OUTLINE if row.is_outline else RegionKind.DRAWN
            confirmed_by = row.author if row.is_confirmed else None
            regions.append(PlacedRegion(name, kind, shape, row.id, confirmed_by))
        return regions

    def inputs_key(self, visit_id: int) -> str:
        """Hash all that a visit's region measurements depend on."""
        digest = hashlib.sha256(repr((self.states[visit_id].key, self.protocol.name)).encode())
        points_xy = [np.empty((0, 2))]
        if anatomy := self.anatomy_in(visit_id):
            digest.update(f"{anatomy.um_per_deg:.2f}".encode())
            points_xy.append(anatomy.to_frame(FURTHEST_LOCUS_DEG * np.eye(2)))
        for region in self._drawn_in(visit_id):
            digest.update(repr((region.name, region.drawn_id, region.confirmed_by)).encode())
            points_xy.append(shapely.get_coordinates(region.shape))
        # Another chain of alignments gives the same places only to within rounding.
        digest.update(np.rint(10 * np.concatenate(points_xy)).astype(np.int64).tobytes())
        return digest.hexdigest()

    def followed_images(self, visit_id: int) -> frozenset[int]:
        """Return the tiles whose place is sure: stitched in, or found again at another visit."""
        state = self.states[visit_id]
        sure = set(state.tiles) - set(state.unmatched)
        for other_id in self.aligned_with(visit_id) if state.unmatched else []:
            alignment = self.alignment(visit_id, other_id)
            for match, image_id, pairs in self.matches_between(visit_id, other_id):
                if alignment.misfit_px(pairs) <= self._worst_misfit_px(other_id, match):
                    sure.update(state.group_of(image_id))
        return frozenset(sure)

    def matches_between(self, from_id: int, to_id: int) -> list[tuple[TileMatch, int, PointPairs]]:
        """Return two visits' matches, each with the first's image and both montages' points."""
        return self._matches_by_visits.get((from_id, to_id), [])

    @cached_property
    def _matches_by_visits(self) -> dict[tuple[int, int], list[tuple[TileMatch, int, PointPairs]]]:
        by_visits = defaultdict(list)
        for match in self.matches:
            ends = (match.image_id, match.other_image_id)
            if match.points and all(n in self.visit_of_tile for n in ends):
                first, second = (self.visit_of_tile[n] for n in ends)
                tiles = (self.states[first].tiles[ends[0]], self.states[second].tiles[ends[1]])
                pairs = in_montages(np.array(match.points), *tiles)
                if first != second:
                    by_visits[first, second].append((match, ends[0], pairs))
                    by_visits[second, first].append((match, ends[1], pairs[:, ::-1]))
        return dict(by_visits)

    def _direct_alignment(self, from_id: int, to_id: int) -> Alignment | None:
        """A person's landmarks decide; then the matches of tiles that are stitched in."""
        matches = self.matches_between(from_id, to_id)
        if not matches:
            return None
        magnification = self.magnification(from_id, to_id)
        landmarks = [pairs for match, _, pairs in matches if match.author]
        if len(landmarks) > 1:
            return Alignment.fit(np.concatenate(landmarks), magnification)
        found = [(match, pairs) for match, _, pairs in matches if not match.author]
        sure = [pairs for match, pairs in found if self._joins_stitched_tiles(match)]
        worst_px = WORST_MISFIT_UM / self.states[to_id].scale.um_per_px
        return agreed_alignment(sure or [pairs for _, pairs in found], magnification, worst_px)

    def _joins_stitched_tiles(self, match: TileMatch) -> bool:
        return all(
            self.states[self.visit_of_tile[n]].tiles[n].placement is PositionSource.MATCHED
            for n in (match.image_id, match.other_image_id)
        )

    def _worst_misfit_px(self, visit_id: int, match: TileMatch) -> float:
        worst_um = 2 * WORST_LANDMARK_MISFIT_UM if match.author else WORST_MISFIT_UM
        return worst_um / self.states[visit_id].scale.um_per_px


def visits_of_eye(db: Session, visit_id: int) -> list[int]:
    """Return the ids of all visits of this visit's eye, oldest first."""
    visit = db.get(Visit, visit_id)
    if visit is None or visit.subject_id is None:
        return [visit_id] if visit else []
    query = select(Visit.id).filter_by(subject_id=visit.subject_id, eye=visit.eye)
    return list(db.scalars(query.order_by(Visit.date)))


@reads(Permission.VIEW_RESULTS)
def eye_of(call: Call, visit_id: int) -> Eye:
    visit_ids = visits_of_eye(call.db, call.get(Visit, visit_id).id)
    its_images = select(Image.id).where(Image.visit_id.in_(visit_ids))
    matches = select(TileMatch).where(TileMatch.image_id.in_(its_images)).order_by(TileMatch.id)
    drawn = select(DrawnRegion).where(DrawnRegion.image_id.in_(its_images)).order_by(DrawnRegion.id)
    states = visit_states(call, visit_ids)
    return Eye(
        states, list(call.db.scalars(matches)), list(call.db.scalars(drawn)), chosen_protocol(call)
    )
