"""Everything stored about a visit's montage, as one value that can be changed and saved whole."""

import hashlib
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from aocore.geometry import Scale, ScaleSource
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.optics.magnification import nominal_px_per_deg
from aocore.registration import Pose
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.visits.orientation import site_orientation
from aocore.store.tables import (
    FAILED_REBUILD,
    Image,
    ImageKind,
    Job,
    StoredAnalysis,
    Subject,
    Visit,
)
from aocore.store.visit_tables import Montage, MontageTile, WindowEdit
from aocore.visit.edits import Action, Edit
from aocore.visit.fovea import FoveaSource
from aocore.visit.protocol import Orientation, fundus_axes
from aocore.visit.sampling import Anatomy

UNDO = "undid an edit"


@dataclass(frozen=True)
class Analysed:
    image: Image
    analysis: StoredAnalysis

    @property
    def shape(self) -> tuple[int, int]:
        return self.image.height_px, self.image.width_px

    @property
    def scale(self) -> Scale:
        analysis = self.analysis
        return Scale(analysis.um_per_px, analysis.px_per_deg, ScaleSource(analysis.scale_source))


@dataclass(frozen=True)
class Fovea:
    """A point in the pixels of the tile that it is pinned to."""

    source: FoveaSource
    by: str | None
    image_id: int
    x_px: float
    y_px: float

    @classmethod
    def at(
        cls, state: "VisitState", frame_xy: np.ndarray, source: FoveaSource, by: str | None = None
    ) -> Self:
        tiles = state.layout.tiles
        surest = tiles[state.layout.best_first[0]].placement
        number = min(
            (n for n, tile in enumerate(tiles) if tile.placement is surest),
            key=lambda n: np.hypot(*(tiles[n].centre - frame_xy)),
        )
        return cls(source, by, state.tile_ids[number], *tiles[number].to_image(frame_xy).tolist())


@dataclass(frozen=True)
class PreviewFile:
    sha256: str
    of_results: str


@dataclass(frozen=True, eq=False)
class VisitState:
    """Tile n of `layout` is image `tile_ids[n]`. A visit without a montage has no tiles."""

    visit: Visit
    code: str | None
    orientation: Orientation
    images: dict[int, Analysed]
    edit_log: tuple[WindowEdit, ...]
    tile_ids: tuple[int, ...] = ()
    layout: Layout = field(default_factory=lambda: Layout(()))
    previews: dict[int, PreviewFile] = field(default_factory=dict)
    fingerprint: str = ""
    mirrored: tuple[bool, bool] = (False, False)
    fovea: Fovea | None = None
    rebuild_failed: bool = False

    @cached_property
    def key(self) -> str:
        """Changes whenever anything that the visit's results depend on does."""
        results = [(n, each.analysis.results_file) for n, each in self.images.items()]
        edits = [edit.id for edit in self.edit_log]
        parts = (self.visit.id, self.visit.eye, self.orientation, results, edits, self.tile_ids)
        whole = (*parts, self.layout, self.previews, self.fingerprint, self.mirrored, self.fovea)
        return hashlib.sha256(repr(whole).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VisitState) and self.key == other.key

    @property
    def is_ready_made(self) -> bool:
        return bool(self.tile_ids) and self.tile(0).image.kind == ImageKind.PIECE

    @property
    def is_current(self) -> bool:
        """False between a change of scale or model and the results that follow from it."""
        is_stale = self.rebuild_failed or any(each.analysis.stale for each in self.images.values())
        return not is_stale and all(
            preview.of_results == self.images[image_id].analysis.results_file
            for image_id, preview in self.previews.items()
        )

    @property
    def unmatched(self) -> dict[int, Tile]:
        """By image id."""
        tiles = zip(self.tile_ids, self.layout.tiles, strict=True)
        return {n: tile for n, tile in tiles if tile.placement is not PositionSource.MATCHED}

    def tile(self, number: int) -> Analysed:
        return self.images[self.tile_ids[number]]

    @property
    def scale(self) -> Scale:
        return self.tile(0).scale

    @property
    def axes(self) -> np.ndarray:
        """Where overlaps and labels disagree, the labels name the sides."""
        return fundus_axes(self.visit.eye) * np.where(self.mirrored, -1, 1)

    @cached_property
    def anatomy(self) -> Anatomy | None:
        if self.fovea is None or self.fovea.image_id not in self.tile_ids:
            return None
        tile = self.layout.tiles[self.tile_ids.index(self.fovea.image_id)]
        fovea_xy = tile.to_frame(np.array([self.fovea.x_px, self.fovea.y_px]))
        return Anatomy(fovea_xy, self.axes, nominal_px_per_deg(self.scale), self.scale.um_per_px)

    @property
    def fixation_xy(self) -> np.ndarray | None:
        """The spot of retina that the patient looked with, if the tiles' labels say."""
        spots = [
            tile.centre
            - self.orientation.retinal_deg(label) * self.axes * nominal_px_per_deg(self.scale)
            for number, tile in enumerate(self.layout.tiles)
            if (label := self.tile(number).image.fixation_deg) is not None
            and tile.placement is not PositionSource.UNKNOWN
        ]
        return np.median(spots, axis=0) if spots else None

    @cached_property
    def standing_edits(self) -> list[WindowEdit]:
        undone = {edit.undoes_id for edit in self.edit_log if edit.action == UNDO}
        return [edit for edit in self.edit_log if edit.action != UNDO and edit.id not in undone]

    def edits_of(self, image_id: int) -> list[Edit]:
        return [
            Edit(Action(e.action), e.x_px, e.y_px, e.size_px, e.category)
            for e in self.standing_edits
            if e.image_id == image_id
        ]


@reads(Permission.VIEW_RESULTS)
def visit_state(call: Call, visit_id: int) -> VisitState:
    db, visit = call.db, call.get(Visit, visit_id)
    its_images = (Image.visit_id == visit_id, Image.error.is_(None))
    analysed = select(Image, StoredAnalysis).join(StoredAnalysis).where(*its_images)
    images = {row[0].id: Analysed(*row) for row in db.execute(analysed.order_by(Image.id))}
    edits = select(WindowEdit).join(Image).where(*its_images).order_by(WindowEdit.id)
    stored_tiles = select(MontageTile).filter_by(visit_id=visit_id).order_by(MontageTile.image_id)
    rows = [row for row in db.scalars(stored_tiles) if row.image_id in images]
    tiles = (
        Tile(
            Pose(row.x_px, row.y_px, row.rotation_deg),
            images[row.image_id].shape,
            PositionSource(row.placement),
            row.quality,
        )
        for row in rows
    )
    montage = db.get(Montage, visit_id) or Montage(fingerprint="")
    return VisitState(
        visit=visit,
        code=db.scalar(select(Subject.code).filter_by(id=visit.subject_id)),
        orientation=site_orientation(call),
        images=images,
        edit_log=tuple(db.scalars(edits)),
        tile_ids=tuple(row.image_id for row in rows),
        layout=Layout(tuple(tiles)),
        previews={row.image_id: PreviewFile(row.preview_file, row.preview_of) for row in rows},
        fingerprint=montage.fingerprint,
        mirrored=(bool(montage.mirrored_x), bool(montage.mirrored_y)),
        fovea=_stored_fovea(montage),
        rebuild_failed=bool(
            db.scalar(select(Job.id).filter_by(visit_id=visit_id).where(FAILED_REBUILD))
        ),
    )


def write_state(db: Session, state: VisitState) -> None:
    visit_id = state.visit.id
    fovea = astuple(state.fovea) if state.fovea else (None,) * len(_FOVEA_COLUMNS)
    db.merge(
        Montage(
            visit_id=visit_id,
            fingerprint=state.fingerprint,
            mirrored_x=state.mirrored[0],
            mirrored_y=state.mirrored[1],
            **dict(zip(_FOVEA_COLUMNS, fovea, strict=True)),
        )
    )
    its_own = or_(MontageTile.visit_id == visit_id, MontageTile.image_id.in_(state.tile_ids))
    db.execute(delete(MontageTile).where(its_own))
    db.add_all(
        MontageTile(
            image_id=image_id,
            visit_id=visit_id,
            placement=tile.placement,
            quality=tile.quality,
            preview_file=state.previews[image_id].sha256,
            preview_of=state.previews[image_id].of_results,
            **vars(tile.pose),
        )
        for image_id, tile in zip(state.tile_ids, state.layout.tiles, strict=True)
    )
    db.add_all(edit for edit in state.edit_log if edit.id is None)


_FOVEA_COLUMNS = ("fovea_source", "fovea_by", "fovea_image_id", "fovea_x_px", "fovea_y_px")


def _stored_fovea(montage: Montage) -> Fovea | None:
    source, *rest = (getattr(montage, column) for column in _FOVEA_COLUMNS)
    return Fovea(FoveaSource(source), *rest) if source else None
