"""The site's choice of normal values. Pages and reports all use it, so they give one z-score."""

from collections.abc import Collection
from enum import StrEnum

import pandas as pd
from sqlalchemy import func, select

from aocore.errors import InputError
from aocore.io.norm_table import read_norm_table
from aocore.io.sources import Source
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import Visit
from aocore.store.visit_tables import ProtocolWindow
from aocore.visit.norms import FEWEST_SUBJECTS, NORM_COLUMNS, Norm, published_norm, site_norm

LONGEST_SOURCE = 120
_KEY = "norm"
_CHANGED = "chose the normal values"


class NormKind(StrEnum):
    PUBLISHED = "published"
    SITE = "site"
    IMPORTED = "imported"


@reads(Permission.VIEW_RESULTS)
def norm_for(call: Call, subject_id: int | None) -> Norm:
    """Return the norm to judge a subject against. A site's own norm leaves that subject out."""
    choice = get_setting(call.db, _KEY, {})
    if choice.get("kind") == NormKind.SITE:
        return site_norm(_first_densities(call, choice["groups"], subject_id))
    if choice.get("kind") == NormKind.IMPORTED:
        return Norm(choice["source"], pd.DataFrame(choice["rows"], columns=NORM_COLUMNS))
    return published_norm()


@reads(Permission.VIEW_RESULTS)
def norm_choice(call: Call) -> tuple[NormKind, list[str]]:
    """Return the kind of norm in use and, for the site's own, the groups that count as healthy."""
    choice = get_setting(call.db, _KEY, {})
    return NormKind(choice.get("kind", NormKind.PUBLISHED)), choice.get("groups", [])


@reads(Permission.VIEW_RESULTS)
def list_groups(call: Call) -> list[str]:
    return sorted(filter(None, call.db.scalars(select(Visit.group).distinct())))


@writes(Permission.CONFIGURE, _CHANGED)
def use_published_norm(call: Call) -> None:
    put_setting(call.db, _KEY, {"kind": NormKind.PUBLISHED})
    call.about("the published values")


@writes(Permission.CONFIGURE, _CHANGED)
def use_site_norm(call: Call, groups: Collection[str]) -> None:
    if not groups:
        raise InputError("Choose the groups whose eyes are healthy.")
    if site_norm(_first_densities(call, groups, None)).values.empty:
        raise InputError(
            f"Those groups cannot make a norm yet: no place on the retina has a cone density in "
            f"{FEWEST_SUBJECTS} of their subjects."
        )
    put_setting(call.db, _KEY, {"kind": NormKind.SITE, "groups": sorted(groups)})
    call.about(f"this site's groups {', '.join(sorted(groups))}")


@writes(Permission.CONFIGURE, _CHANGED)
def use_imported_norm(call: Call, table: Source, source: str) -> list[str]:
    """Use a table's values, and return notes on its reading. `source` is printed beside each z."""
    source = " ".join(source.split())
    if not 0 < len(source) <= LONGEST_SOURCE:
        raise InputError(f"Name the values' source, in up to {LONGEST_SOURCE} characters.")
    values, notes = read_norm_table(table)
    rows = values.astype(object).where(values.notna(), None).to_numpy().tolist()
    put_setting(call.db, _KEY, {"kind": NormKind.IMPORTED, "source": source, "rows": rows})
    call.about(f"an imported table: {source}")
    return notes


def _first_densities(
    call: Call, groups: Collection[str], without_subject: int | None
) -> pd.DataFrame:
    """Take each subject's earliest density at each place.

    A mean over their eyes and visits would vary less than the single measurement it is to judge.
    """
    place = (ProtocolWindow.meridian, ProtocolWindow.eccentricity_deg)
    density = func.avg(ProtocolWindow.density_per_deg2).label("density_per_deg2")
    query = (
        select(Visit.subject_id, *place, density)
        .join(ProtocolWindow)
        .where(Visit.group.in_(groups), Visit.subject_id != (without_subject or 0))
        .where(ProtocolWindow.density_per_deg2.is_not(None), ProtocolWindow.meridian.is_not(None))
        .group_by(Visit.id, *place)
        .order_by(Visit.date, Visit.eye)
    )
    densities = pd.read_sql(query, call.db.connection(), dtype={"density_per_deg2": float})
    return densities.drop_duplicates(["subject_id", "meridian", "eccentricity_deg"])
