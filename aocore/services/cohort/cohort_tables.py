"""The cohort's visits, its graded windows, and the measurements of its regions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd
from sqlalchemy import case, func, select
from sqlalchemy.orm import aliased

from aocore.cohort.cone_outcomes import SHARES, Measure, Place
from aocore.cohort.factors import PATIENT_FACTORS
from aocore.cohort.methods_text import WhatWasRun
from aocore.cohort.terms import leave_out
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.cohort.study_columns import with_study_columns
from aocore.services.studies import masking
from aocore.store import cohort_queries as queries
from aocore.store.region_tables import RegionMeasurement
from aocore.store.site import SIMULATED, get_setting
from aocore.store.visit_tables import BOX
from aocore.visit.outlines import OutlineName
from aocore.visit.regions import RegionKind

LESION = Place("the whole montage", RegionKind.OUTLINE, (OutlineName.NO_CONES,))
STILL_BEING_ANALYSED = "still being analysed"
# Where more of a montage is unclear, a small lesion area says nothing: it may lie under the blur.
_MOST_UNJUDGED_SHARE = 0.5


@dataclass(frozen=True)
class GradeSource:
    label: str
    model: str | None = None
    """As in the table of visits. None is the human reference."""


HUMAN_REFERENCE = GradeSource("Human reference grades")


@reads(Permission.VIEW_RESULTS)
def cohort_visits(call: Call) -> pd.DataFrame:
    """Return every visit, with the study's own columns that this person may use."""
    return with_study_columns(call, queries.visits(call.db))


@reads(Permission.VIEW_RESULTS)
def visits_for_statistics(call: Call) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the visits that statistics may use, and the others as `leave_out` counts them."""
    visits = cohort_visits(call)
    exclusions = {
        "not assigned to a subject": visits.subject.isna(),
        "holding a simulated sample": visits.simulated & (not get_setting(call.db, SIMULATED)),
        STILL_BEING_ANALYSED: visits.pending,
    }
    return leave_out(visits, "subject", exclusions)


def grade_sources(visits: pd.DataFrame) -> list[GradeSource]:
    """List each model as a source of its own, the most used first, so that no two are pooled."""
    models = visits.model.value_counts().index
    return [*(GradeSource(f"Model grades: {model}", model) for model in models), HUMAN_REFERENCE]


@reads(Permission.VIEW_RESULTS)
def graded_windows(
    call: Call, visits: pd.DataFrame, source: GradeSource, columns: Sequence[str] = ()
) -> pd.DataFrame:
    """Return the windows that this source graded: visit_id, subject, group, category, `columns`.

    A column is one of a protocol window's, or a patient factor. A clinician's overruling is neither
    source, so it changes no grade here.
    """
    factors = [factor.column for factor in PATIENT_FACTORS if factor.column in columns]
    own = ["category", *(name for name in dict.fromkeys(columns) if name not in factors)]
    if source.model:
        windows = queries.graded_window_columns(call.db, visits[visits.model == source.model], *own)
    else:
        windows = masking.reference_grades(call)
        windows = windows[windows.is_typical & windows.visit_id.isin(visits.visit_id)]
        # A study froze its windows. They have other measures only while those boxes are in use.
        if others := [name for name in own if name not in windows]:
            graded = visits[visits.visit_id.isin(windows.visit_id)]
            current = queries.graded_window_columns(call.db, graded, *BOX, *others)
            current = current.drop(columns="visit_id").drop_duplicates(BOX)
            windows = windows.astype(dict.fromkeys(BOX, float)).merge(current, how="left", on=BOX)
        windows = windows.astype({"eccentricity_deg": float, "lape": float})
    owners = visits.set_index("visit_id")[["subject", "group", *factors]]
    owners = owners.astype({"subject": "category", "group": "category"})
    windows = windows[["visit_id", *own]].astype(dict.fromkeys(["visit_id", "category"], int))
    rows = owners.index.astype(int).get_indexer(windows.visit_id)
    return pd.concat([windows, owners.take(rows).set_axis(windows.index)], axis=1)


@reads(Permission.VIEW_RESULTS)
def unsettled_windows(call: Call, visit_ids: Collection[int]) -> int:
    """Count these visits' study windows that are still being graded or adjudicated."""
    windows = masking.study_windows(call)
    return int((~windows.is_typical & windows.visit_id.isin(visit_ids)).sum())


@reads(Permission.VIEW_RESULTS)
def measured_places(call: Call) -> dict[Place, int]:
    """List each eccentricity, then each region, with the number of its judged measurements."""
    row = RegionMeasurement
    judged = func.count().filter(row.measured_share + row.no_cones_share > 0)
    query = (
        select(row.kind, row.region, func.max(row.eccentricity_deg).label("degrees"))
        .add_columns(judged.label("judged"))
        .where(row.kind != RegionKind.OUTLINE)
        .group_by(row.region, row.kind)
    )
    regions = queries.typed_frame(call.db, query).sort_values(["kind", "degrees", "region"])
    rings = {
        Place(
            f"{degrees:g}°, all meridians", RegionKind.PROTOCOL, tuple(ring.region)
        ): ring.judged.sum()
        for degrees, ring in regions[regions.kind == RegionKind.PROTOCOL].groupby("degrees")
        if len(ring) > 1
    }
    return rings | {Place(r.region, r.kind, (r.region,)): r.judged for r in regions.itertuples()}


@reads(Permission.VIEW_RESULTS)
def region_values(
    call: Call, visits: pd.DataFrame, measure: Measure, place: Place | None = None
) -> pd.DataFrame:
    """Return visit_id, region, eccentricity_deg, `value` and the shares, at one place.

    Without a place, return those of all the protocol's regions.
    """
    if place == LESION:
        return _lesion_values(call, visits, measure)
    row = RegionMeasurement
    query = (
        select(row.visit_id, row.region, row.eccentricity_deg, *row.__table__.c[tuple(SHARES)])
        .add_columns(getattr(row, measure.column).label("value"))
        .where(row.visit_id.in_(queries.of_current(visits)))
        .where(row.kind == (place.kind if place else RegionKind.PROTOCOL))
    )
    return queries.typed_frame(
        call.db, query.where(row.region.in_(place.regions)) if place else query
    )


def _lesion_values(call: Call, visits: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Return each lesion's area, beside the shares of its visit's whole montage."""
    lesion, whole = RegionMeasurement, aliased(RegionMeasurement)
    area = case((lesion.area_mm2 == 0, 0.0), else_=getattr(lesion, measure.column))
    query = (
        select(lesion.visit_id, lesion.region, *(getattr(whole, share) for share in SHARES))
        .add_columns(area.label("value"))
        .join(whole, (whole.visit_id == lesion.visit_id) & (whole.kind == RegionKind.WHOLE))
        .where(lesion.kind == LESION.kind, lesion.region.in_(LESION.regions))
        .where(lesion.visit_id.in_(queries.of_current(visits)))
    )
    rows = queries.typed_frame(call.db, query)
    return rows.assign(value=rows.value.where(rows.not_judged_share <= _MOST_UNJUDGED_SHARE))


@reads(Permission.VIEW_RESULTS)
def repeated_shots(call: Call, visits: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Return the `value` of each shot that repeats another's visit and `aim`, earliest first."""
    shots = queries.repeated_shots(call.db, visits, measure.column)
    # One shot saved twice, in two formats say, is no repeat.
    is_copy = shots.taken_at.notna() & shots.drop(columns="value").duplicated()
    shots = shots[~is_copy & shots.value.notna()]
    return shots.assign(
        aim=shots.groupby(["temporal_deg", "superior_deg"]).ngroup(),
        eccentricity_deg=(shots.temporal_deg**2 + shots.superior_deg**2) ** 0.5,
    ).merge(visits[["visit_id", "subject"]], on="visit_id")


@reads(Permission.VIEW_RESULTS)
def what_was_run(call: Call, visits: pd.DataFrame, filters: Sequence[str]) -> WhatWasRun:
    visits = visits[~visits.pending]
    analyses = queries.analysis_counts(call.db, visits)
    return WhatWasRun(visits, analyses, filters, queries.edited_visit_count(call.db, visits))
