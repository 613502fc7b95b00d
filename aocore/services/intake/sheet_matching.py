"""Working out which subject and visits each value of a subject sheet is for."""

import datetime as dt
from collections import defaultdict
from dataclasses import dataclass, field

from aocore.services.intake.directory import Directory, VisitKey
from aocore.services.intake.subject_sheet import (
    LABEL,
    TRIAL_ID,
    Field,
    RowKey,
    SubjectSheet,
    Value,
    ValueColumn,
)

# A subject's id, or one of their visits.
Target = int | VisitKey
_ONE_AGE_HOLDS = dt.timedelta(days=365)


@dataclass(repr=False)
class SheetMatch:
    """The values to store, why each unused row was not used, and what else was left out."""

    values: dict[Target, dict[Field, Value]] = field(default_factory=lambda: defaultdict(dict))
    unused_rows: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def match_sheet(sheet: SubjectSheet, directory: Directory) -> SheetMatch:
    """Match every row. Of two values for one visit, that of the row that says more counts."""
    return _Matcher(sheet, directory).run()


@dataclass(frozen=True)
class _Offer:
    precision: tuple[bool, bool]  # Whether its row gave the visit, and the eye.
    index: int
    column: ValueColumn


class _Matcher:
    def __init__(self, sheet: SubjectSheet, directory: Directory) -> None:
        self.sheet, self.directory = sheet, directory
        self.match = SheetMatch()
        self.offers: dict[tuple[Target, Field], list[_Offer]] = defaultdict(list)
        self.days_by_label: dict[tuple[int | None, str], set[dt.date]] = defaultdict(set)

    def run(self) -> SheetMatch:
        subjects = [self._subject_of(index, row) for index, row in enumerate(self.sheet.rows)]
        for subject, row in zip(subjects, self.sheet.rows, strict=True):
            if row.label and row.day:
                self.days_by_label[subject, row.label.casefold()].add(row.day)
        for index, subject in enumerate(subjects):
            if subject is not None:
                self._match_row(index, subject)
        trial_id_holders: dict[str, Target] = {}
        for (target, its_field), offers in self.offers.items():
            value = self._agreed_value(offers)
            if value is None:
                continue
            if reason := self._why_not_stored(target, its_field, value, trial_id_holders):
                self._leave_out(offers[0].index, [offers[0].column], reason)
            else:
                self.match.values[target][its_field] = value
        return self.match

    def _subject_of(self, index: int, row: RowKey) -> int | None:
        subjects, by_patient_id = self.directory.subjects_named(row.named_by, row.name)
        if len(subjects) > 1 and row.day:
            subjects = {s for s in subjects if self._visits(s, row.eye, {row.day})} or subjects
        if by_patient_id and not all(map(self.directory.may_know, subjects)):
            reason = (
                "someone else imported that patient, and your role may not see who a subject is. "
                "Name the subject by study code or trial ID"
            )
        elif len(subjects) == 1:
            return min(subjects)
        elif subjects:
            reason = "several subjects have that ID. Name each by study code"
        elif row.named_by != "study_code" and self.directory.roster.has_id_but_for_zeros(row.name):
            reason = "its ID differs from an imported one in leading zeros. Format the IDs as text"
        else:
            reason = f"no imported patient has that {row.named_by.replace('_id', ' ID')}"
        self.match.unused_rows[index] = reason.replace("study_code", "study code")
        return None

    def _match_row(self, index: int, subject: int) -> None:
        row = self.sheet.rows[index]
        days = self._days_of(subject, row)
        missed: dict[str, list[ValueColumn]] = defaultdict(list)
        is_used = bool(self._visits(subject, row.eye, days))
        for column in self.sheet.columns:
            if column.values[index] is None:
                continue
            eye = column.eye or row.eye
            its_days = None if column.is_of_subject else days
            targets = self._targets(subject, column.field, eye, its_days)
            if not targets and column.field != LABEL:
                missed[self._why_no_visit(row, eye)].append(column)
            elif column.field.name == "age" and its_days is None and self._spans_years(subject):
                missed["an age needs its date, as the visits lie over a year apart"].append(column)
            else:
                is_used |= bool(targets) and column.field != TRIAL_ID
                offer = _Offer((its_days is not None, eye is not None), index, column)
                for target in targets:
                    self.offers[target, column.field].append(offer)
        if not is_used:
            self.match.unused_rows[index] = next(iter(missed), self._why_no_visit(row, row.eye))
            return
        for reason, columns in missed.items():
            self._leave_out(index, columns, reason)

    def _days_of(self, subject: int, row: RowKey) -> set[dt.date] | None:
        """Return the dates of the visits that a row is about, or None if it is about them all."""
        if row.day or not row.label:
            return {row.day} if row.day else None
        label = row.label.casefold()
        stored = (self.directory.stored.get(key) for key in self.directory.visits_of[subject])
        labelled = {v.date for v in stored if v and (v.label or "").casefold() == label}
        return self.days_by_label.get((subject, label)) or labelled

    def _targets(
        self, subject: int, its_field: Field, eye: str | None, days: set[dt.date] | None
    ) -> list[Target]:
        if its_field == TRIAL_ID or (its_field.is_own and eye is None and days is None):
            return [subject]
        return [*self._visits(subject, eye, days)]

    def _visits(self, subject: int, eye: str | None, days: set[dt.date] | None) -> list[VisitKey]:
        visits = sorted(self.directory.visits_of[subject])
        return [v for v in visits if eye in (None, v.eye) and (days is None or v.day in days)]

    def _spans_years(self, subject: int) -> bool:
        days = [key.day for key in self.directory.visits_of[subject]]
        return max(days) - min(days) > _ONE_AGE_HOLDS

    @staticmethod
    def _why_no_visit(row: RowKey, eye: str | None) -> str:
        if row.label and not row.day:
            return "it has no date, and none of that patient's visits has its label"
        return f"that patient has no images{f' of {eye}' if eye else ''}" + (
            " on that date" if row.day else ""
        )

    def _agreed_value(self, offers: list[_Offer]) -> Value | None:
        """Return the most precise rows' value. If they disagree on a factor, refuse the sheet."""
        precision = max(offer.precision for offer in offers)
        first, *others = (offer for offer in offers if offer.precision == precision)
        value = first.column.values[first.index]
        for other in others:
            if other.column.values[other.index] != value:
                earlier = self.sheet.table.row_name(first.index).replace("Row", "row", 1)
                reason = f"{earlier} gives another value for the same visit or subject"
                if not first.column.field.is_own and first.column.field not in (LABEL, TRIAL_ID):
                    raise self.sheet.table.error(other.index, other.column.column, f"{reason}.")
                self._leave_out(other.index, [other.column], f"{reason}, so neither is kept")
                return None
        return value

    def _why_not_stored(
        self, target: Target, its_field: Field, value: Value, trial_id_holders: dict[str, Target]
    ) -> str:
        if its_field == TRIAL_ID:
            holder = self.directory.with_trial_id(str(value)) or target
            if trial_id_holders.setdefault(str(value).casefold(), holder) != target:
                return "another subject has that trial ID"
        is_frozen = target in self.directory.signed_off
        if is_frozen and isinstance(target, VisitKey) and its_field == Field("axial_length_mm"):
            has_changed = self.directory.stored[target].axial_length_mm != value
            return "the visit is signed off. Reopen it first" if has_changed else ""
        return ""

    def _leave_out(self, index: int, columns: list[ValueColumn], reason: str) -> None:
        table = self.sheet.table
        headings = ", ".join(table.headings[column.column] for column in columns)
        self.match.notes.append(f"{table.row_name(index)}: {headings} was not used: {reason}.")
