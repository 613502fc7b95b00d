"""Everything stored about a visit's montage, as one value that can be changed and saved whole."""

import datetime as dt
import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from aocore.geometry import Scale, ScaleSource
from aocore.montage.layout import Layout, PositionSource, Tile
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.status import WindowStatus
from aocore.quality.survey import SURVEY_FILE
from aocore.registration import Pose
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.visits.orientation import site_orientation
from aocore.store.freshness import VISIT_LAG, Lag
from aocore.store.sign_off_tables import SignOff
from aocore.store.site import SIMULATED, get_setting
from aocore.store.tables import Image, ImageKind, StoredAnalysis, Subject, Visit
from aocore.store.visit_tables import MontageTile, StoredMontage, WindowEdit
from aocore.visit.edits import Action, Edit
from aocore.visit.fovea import FoveaSource
from aocore.visit.protocol import Orientation, fundus_axes
from aocore.visit.sampling import Anatomy
from aocore.visit.shapes import square

UNDO = "undid an edit"


@dataclass(frozen=True)
class AnalysedImage:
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
    """A point in the pixels of the tile that it is pinned to.

    `placed_at` is when a person last placed or reset it. One that was copied from another visit of
    the eye names that visit, and has the turn of the meridians between the two.
    """

    source: FoveaSource
    by: str | None
    image_id: int
    x_px: float
    y_px: float
    rotation_deg: float = 0.0
    placed_at: dt.datetime | None = None
    from_visit_id: int | None = None

    @classmethod
    def at(cls, state: VisitState, frame_xy: np.ndarray, source: FoveaSource) -> Self:
        image_id = state.nearest_sure_tile(frame_xy)
        return cls(source, None, image_id, *state.tiles[image_id].to_image(frame_xy).tolist())

    def moved_to(self, state: VisitState, frame_xy: np.ndarray) -> Self:
        pin = self.at(state, frame_xy, self.source)
        return replace(self, image_id=pin.image_id, x_px=pin.x_px, y_px=pin.y_px)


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
    images: dict[int, AnalysedImage]
    edit_log: tuple[WindowEdit, ...]
    tile_ids: tuple[int, ...] = ()
    layout: Layout = field(default_factory=lambda: Layout(()))
    previews: dict[int, PreviewFile] = field(default_factory=dict)
    fingerprint: str = ""
    mirrored: tuple[bool, bool] = (False, False)
    swapped: tuple[bool, bool] = (False, False)
    fovea: Fovea | None = None
    lag: Lag | None = None
    is_signed_off: bool = False
    is_simulated: bool = False

    @cached_property
    def key(self) -> str:
        """Changes whenever anything that the visit's results depend on does."""
        results = [(n, each.analysis.results_file) for n, each in self.images.items()]
        edits = [edit.id for edit in self.edit_log]
        parts = (self.visit.id, self.visit.eye, self.orientation, results, edits, self.tile_ids)
        sides = (self.mirrored, self.swapped)
        whole = (*parts, self.layout, self.previews, self.fingerprint, sides, self.fovea)
        return hashlib.sha256(repr(whole).encode()).hexdigest()

    @cached_property
    def layout_key(self) -> str:
        """Changes whenever a tile moves in the montage."""
        poses = [(image_id, tile.pose) for image_id, tile in self.tiles.items()]
        return hashlib.sha256(repr(poses).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VisitState) and self.key == other.key

    @property
    def is_ready_made(self) -> bool:
        return bool(self.tile_ids) and self.tile(0).image.kind == ImageKind.PIECE

    @property
    def is_current(self) -> bool:
        """Whether its montage and windows are up to date. Its regions may still lag behind."""
        return self.lag in (None, Lag.FOLLOWING, Lag.COMPARING) and self.can_be_measured

    @property
    def can_be_measured(self) -> bool:
        """False between a change of scale or model and the montage that follows from it."""
        return not any(each.analysis.stale for each in self.images.values()) and all(
            preview.of_results == self.images[image_id].analysis.results_file
            for image_id, preview in self.previews.items()
        )

    @cached_property
    def tiles(self) -> dict[int, Tile]:
        """By image id."""
        return dict(zip(self.tile_ids, self.layout.tiles, strict=True))

    @property
    def unmatched(self) -> dict[int, Tile]:
        return {n: t for n, t in self.tiles.items() if t.placement is not PositionSource.MATCHED}

    def group_of(self, image_id: int) -> list[int]:
        """Return the tiles that are stitched to this one, itself included."""
        group = self.tiles[image_id].group
        return [n for n, t in self.tiles.items() if n == image_id or (group and t.group == group)]

    def nearest_sure_tile(self, frame_xy: np.ndarray) -> int:
        """Return the image id of the nearest tile among those whose place is surest."""
        surest = self.layout.tiles[self.layout.best_first[0]].placement
        distances_px = {
            image_id: math.dist(tile.centre, frame_xy)
            for image_id, tile in self.tiles.items()
            if tile.placement is surest
        }
        return min(distances_px, key=distances_px.__getitem__)

    def tile_to_pin(self, frame_xy: np.ndarray) -> int:
        """Return the image id of the tile that shows a point, or else of the nearest sure one."""
        on_top = (self.tile_ids[n] for n in self.layout.best_first)
        holding = (image_id for image_id in on_top if self.tiles[image_id].holds(frame_xy))
        return next(holding, None) or self.nearest_sure_tile(frame_xy)

    def with_tiles(self, moved: dict[int, Tile]) -> Self:
        """Return the state with some tiles moved. The fovea does not travel with them."""
        tiles, fovea = self.tiles | moved, self.fovea
        if fovea and self.anatomy and fovea.image_id in moved:
            x_px, y_px = moved[fovea.image_id].to_image(self.anatomy.fovea_xy).tolist()
            fovea = replace(fovea, x_px=x_px, y_px=y_px)
        return replace(self, layout=Layout.enclosing(list(tiles.values())), fovea=fovea)

    def tile(self, number: int) -> AnalysedImage:
        return self.images[self.tile_ids[number]]

    @property
    def scale(self) -> Scale:
        return self.tile(0).scale

    @property
    def counting_model(self) -> str:
        """The hash of the network that counted its cones."""
        return self.tile(0).analysis.provenance["model_sha256"][SURVEY_FILE]

    @property
    def axes(self) -> np.ndarray:
        """Where overlaps and labels disagree the labels name the sides, unless a person does."""
        return fundus_axes(self.visit.eye) * np.where(
            np.not_equal(self.mirrored, self.swapped), -1, 1
        )

    @cached_property
    def anatomy(self) -> Anatomy | None:
        fovea = self.fovea
        if fovea is None or fovea.image_id not in self.tile_ids:
            return None
        fovea_xy = self.tiles[fovea.image_id].to_frame(np.array([fovea.x_px, fovea.y_px]))
        px_per_deg = nominal_px_per_deg(self.scale)
        return Anatomy(fovea_xy, self.axes, px_per_deg, self.scale.um_per_px, fovea.rotation_deg)

    def aim_deg(self, image: Image) -> np.ndarray | None:
        """Return how far right of and below fixation the camera aimed, by a shot's label.

        The camera moves its target by the eye that it was set to, even if that was the wrong one.
        """
        if image.fixation_deg is None:
            return None
        return self.orientation.in_fundus_view(image.fixation_deg, image.eye or self.visit.eye)

    @property
    def fixation_xy(self) -> np.ndarray | None:
        """The spot of retina that the patient looked with, if the tiles' labels say."""
        signs = np.where(self.mirrored, -1, 1)
        spots = [
            tile.centre - aim_deg * signs * nominal_px_per_deg(self.scale)
            for image_id, tile in self.tiles.items()
            if (aim_deg := self.aim_deg(self.images[image_id].image)) is not None
            and tile.placement is not PositionSource.UNKNOWN
        ]
        return np.median(spots, axis=0) if spots else None

    @cached_property
    def standing_edits(self) -> list[WindowEdit]:
        return not_undone(self.edit_log)

    def edits_of(self, image_id: int) -> tuple[Edit, ...]:
        return tuple(as_edit(row) for row in self.standing_edits if row.image_id == image_id)


def not_undone(edit_log: Sequence[WindowEdit]) -> list[WindowEdit]:
    undone = {edit.undoes_id for edit in edit_log if edit.action == UNDO}
    return [edit for edit in edit_log if edit.action != UNDO and edit.id not in undone]


def as_edit(row: WindowEdit) -> Edit:
    shape = square((row.x_px, row.y_px), row.size_px) if row.size_px else row.shape
    cause = WindowStatus(row.cause) if row.cause else None
    return Edit(Action(row.action), row.x_px, row.y_px, shape, row.category, cause)


@reads(Permission.VIEW_RESULTS)
def visit_state(call: Call, visit_id: int) -> VisitState:
    return visit_states(call, [call.get(Visit, visit_id).id])[visit_id]


@reads(Permission.VIEW_RESULTS)
def visit_states(call: Call, visit_ids: Sequence[int]) -> dict[int, VisitState]:
    """Load several visits with the same few queries that one takes."""
    db, its_images = call.db, (Image.visit_id.in_(visit_ids), Image.error.is_(None))
    images, edits, tiles = defaultdict(list), defaultdict(list), defaultdict(list)
    analysed = select(Image, StoredAnalysis).join(StoredAnalysis).where(*its_images)
    for image, analysis in db.execute(analysed.order_by(Image.id)):
        images[image.visit_id].append(AnalysedImage(image, analysis))
    edited = select(Image.visit_id, WindowEdit).join(WindowEdit).where(*its_images)
    for visit_id, edit in db.execute(edited.order_by(WindowEdit.id)):
        edits[visit_id].append(edit)
    placed = select(MontageTile).where(MontageTile.visit_id.in_(visit_ids))
    for tile in db.scalars(placed.order_by(MontageTile.image_id)):
        tiles[tile.visit_id].append(tile)
    visits = (
        select(Visit, Subject.code, StoredMontage, VISIT_LAG, SignOff.visit_id.is_not(None))
        .select_from(Visit)
        .outerjoin(Subject)
        .outerjoin(StoredMontage)
        .outerjoin(SignOff)
        .where(Visit.id.in_(visit_ids))
        .order_by(Visit.date)
    )
    orientation, is_demo = site_orientation(call), get_setting(db, SIMULATED, False)
    states = {}
    for visit, code, montage, lag, is_signed_off in db.execute(visits):
        state = VisitState(
            visit=visit,
            code=code,
            orientation=orientation,
            images={each.image.id: each for each in images[visit.id]},
            edit_log=tuple(edits[visit.id]),
            lag=Lag(lag) if lag else None,
            is_signed_off=is_signed_off,
            is_simulated=is_demo or any(each.image.simulated for each in images[visit.id]),
        )
        states[visit.id] = _with_montage(
            state, montage or StoredMontage(fingerprint=""), tiles[visit.id]
        )
    return states


def _with_montage(state: VisitState, montage: StoredMontage, rows: list[MontageTile]) -> VisitState:
    rows = [row for row in rows if row.image_id in state.images]
    tiles = (
        Tile(
            Pose(row.x_px, row.y_px, row.rotation_deg),
            state.images[row.image_id].shape,
            PositionSource(row.placement),
            row.quality,
            row.group_number,
        )
        for row in rows
    )
    return replace(
        state,
        tile_ids=tuple(row.image_id for row in rows),
        layout=Layout(tuple(tiles)),
        previews={row.image_id: PreviewFile(row.preview_file, row.preview_of) for row in rows},
        fingerprint=montage.fingerprint,
        mirrored=(bool(montage.mirrored_x), bool(montage.mirrored_y)),
        swapped=(bool(montage.swapped_x), bool(montage.swapped_y)),
        fovea=_stored_fovea(montage),
    )


def write_state(db: Session, state: VisitState) -> None:
    visit_id = state.visit.id
    fovea = astuple(state.fovea) if state.fovea else _NO_FOVEA
    db.merge(
        StoredMontage(
            visit_id=visit_id,
            fingerprint=state.fingerprint,
            mirrored_x=state.mirrored[0],
            mirrored_y=state.mirrored[1],
            swapped_x=state.swapped[0],
            swapped_y=state.swapped[1],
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
            group_number=tile.group,
            preview_file=state.previews[image_id].sha256,
            preview_of=state.previews[image_id].of_results,
            **vars(tile.pose),
        )
        for image_id, tile in state.tiles.items()
    )
    db.add_all(edit for edit in state.edit_log if edit.id is None)


_FOVEA_COLUMNS = [f"fovea_{each.name}" for each in fields(Fovea)]
_NO_FOVEA = [0.0 if column == "fovea_rotation_deg" else None for column in _FOVEA_COLUMNS]


def _stored_fovea(montage: StoredMontage) -> Fovea | None:
    source, *rest = (getattr(montage, column) for column in _FOVEA_COLUMNS)
    return Fovea(FoveaSource(source), *rest) if source else None
