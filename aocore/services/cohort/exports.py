"""Tidy tables for publication, with study codes for people and elapsed days for dates."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property

import pandas as pd

from aocore import __version__
from aocore.cohort.codebook import TABLES, codebook, columns_of
from aocore.cohort.selection import Selection
from aocore.io.spreadsheets import csv_bytes
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.studies import masking
from aocore.services.visits.orientation import site_orientation
from aocore.store import cohort_queries as queries
from aocore.store.tables import ImageKind
from aocore.store.visit_tables import BOX

EVERYTHING = Selection()
VISITS_WITH_WINDOWS_SHOWN = 50
_DECIMALS = 6


@reads(Permission.VIEW_RESULTS)
def cohort_table(call: Call, name: str, selection: Selection) -> pd.DataFrame:
    """One of `TABLES`, to look at. Of the windows, only the first visits' are read."""
    return _Tables(call, selection, VISITS_WITH_WINDOWS_SHOWN if name == "windows" else None).get(
        name
    )


@reads(Permission.EXPORT, audit="exported tables")
def export_table(call: Call, name: str, selection: Selection) -> pd.DataFrame:
    call.about(name)
    return _Tables(call, selection).get(name)


@reads(Permission.EXPORT, audit="exported tables")
def export_tables(call: Call, selection: Selection = EVERYTHING) -> dict[str, pd.DataFrame]:
    """All of `TABLES`, and their codebook."""
    tables = _Tables(call, selection)
    call.about(f"all tables of {len(tables.subjects)} subjects")
    return {**{name: tables.get(name) for name in TABLES}, "codebook": codebook()}


@reads(Permission.EXPORT, audit="exported statistics")
def export_statistics(call: Call, title: str, table: pd.DataFrame) -> bytes:
    call.about(title)
    return csv_bytes(table)


def csv_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    return {f"{name}.csv": csv_bytes(table, decimals=_DECIMALS) for name, table in tables.items()}


@dataclass(frozen=True)
class _Tables:
    call: Call
    selection: Selection
    most_visits: int | None = None

    def get(self, name: str) -> pd.DataFrame:
        return getattr(self, name)[columns_of(name)].reset_index(drop=True)

    @cached_property
    def subjects(self) -> pd.DataFrame:
        return self._visits.groupby("subject", as_index=False, sort=False).agg(
            eyes=("eye", "nunique"),
            visits=("eye", "size"),
            follow_up_days=("days_since_first_visit", "max"),
            group=("group", "first"),
            age=("age", "first"),
            simulated=("simulated", "any"),
        )

    @property
    def visits(self) -> pd.DataFrame:
        counts = self._images.visit_id.value_counts()
        return self._visits.assign(images=counts.reindex(self._visits.visit_id, fill_value=0).array)

    @property
    def images(self) -> pd.DataFrame:
        table = self._visits.merge(self._images, on="visit_id")
        reason = table.error.case_when(
            [
                (table.error.notna(), table.error),
                (table.provenance.isna(), "waiting to be analysed"),
                (table.kind == ImageKind.PIECE, "part of a ready-made montage: see its windows"),
                (table.measurable_windows.eq(0).fillna(False), "no window is measurable"),
            ]
        )
        return table.assign(missing_reason=_with_scale_reason(table, reason))

    @property
    def windows(self) -> pd.DataFrame:
        reference = masking.reference_grades(self.call).set_index(BOX).category.astype("Int64")
        table = (
            queries.protocol_windows(self.call.db, self._visits)
            .sort_values(["visit_id", "id"])
            .merge(reference.rename("reference_category").reset_index(), how="left", on=BOX)
            .merge(
                self._images[["image_id", "placement", "provenance_id"]], how="left", on="image_id"
            )
        )
        table = self.selection.windows(table, self._visits)
        return table.assign(missing_reason=_with_scale_reason(table, table.missing_reason))

    @property
    def grades(self) -> pd.DataFrame:
        given = masking.graders_grades(self.call).sort_values(["window_id", "kind", "grader"])
        given = given.assign(grader=[f"G{n + 1}" for n in pd.factorize(given.grader)[0]])
        settled = masking.study_windows(self.call).dropna(subset="category")
        both = pd.concat([given, settled.assign(grader="reference", kind=settled.basis)])
        both = both.sort_values("window_id", kind="stable").rename(columns={"window_id": "window"})
        both = both.astype({"visit_id": int, "category": int, "eccentricity_deg": float})
        return self.selection.windows(both, self._visits)

    @property
    def provenance(self) -> pd.DataFrame:
        filters = asdict(self.selection) | {"dates": "limited" if any(self.selection.dates) else ""}
        about: dict[int, dict[str, object]] = {
            0: {
                "version": __version__,
                "orientation": asdict(site_orientation(self.call)),
                "filter": {
                    name: value
                    for name, value in filters.items()
                    if getattr(self.selection, name) != getattr(EVERYTHING, name)
                },
            }
        }
        if masked := masking.masked_studies(self.call):
            about[0]["studies left out of grades, as the exporter is still masked"] = masked
        analyses = self._images.dropna(subset="provenance").drop_duplicates("provenance_id")
        for row in analyses.itertuples():
            about[row.provenance_id] = json.loads(row.provenance)
            # A site's name for its model is free text, and may hold a date. The hash stays.
            del about[row.provenance_id]["grading_model"]
        rows = [(number, *item) for number, items in about.items() for item in _flattened(items)]
        return pd.DataFrame(rows, columns=columns_of("provenance"))

    @cached_property
    def _visits(self) -> pd.DataFrame:
        return self.selection.visits(queries.visits(self.call.db)).iloc[: self.most_visits]

    @cached_property
    def _images(self) -> pd.DataFrame:
        images = queries.images(self.call.db)
        images = images[images.visit_id.isin(self._visits.visit_id)]
        numbers = pd.Series(pd.factorize(images.provenance)[0] + 1, images.index, "Int64")
        return images.assign(provenance_id=numbers.where(numbers > 0))


def _with_scale_reason(table: pd.DataFrame, reason: pd.Series) -> pd.Series:
    """An eye without an axial length has its density in only one unit."""
    one_unit = table.density_per_mm2.isna() != table.density_per_deg2.isna()
    return reason.mask(one_unit, "the other unit needs the axial length")


def _flattened(items: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in items.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{name}: ")
        else:
            yield (
                prefix + name,
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False),
            )
