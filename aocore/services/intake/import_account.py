"""An import's account of itself: the same before it runs, after it, and on the command line.

It names no patient, so it can be stored with its job. Files are told apart by their number in
name order; those who may see identities are shown the names beside the numbers.
"""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self


class Outcome(StrEnum):
    """What becomes of a file. Each file has exactly one."""

    ADDED = "New images"
    CORRECTED = "Corrected"
    MOVED = "Moved"
    KNOWN = "Already in the store"
    ELSEWHERE = "Filed under another visit"
    COPY = "Copies"
    LEFT_OUT = "Left out"
    FAILED = "Cannot be used"
    PASSED_OVER = "Other files"

    @property
    def needs_attention(self) -> bool:
        return self in (Outcome.ELSEWHERE, Outcome.LEFT_OUT, Outcome.FAILED)


@dataclass(frozen=True)
class FileLine:
    """`label` is the camera's name up to the focus, or else only the kind of file."""

    number: int
    label: str
    outcome: Outcome
    visit: str
    remark: str


@dataclass(frozen=True)
class VisitLine:
    """A visit that the files belong to. `visit_id` is None until it is stored."""

    subject: str
    eye: str
    date: str
    new_images: int
    stored_images: int
    axial_length_mm: float | None
    remark: str
    first_file: int
    visit_id: int | None

    def as_row(self) -> dict[str, Any]:
        return {
            "Subject": self.subject,
            "Eye": self.eye,
            "Date": self.date,
            "New images": self.new_images,
            "Already stored": self.stored_images,
            "Axial length (mm)": self.axial_length_mm,
            "Remark": self.remark,
        }


@dataclass(frozen=True)
class SheetAccount:
    """`columns` gives what each heading was read as; `unused_rows` has a sentence for each.

    `other_columns` is a sentence on those that are none of aocore's, or is empty.
    """

    title: str
    rows: int
    columns: dict[str, str]
    other_columns: str
    unused_rows: list[str]
    notes: list[str]

    @property
    def headline(self) -> str:
        used = self.rows - len(self.unused_rows)
        return f"Rows of the {self.title} that are used: {used:,} of {self.rows:,}."


@dataclass(frozen=True)
class ImportAccount:
    files: list[FileLine] = field(default_factory=list)
    visits: list[VisitLine] = field(default_factory=list)
    sheets: list[SheetAccount] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            [FileLine(**line | {"outcome": Outcome(line["outcome"])}) for line in stored["files"]],
            [VisitLine(**line) for line in stored["visits"]],
            [SheetAccount(**sheet) for sheet in stored["sheets"]],
            stored["notes"],
        )

    @property
    def counts(self) -> dict[Outcome, int]:
        """The number of files with each outcome that occurs. They add up to all the files."""
        counts = Counter(line.outcome for line in self.files)
        return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}

    @property
    def headline(self) -> str:
        counts = (f"{outcome}: {count:,}." for outcome, count in self.counts.items())
        return " ".join([f"Files: {len(self.files):,}.", *counts]) if self.files else ""

    @property
    def problems(self) -> list[str]:
        failed = (line for line in self.files if line.outcome is Outcome.FAILED)
        return [f"File {line.number} ({line.label}): {line.remark}" for line in failed]

    @property
    def visit_ids(self) -> list[int]:
        return sorted(line.visit_id for line in self.visits if line.visit_id is not None)
