"""Gathering what the Visit page and its report show."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.montage.layout import Layout
from aocore.services.analyse.analyses import load_restored
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.caches import erasable_cache
from aocore.services.context.norms import norm_for
from aocore.services.patients.subjects import FACTORS, describe_visit
from aocore.services.visits.montage import load_preview
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import PreviewFile, VisitState
from aocore.store.freshness import Lag
from aocore.store.region_queries import regions_with_shapes
from aocore.store.region_tables import VisitMap
from aocore.store.tables import ImageKind
from aocore.visit.findings import PER_DEG2, PER_MM2
from aocore.visit.fovea import FoveaSource
from aocore.visit.norms import NOMINAL_MM2_PER_DEG2, Norm
from aocore.visit.overview import Overview
from aocore.visit.protocol import LOCUS_BY_NAME
from aocore.visit.regions import RegionKind
from aocore.visit.retina_map import RetinaMap
from aocore.visit.shapes import points_over
from aocore.visit.summary import VisitSummary

NOT_CURRENT = "This visit's results are being brought up to date."
_NORMED_KINDS = (RegionKind.PROTOCOL, RegionKind.DRAWN)


@runs(Permission.VIEW_RESULTS)
def read_visit(actor: Actor, state: VisitState, while_updating: bool = False) -> VisitSummary:
    """Gather a visit's results. With `while_updating`, its regions need not be up to date."""
    visit = state.visit
    with actor.store.read() as db:
        stored, regions = db.get(VisitMap, visit.id), regions_with_shapes(db, [visit.id])
    is_updating = state.lag is Lag.FOLLOWING or (stored is None and not state.is_signed_off)
    if not state.is_current or (is_updating and not while_updating):
        raise InputError(NOT_CURRENT)
    if stored is None or stored.layout_key != state.layout_key:
        stored, regions = None, regions[:0]
    used = [state.tile(0)] if state.tile_ids else list(state.images.values())
    assumed = any(each.scale.source is ScaleSource.ASSUMED for each in used)
    factors = (
        f"{factor.label} {getattr(visit, name):g}"
        for name, factor in FACTORS.items()
        if getattr(visit, name) is not None
    )
    windows, norm = stored_windows(actor, visit.id), norm_for(actor, visit.subject_id)
    return VisitSummary(
        title=describe_visit(state.code, visit.eye, visit.date),
        facts=(*filter(None, [visit.group]), *factors),
        fovea=describe_fovea(state),
        cautions=tuple(_cautions(state, windows, assumed)),
        provenance=_provenance(state),
        simulated=state.is_simulated,
        windows=windows,
        unit=PER_DEG2 if assumed else PER_MM2,
        axes=state.axes,
        overview=montage_overview(actor, state) if state.tile_ids else None,
        regions=with_labels(regions).assign(z_score=_z_scores(regions, state, norm)),
        retina=RetinaMap.from_bytes(stored.cells) if stored and stored.cells else None,
        norm=norm,
        is_updating=is_updating,
    )


def with_labels(regions: pd.DataFrame) -> pd.DataFrame:
    """Add each region's name in words: Sampson's "4T" is "4° temporal"."""
    loci = regions["region"].map({name: locus.label for name, locus in LOCUS_BY_NAME.items()})
    is_locus = regions["meridian"].notna() | (regions["eccentricity_deg"] == 0)
    return regions.assign(label=loci.where(is_locus).fillna(regions["region"]))


def _z_scores(regions: pd.DataFrame, state: VisitState, norm: Norm) -> np.ndarray:
    densities = regions["density_per_deg2"].fillna(
        regions["density_per_mm2"] * NOMINAL_MM2_PER_DEG2
    )
    scores = np.full(len(regions), np.nan)
    for number, (row, density) in enumerate(zip(regions.itertuples(), densities, strict=True)):
        if row.kind in _NORMED_KINDS and np.isfinite(density + row.temporal_deg):
            places_deg = np.array([row.temporal_deg, row.superior_deg])
            if state.anatomy and pd.isna(row.meridian) and row.shape is not None:
                places_deg = state.anatomy.to_retina(points_over(row.shape))
            scores[number] = norm.z_score(density, places_deg)
    return scores


@runs(Permission.VIEW_RESULTS)
def tile_pixels(actor: Actor, state: VisitState, image_id: int, restored: bool) -> np.ndarray:
    """Return an image's pixels, NaN where it is empty. The array is shared: do not change it."""
    return _pixels(actor, image_id, restored, state.images[image_id].analysis.results_file)


def describe_fovea(state: VisitState) -> str:
    if state.fovea is None or state.anatomy is None:
        return "The fovea has not been placed." if state.tile_ids else ""
    text = {
        FoveaSource.CONFIRMED: f"Fovea confirmed by {state.fovea.by}",
        FoveaSource.PROPOSED: "Fovea proposed from cone density, not confirmed",
        FoveaSource.FIXATION: "Fovea assumed at the point of fixation, not confirmed",
    }[state.fovea.source]
    if state.fovea.from_visit_id is not None:
        text += " (the same spot as at the eye's other visits)"
    if state.fovea.source is not FoveaSource.FIXATION and state.fixation_xy is not None:
        text += f"; {state.anatomy.eccentricity_deg(state.fixation_xy):.1f}° from fixation"
    return f"{text}."


def _cautions(state: VisitState, windows: pd.DataFrame, assumed_scale: bool) -> Iterator[str]:
    if state.is_ready_made:
        yield (
            "A ready-made montage is taken as a fundus view, and is measured on its own pixels, "
            "which may have been blended."
        )
    elif not state.orientation.confirmed:
        yield "Orientation unconfirmed: this site has not checked the camera's N/T and Y labels."
    if any(state.mirrored):
        axes = " and ".join(np.array(["left to right", "top to bottom"])[list(state.mirrored)])
        yield f"The overlaps run against the tiles' labels {axes}; the sides follow the labels."
    if any(state.swapped):
        sides = np.array(["nasal and temporal", "superior and inferior"])[list(state.swapped)]
        yield f"Swapped against the camera's labels, for this eye: {'; '.join(sides)}."
    if assumed_scale:
        yield "No axial length: densities are per square degree, and windows are sized for 24 mm."
    elif state.tile_ids and state.scale.px_per_deg is None:
        yield "No axial length: the regions are placed as in an eye of 24 mm."
    if unmatched := list(state.unmatched):
        text = f"Tiles that did not match: {len(unmatched)} of {len(state.tile_ids)}."
        loci = ", ".join(windows.loc[windows["image_id"].isin(unmatched), "locus"].unique())
        yield f"{text} Measured on them, so at approximate places: {loci}." if loci else text
    of_cones = (ImageKind.TILE, ImageKind.PIECE)
    usable = sum(each.image.kind in of_cones for each in state.images.values())
    if state.tile_ids and usable > len(state.tile_ids):
        yield (
            f"Images left out of the montage: {usable - len(state.tile_ids)}. They are of another "
            "scale, part of a ready-made montage, damaged in the store, or not yet stitched."
        )
    if edits := state.standing_edits:
        authors = ", ".join(sorted({edit.author for edit in edits}))
        yield f"Corrections to the model: {len({edit.at for edit in edits})}, by {authors}."


def _provenance(state: VisitState) -> str:
    made_by = {
        "aocore {version}, grading model {grading_model} ({grading_model_sha256:.8})".format(
            **each.analysis.provenance
        )
        for each in state.images.values()
    }
    return "; ".join(sorted(made_by))


@runs(Permission.VIEW_RESULTS)
def montage_overview(actor: Actor, state: VisitState) -> Overview:
    """Return a visit's montage. Its drawn tiles are kept through edits and moves of the fovea."""
    picture = _SamePicture(state.layout, tuple(state.previews.values()), state)
    return _overview(actor, picture).with_anatomy(state.anatomy)


@dataclass(frozen=True)
class _SamePicture:
    layout: Layout
    previews: tuple[PreviewFile, ...]
    state: VisitState = field(compare=False)


@erasable_cache(maxsize=6)
def _overview(actor: Actor, picture: _SamePicture) -> Overview:
    state = picture.state
    return Overview(
        state.layout,
        [load_preview(actor, state, image_id) for image_id in state.tile_ids],
        None,
        lambda number, restored: tile_pixels(actor, state, state.tile_ids[number], restored),
        state.is_ready_made,
        state.scale,
    )


@erasable_cache(maxsize=20)
def _pixels(actor: Actor, image_id: int, restored: bool, _results_file: str) -> np.ndarray:
    image = load_original(actor, image_id)
    pixels = load_restored(actor, image_id, image) if restored else image.pixels
    return np.where(image.covered, pixels, np.nan)
