"""Gathering what the Visit page and its report show."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from sqlalchemy import func, select

from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.services.analyse.analyses import load_restored
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.caches import erasable_cache
from aocore.services.patients.subjects import FACTORS, describe_visit
from aocore.services.visits.montage import load_preview
from aocore.services.visits.protocol_windows import stored_windows
from aocore.services.visits.visit_state import VisitState, visit_state
from aocore.store.site import SIMULATED, get_setting
from aocore.store.tables import ImageKind, Visit
from aocore.store.visit_tables import ProtocolWindow
from aocore.visit.bands import FEWEST_SUBJECTS_FOR_A_BAND, Band, site_band
from aocore.visit.findings import PER_DEG2, PER_MM2, DensityUnit
from aocore.visit.fovea import FoveaSource
from aocore.visit.overview import Overview
from aocore.visit.summary import VisitSummary

NOT_CURRENT = "This visit's results are being brought up to date."


@runs(Permission.VIEW_RESULTS)
def read_visit(actor: Actor, state: VisitState) -> VisitSummary:
    if not state.is_current:
        raise InputError(NOT_CURRENT)
    visit, windows = state.visit, stored_windows(actor, state.visit.id)
    with actor.store.read() as db:
        simulated = get_setting(db, SIMULATED, False)
    used = [state.tile(0)] if state.tile_ids else list(state.images.values())
    assumed = any(each.scale.source is ScaleSource.ASSUMED for each in used)
    factors = (
        f"{factor.label} {getattr(visit, name):g}"
        for name, factor in FACTORS.items()
        if getattr(visit, name) is not None
    )
    return VisitSummary(
        title=describe_visit(state.code, visit.eye, visit.date),
        facts=(*filter(None, [visit.group]), *factors),
        fovea=describe_fovea(state),
        cautions=tuple(_cautions(state, windows, assumed)),
        provenance=_provenance(state),
        simulated=simulated or any(each.image.simulated for each in state.images.values()),
        windows=windows,
        unit=PER_DEG2 if assumed else PER_MM2,
        axes=state.axes,
        overview=montage_overview(actor, state) if state.tile_ids else None,
    )


@runs(Permission.EXPORT)
def visit_report(actor: Actor, visit_id: int, band: Band) -> bytes:
    """The visit on one page, as a PDF. It names the subject by study code alone."""
    from aocore.reports.visit import visit_pdf  # Matplotlib takes long to load.

    pdf = visit_pdf(read_visit(actor, visit_state(actor, visit_id)), band)
    actor.record("exported a visit's report", f"visit {visit_id}")
    return pdf


@reads(Permission.VIEW_RESULTS)
def groups_for_a_band(call: Call) -> list[str]:
    """The site's groups, once they hold enough subjects that some could make a band."""
    query = select(Visit.group, func.count(Visit.subject_id.distinct())).group_by(Visit.group)
    sizes = {group: size for group, size in call.db.execute(query) if group}
    return sorted(sizes) if sum(sizes.values()) >= FEWEST_SUBJECTS_FOR_A_BAND else []


@reads(Permission.VIEW_RESULTS)
def healthy_band(
    call: Call, groups: Collection[str], unit: DensityUnit, without_subject: int | None
) -> Band | None:
    """Each subject counts once at a locus, however many eyes, visits and windows they have."""
    density = getattr(ProtocolWindow, unit.column)
    place = (ProtocolWindow.meridian, ProtocolWindow.eccentricity_deg)
    query = (
        select(*place, func.avg(density).label("density"))
        .join(Visit)
        .where(Visit.group.in_(groups), Visit.subject_id != (without_subject or 0))
        .where(density.is_not(None), ProtocolWindow.meridian.is_not(None))
        .group_by(Visit.subject_id, *place)
    )
    return site_band(pd.read_sql(query, call.db.connection(), dtype={"density": float}))


@runs(Permission.VIEW_RESULTS)
def tile_pixels(actor: Actor, state: VisitState, image_id: int, restored: bool) -> np.ndarray:
    """An image's pixels, NaN where it is empty. The array is shared, and must not be changed."""
    return _pixels(actor, image_id, restored, state.images[image_id].analysis.results_file)


def describe_fovea(state: VisitState) -> str:
    if state.fovea is None or state.anatomy is None:
        return "The fovea has not been placed." if state.tile_ids else ""
    text = {
        FoveaSource.CONFIRMED: f"Fovea confirmed by {state.fovea.by}",
        FoveaSource.PROPOSED: "Fovea proposed from cone density, not confirmed",
        FoveaSource.FIXATION: "Fovea assumed at the point of fixation, not confirmed",
    }[state.fovea.source]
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
    if assumed_scale:
        yield "No axial length: densities are per square degree, and windows are sized for 24 mm."
    elif state.tile_ids and state.scale.px_per_deg is None:
        yield "No axial length: the loci are placed as in an eye of 24 mm."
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
        yield f"Edits to grades and cones: {len(edits)}, by {authors}."


def _provenance(state: VisitState) -> str:
    made_by = {
        "aocore {version}, grading model {grading_model} ({grading_model_sha256:.8})".format(
            **each.analysis.provenance
        )
        for each in state.images.values()
    }
    return "; ".join(sorted(made_by))


@erasable_cache(maxsize=6)
def montage_overview(actor: Actor, state: VisitState) -> Overview:
    return Overview(
        state.layout,
        [load_preview(actor, state, image_id) for image_id in state.tile_ids],
        state.anatomy,
        lambda number, restored: tile_pixels(actor, state, state.tile_ids[number], restored),
        state.is_ready_made,
        state.scale,
    )


@erasable_cache(maxsize=20)
def _pixels(actor: Actor, image_id: int, restored: bool, _results_file: str) -> np.ndarray:
    image = load_original(actor, image_id)
    pixels = load_restored(actor, image_id) if restored else image.pixels
    return np.where(image.covered, pixels, np.nan)
