"""The cohort's visits and graded windows, from one stated source of grades."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from aocore.cohort.selection import Selection
from aocore.cohort.terms import leave_out
from aocore.quality.categories import Category
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.studies import masking
from aocore.store import cohort_queries as queries
from aocore.store.site import SIMULATED, get_setting
from aocore.store.visit_tables import BOX

_PLACE_AND_GRADE = ("visit_id", "meridian", "eccentricity_deg", "category")


@dataclass(frozen=True)
class GradeSource:
    label: str
    model_sha256: str | None = None
    """None is the human reference."""


HUMAN_REFERENCE = GradeSource("Human reference grades")


@reads(Permission.VIEW_RESULTS)
def cohort_visits(call: Call) -> pd.DataFrame:
    return queries.visits(call.db)


@reads(Permission.VIEW_RESULTS)
def visits_for_statistics(call: Call) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The visits that statistics may use, and the others as `leave_out` counts them."""
    visits = queries.visits(call.db)
    exclusions = {
        "not assigned to a subject": visits.subject.isna(),
        "holding a simulated sample": visits.simulated & (not get_setting(call.db, SIMULATED)),
        "still being analysed": visits.pending,
    }
    return leave_out(visits, "subject", exclusions)


@reads(Permission.VIEW_RESULTS)
def grade_sources(call: Call) -> list[GradeSource]:
    """Each model that graded a window is a source of its own, so that no two are pooled."""
    models = queries.window_models(call.db)
    sources = [GradeSource(f"Model grades ({name})", sha256) for sha256, name in models.items()]
    return [*sources, HUMAN_REFERENCE]


@reads(Permission.VIEW_RESULTS)
def graded_windows(
    call: Call, source: GradeSource, selection: Selection, measures: Sequence[str] = ()
) -> pd.DataFrame:
    """The selected windows that have a grade from this source, with their subject's factors.

    `measures` are further columns of a protocol window. A clinician's overruling is neither
    source, so it changes no grade here.
    """
    visits = selection.visits(visits_for_statistics(call)[0])
    if source.model_sha256:
        windows = queries.protocol_windows(
            call.db, visits, *_PLACE_AND_GRADE, *measures, model_sha256=source.model_sha256
        )
    else:
        windows = masking.reference_grades(call).query("is_typical")[
            [*_PLACE_AND_GRADE, *BOX, "lape"]
        ]
        # A study froze its windows. They have other measures only while those boxes are in use.
        if others := [name for name in measures if name not in windows]:
            current = queries.protocol_windows(call.db, visits, *BOX, *others).drop_duplicates(BOX)
            windows = windows.merge(current, how="left", on=BOX)
    windows = windows.astype({"visit_id": int, "category": int, "eccentricity_deg": float})
    for name in measures:
        if name.startswith("density"):
            windows[name] = windows[name].where(windows.category == Category.RESOLVED)
        elif name == "cause":
            windows[name] = windows[name].where(windows.category == Category.UNRESOLVED)
    return selection.windows(windows, visits)


@reads(Permission.VIEW_RESULTS)
def unsettled_windows(call: Call, visit_ids: Collection[int]) -> dict[str, int]:
    """How many of these visits' study windows have no reference grade yet, by `Basis`."""
    windows = masking.study_windows(call)
    unsettled = windows[~windows.is_typical & windows.visit_id.isin(visit_ids)]
    return unsettled.basis.value_counts().to_dict()
