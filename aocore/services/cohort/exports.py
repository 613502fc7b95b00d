"""Tidy tables for publication, with study codes for people and elapsed days for dates."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import pandas as pd

from aocore import __version__
from aocore.cohort.codebook import TABLES, codebook, columns_of
from aocore.cohort.methods_text import methods_text
from aocore.cohort.selection import Selection, StudyColumn
from aocore.errors import InputError
from aocore.io.spreadsheets import csv_bytes
from aocore.quality.status import window_status
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.cohort.cohort_tables import cohort_visits, what_was_run
from aocore.services.cohort.study_columns import TRIAL_ID, VISIT_LABEL, study_columns
from aocore.services.studies import masking
from aocore.services.visits.orientation import site_orientation
from aocore.store import cohort_queries as queries
from aocore.store import region_queries
from aocore.store.tables import ImageKind
from aocore.store.visit_tables import BOX, ProtocolWindow
from aocore.wording import listed

EVERYTHING = Selection()
# The tables whose rows have an eccentricity, and so follow that filter.
TABLES_BY_PLACE = ("regions", "windows", "grades")
METHODS_FILE = "methods.txt"
# The long tables are shown for a few visits, or for more if those have no rows.
_VISITS_SHOWN = (50, 500, None)
_LONG_TABLES = ("regions", "progression", "images", "windows")
_MOST_ROWS_SHOWN = 12_000
_DECIMALS = 6


@reads(Permission.VIEW_RESULTS)
def preview_table(
    call: Call, name: str, visits: pd.DataFrame, selection: Selection
) -> tuple[pd.DataFrame, bool]:
    """Return one of `TABLES` to look at, and whether it is whole. A long one is cut short."""
    selected = selection.visits(visits)
    for count in _VISITS_SHOWN if name in _LONG_TABLES else (None,):
        shown = selected.iloc[:count]
        table = _Tables(call, shown, selection).get(name)
        if len(table) or len(shown) == len(selected):
            break
    return table[:_MOST_ROWS_SHOWN], len(shown) == len(selected) and len(table) <= _MOST_ROWS_SHOWN


@reads(Permission.EXPORT, audit="exported tables")
def export_table(call: Call, name: str, selection: Selection) -> bytes:
    """Return one of `TABLES` as CSV. It travels alone, so it names its filters and models."""
    visits = selection.visits(cohort_visits(call))
    filters = selection.in_words(by_place=name in TABLES_BY_PLACE, for_export=True)
    call.about(name)
    table = _Tables(call, visits, selection).get(name)
    return csv_bytes(_with_origin(table, visits, filters), decimals=_DECIMALS)


@reads(Permission.EXPORT, audit="exported tables")
def export_tables(call: Call, selection: Selection = EVERYTHING) -> dict[str, pd.DataFrame]:
    """Return all of `TABLES`, their `codebook`, and `methods`: a paragraph, with a row a line."""
    visits = selection.visits(cohort_visits(call))
    source = _Tables(call, visits, selection)
    call.about(f"all tables of {visits.subject.nunique()} subjects")
    tables = {name: source.get(name) for name in TABLES}
    run = what_was_run(call, visits, selection.in_words(for_export=True))
    methods = pd.DataFrame({"text": methods_text(run).splitlines()})
    return tables | {"codebook": source.codebook(), "methods": methods}


def csv_files(tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """Return each table as a CSV file by its name, and the methods as plain text."""
    files = {
        f"{name}.csv": csv_bytes(table, decimals=_DECIMALS)
        for name, table in tables.items()
        if name != "methods"
    }
    return files | {METHODS_FILE: "\n".join([*tables["methods"].text, ""]).encode()}


@reads(Permission.EXPORT, audit="exported statistics")
def export_statistics(
    call: Call,
    title: str,
    table: pd.DataFrame,
    visits: pd.DataFrame,
    filters: Sequence[str],
    columns_used: Sequence[StudyColumn] = (),
) -> bytes:
    """Return figures as CSV, with the filters and models of the `visits` that they come from."""
    marked = {column.key for column in study_columns(call) if column.free_of_identity}
    if unmarked := [column.heading for column in columns_used if column.key not in marked]:
        raise InputError(f"Mark {listed(unmarked)} as free of identity on the Cohort page first.")
    call.about(title)
    labelled = table.assign(simulated=visits.simulated.any())
    return csv_bytes(_with_origin(labelled, visits, filters))


def _with_origin(table: pd.DataFrame, visits: pd.DataFrame, filters: Sequence[str]) -> pd.DataFrame:
    return table.assign(
        filters="; ".join(filters) or "none",
        models="; ".join(visits.model.dropna().unique()),
        version=__version__,
    )


@dataclass(frozen=True)
class _Tables:
    """Each of `TABLES` is an attribute, which `get` cuts down to the columns that may leave."""

    call: Call
    selected_visits: pd.DataFrame
    selection: Selection

    def get(self, name: str) -> pd.DataFrame:
        headings = {column.key: column.heading for column in self._study_columns_of(name)}
        table = getattr(self, name)[[*columns_of(name), *headings]]
        return table.rename(columns=headings).reset_index(drop=True)

    def codebook(self) -> pd.DataFrame:
        meanings = {TRIAL_ID: "The trial's ID of the subject", VISIT_LABEL: "The visit's label"}
        own = [
            (name, c.heading, None, meanings.get(c.key, "The study's own column"), "Not recorded")
            for name in TABLES
            for c in self._study_columns_of(name)
        ]
        entries = pd.concat([codebook(), pd.DataFrame(own, columns=codebook().columns)])
        return entries.sort_values(
            "table", key=lambda names: names.map(TABLES.index), kind="stable"
        )

    @cached_property
    def subjects(self) -> pd.DataFrame:
        return self.selected_visits.groupby("subject", as_index=False, sort=False).agg(
            eyes=("eye", "nunique"),
            visits=("eye", "size"),
            follow_up_days=("days_since_first_visit", "max"),
            simulated=("simulated", "any"),
            **{name: (name, "first") for name in ("group", "age", TRIAL_ID)},
        )

    @property
    def visits(self) -> pd.DataFrame:
        counts = queries.image_counts(self.call.db)
        visits = self.selected_visits
        return visits.assign(images=counts.reindex(visits.visit_id, fill_value=0).array)

    @property
    def regions(self) -> pd.DataFrame:
        rows = region_queries.region_rows(self.call.db, self._current_visit_ids)
        return self.selected_visits.merge(self.selection.places(rows), on="visit_id")

    @property
    def progression(self) -> pd.DataFrame:
        rows = region_queries.progression_rows(self.call.db, self._current_visit_ids)
        return rows.merge(self.subjects[["subject", "simulated", TRIAL_ID]], on="subject")

    @property
    def images(self) -> pd.DataFrame:
        table = self.selected_visits.merge(self._images, on="visit_id")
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
        nearest, furthest = self.selection.eccentricity_deg
        bounds = [] if nearest is None else [ProtocolWindow.eccentricity_deg >= nearest]
        bounds += [] if furthest is None else [ProtocolWindow.eccentricity_deg <= furthest]
        reference = masking.reference_grades(self.call).set_index(BOX).category.astype("Int64")
        table = (
            queries.protocol_windows(self.call.db, self.selected_visits, *bounds)
            .sort_values(["visit_id", "id"])
            .merge(reference.rename("reference_category").reset_index(), how="left", on=BOX)
            .merge(
                self._images[["image_id", "placement", "provenance_id"]], how="left", on="image_id"
            )
            .merge(self.selected_visits, on="visit_id")
        )
        return table.assign(
            status=window_status(table),
            missing_reason=_with_scale_reason(table, table.missing_reason),
        )

    @property
    def grades(self) -> pd.DataFrame:
        given = masking.graders_grades(self.call).sort_values(["window_id", "kind", "grader"])
        given = given.assign(grader=[f"G{n + 1}" for n in pd.factorize(given.grader)[0]])
        settled = masking.study_windows(self.call).dropna(subset="category")
        both = pd.concat([given, settled.assign(grader="reference", kind=settled.basis)])
        both = both.sort_values("window_id", kind="stable").rename(columns={"window_id": "window"})
        both = both.astype({"visit_id": int, "category": int, "eccentricity_deg": float})
        return self.selection.places(both).merge(self.selected_visits, on="visit_id")

    @property
    def provenance(self) -> pd.DataFrame:
        export: dict[str, object] = {
            "version": __version__,
            "orientation": asdict(site_orientation(self.call)),
            "filter": self._filters(),
            "models": self.selected_visits.model.dropna().unique().tolist(),
        }
        if self.selection.eccentricity_deg != EVERYTHING.eccentricity_deg:
            export["tables that follow the eccentricity filter"] = TABLES_BY_PLACE
        if masked := masking.masked_studies(self.call):
            export["studies left out of grades, as the exporter is still masked"] = masked
        analyses = self._images.dropna(subset="provenance").drop_duplicates("provenance_id")
        about = {0: export} | {
            r.provenance_id: json.loads(r.provenance) for r in analyses.itertuples()
        }
        rows = [(number, *item) for number, items in about.items() for item in _flattened(items)]
        return pd.DataFrame(rows, columns=columns_of("provenance"))

    def _filters(self) -> dict[str, object]:
        selection = self.selection
        by_column = Selection(by_column=selection.by_column).in_words(for_export=True)
        filters = asdict(selection) | {"dates": "limited", "by_column": by_column}
        return {
            name: value
            for name, value in filters.items()
            if getattr(selection, name) != getattr(EVERYTHING, name)
        }

    def _study_columns_of(self, name: str) -> list[StudyColumn]:
        """Every table gets the columns that join it to a trial's database; two get the others."""
        if name in ("visits", "regions"):
            return self._free_columns
        keys = {"provenance": (), "subjects": (TRIAL_ID,), "progression": (TRIAL_ID,)}
        return [c for c in self._free_columns if c.key in keys.get(name, (TRIAL_ID, VISIT_LABEL))]

    @cached_property
    def _free_columns(self) -> list[StudyColumn]:
        """The columns marked as free of identity, under headings that no other column has."""
        taken = {*codebook().column, "filters", "models", "version"}
        columns = []
        for column in study_columns(self.call):
            if column.free_of_identity:
                heading = column.heading
                while heading.casefold() in taken:
                    heading = f"study_{heading}"
                taken.add(heading.casefold())
                columns.append(replace(column, heading=heading))
        return columns

    @property
    def _current_visit_ids(self) -> list[int]:
        return self.selected_visits.visit_id[~self.selected_visits.pending].tolist()

    @cached_property
    def _images(self) -> pd.DataFrame:
        images = queries.images(self.call.db, self.selected_visits)
        # A number that follows from the settings alone stays the same whatever else is exported.
        numbers = {
            text: zlib.crc32(text.encode()) % 10**9 + 1
            for text in images.provenance.dropna().unique()
        }
        return images.assign(provenance_id=images.provenance.map(numbers).astype("Int64"))


def _with_scale_reason(table: pd.DataFrame, reason: pd.Series) -> pd.Series:
    """Explain the densities that are in one unit only, for want of an axial length."""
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
