"""A table's cells by column, and reading them as text, choices, numbers and dates.

What could mean two things is settled by the rest of the table or by what the user has explained,
or else asked about. Messages quote a cell only where a number, date or choice was expected.
"""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from aocore.errors import InputError
from aocore.io.cells import (
    Cell,
    cell_text,
    date_readings,
    date_separator,
    is_missing,
    number_readings,
)

KnownDates = Collection[date] | Callable[[int], Collection[date]]
"""The dates that a column should hold: the same for all rows, or by the row's index."""

DATE_ORDERS = {"dmy": "day-month-year", "mdy": "month-day-year", "ymd": "year-month-day"}
_QUOTED_CHARACTERS = 30
_EARLIEST_LIKELY_VISIT = date(2005, 1, 1)
# Known dates settle the order when it finds this many times as many of them as any other order.
_CLEAR_LEAD = 4


@dataclass(frozen=True)
class Explanations:
    """What a person has said about a table. `columns` maps a heading to its meaning."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    decimal_mark: str | None = None
    tabs: tuple[str, ...] = ()

    def meaning_of(self, heading: str) -> str | None:
        meanings = {heading_key(other): meaning for other, meaning in self.columns.items()}
        return meanings.get(heading_key(heading))


class UnclearError(InputError):
    """A table can be read in several ways, and a person must choose.

    `explanation` names the field of `Explanations` that would settle it (with a `heading`, if that
    is "columns"), and `answers` puts each possible value into words.
    """

    def __init__(
        self, message: str, explanation: str, answers: Mapping[str, str], heading: str = ""
    ) -> None:
        super().__init__(message)
        self.explanation, self.answers, self.heading = explanation, answers, heading


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells by column. Each reader returns one value a row, with None where the cell is empty.

    `headings` gives each column's heading as it was written, and `tabs` each row's tab. `notes`
    says which tabs were read, and grows as readers settle what was ambiguous.
    """

    cells: dict[str, list[Cell]]
    headings: dict[str, str]
    row_numbers: list[int]
    tabs: list[str]
    separator: str
    explained: Explanations = field(default_factory=Explanations)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def has(self, column: str) -> bool:
        return self._find(column) is not None

    def row_name(self, index: int) -> str:
        """Name a row as a spreadsheet shows it, with its tab if several were read."""
        tab = f' of tab "{self.tabs[index]}"' if self.tabs[0] != self.tabs[-1] else ""
        return f"Row {self.row_numbers[index]}{tab}"

    def error(self, index: int, column: str, reason: str) -> InputError:
        heading = self.headings.get(column, column)
        shown = column if heading_key(heading) == heading_key(column) else heading
        return InputError(f"{self.row_name(index)}, column {shown}: {reason}")

    def text(self, column: str, *, required: bool = False) -> list[str | None]:
        return self._read(column, cell_text, required)

    def choices[T](
        self, column: str, meanings: Mapping[str, T], *, required: bool = False
    ) -> list[T | None]:
        """Look each cell up in `meanings`, whatever its letter case."""
        folded = {spelling.casefold(): meaning for spelling, meaning in meanings.items()}

        def read(cell: Cell) -> T:
            # A spreadsheet may have written the choice 2 as 2.0.
            for spelling in (cell, *number_readings(cell).values()):
                key = unicodedata.normalize("NFKC", cell_text(spelling)).casefold()
                if (key := key.removesuffix(".")) in folded:
                    return folded[key]
            raise InputError(f"{_quoted(cell)} is not one of {', '.join(meanings)}.")

        return self._read(column, read, required)

    def is_numeric(self, column: str) -> bool:
        return all(is_missing(cell) or number_readings(cell) for cell in set(self._column(column)))

    def holds_dates(self, column: str) -> bool:
        """Say whether a column holds only dates, other than Excel's five-digit day numbers."""
        cells = [cell for cell in set(self._column(column)) if not is_missing(cell)]
        is_written_out = any(len(cell_text(cell).partition(".")[0]) != 5 for cell in cells)
        return is_written_out and all(map(date_readings, cells))

    def numbers(
        self,
        column: str,
        *,
        between: tuple[float, float] = (-float("inf"), float("inf")),
        units: tuple[str, ...] = (),
        required: bool = False,
    ) -> list[float | None]:
        """Read numbers. `units` are the lower-case spellings that may follow one."""
        low, high = between

        def read(cell: Cell) -> float:
            readings = number_readings(cell, units)
            if not readings:
                raise InputError(f"{_quoted(cell)} is not a number.")
            possible = {value for value in readings.values() if low <= value <= high}
            if not possible:
                raise InputError(
                    f"{_quoted(cell)} is not possible: it must be from {low:g} to {high:g}."
                )
            if len(possible) == 1:
                return possible.pop()
            if self._decimal_mark is None:
                raise UnclearError(
                    f"{_quoted(cell)} could be {min(possible):g} or {max(possible):g}. Write it "
                    "without a thousands mark, or with one more decimal.",
                    "decimal_mark",
                    {mark: f"{value:g}" for mark, value in readings.items()},
                )
            return readings[self._decimal_mark]

        return self._read(column, read, required)

    def dates(
        self, column: str, *, required: bool = False, among: KnownDates = ()
    ) -> list[date | None]:
        """Read visit dates. The column's other dates, or `among`, settle `03/04/2024`."""
        readings = {cell: date_readings(cell) for cell in set(self._column(column))}
        orders = {
            separator: self._date_orders(column, readings, separator, among)
            for separator in sorted(set(map(date_separator, readings)) - {""})
        }

        def read(cell: Cell) -> date:
            options = readings[cell]
            if not options:
                raise InputError(f"{_quoted(cell)} is not a date. Write it as year-month-day.")
            fitting = orders.get(date_separator(cell), set()) & options.keys() or options
            days = {order: options[order] for order in DATE_ORDERS | options if order in fitting}
            if len(set(days.values())) == 1:
                return days.popitem()[1]
            answers = {order: f"{day.day} {day:%B %Y}" for order, day in days.items()}
            raise UnclearError(
                f"{_quoted(cell)} is ambiguous: it could be {' or '.join(answers.values())}. "
                "Say which, or write it as year-month-day.",
                "date_order",
                answers,
            )

        days = self._read(column, read, required)
        for order in sorted({min(fitting) for fitting in orders.values() if len(fitting) == 1}):
            heading = self.headings.get(column, column)
            self.notes.append(f"The dates in {heading} were read as {DATE_ORDERS[order]}.")
        return days

    def _date_orders(
        self, column: str, readings: dict[Cell, dict[str, date]], separator: str, among: KnownDates
    ) -> set[str]:
        """Narrow down the order of the dates written with one separator, best evidence first."""
        rows = [
            (index, readings[cell])
            for index, cell in enumerate(self._column(column))
            if readings[cell] and date_separator(cell) == separator
        ]
        orders = {order for order in DATE_ORDERS if all(order in days for _, days in rows)}
        if (said := self.explained.date_order) and (said in orders or not orders):
            return {said}
        known = among if callable(among) else lambda _: among
        unclear = [(known(index), days) for index, days in rows if len(set(days.values())) > 1]
        found = {order: sum(days[order] in its for its, days in unclear) for order in orders}
        for order in orders:
            if all(found[order] > _CLEAR_LEAD * found[other] for other in orders - {order}):
                return {order}
        if "ymd" not in orders:
            return orders
        # The years have two digits, so the first part may be the year.
        first, last = _EARLIEST_LIKELY_VISIT, date.today()
        likely = {order for order in orders if all(first <= d[order] <= last for _, d in rows)}
        if separator == "-":
            return likely or orders
        return likely - {"ymd"} or likely or orders  # With dots or slashes, that order is rare.

    @cached_property
    def _decimal_mark(self) -> str | None:
        """Find the mark that was explained, that other numbers use, or the separator implies."""
        if self.explained.decimal_mark:
            return self.explained.decimal_mark
        marks = set()
        for name, cells in self.cells.items():
            if self.is_numeric(name):
                readings = (number_readings(cell) for cell in set(cells))
                marks |= {next(iter(options)) for options in readings if len(options) == 1}
        if not marks and self.separator in (",", "\t", "|"):
            has_comma = any("," in cell_text(c) for cells in self.cells.values() for c in cells)
            return None if has_comma and self.separator != "," else "."
        return marks.pop() if len(marks) == 1 else None

    def _find(self, column: str) -> str | None:
        if column in self.cells:
            return column
        return next((name for name in self.cells if heading_key(name) == heading_key(column)), None)

    def _column(self, column: str) -> list[Cell]:
        """Return a column's cells, which are empty if the table lacks it."""
        name = self._find(column)
        return [""] * len(self) if name is None else self.cells[name]

    def _read[T](self, column: str, read: Callable[[Cell], T], required: bool) -> list[T | None]:
        cells = self._column(column)
        values: dict[Cell, T | None] = {}
        for cell in dict.fromkeys(cells):
            try:
                if required and is_missing(cell):
                    raise InputError("a value is needed.")
                values[cell] = None if is_missing(cell) else read(cell)
            except InputError as error:
                error.args = self.error(cells.index(cell), column, str(error)).args
                raise
        return [values[cell] for cell in cells]


def heading_key(heading: str) -> str:
    """Reduce a heading to what matters: `Axial length (mm)` and `axial_length_mm` are alike."""
    folded = unicodedata.normalize("NFKC", heading).casefold()
    return "".join(filter(str.isalnum, folded)) or folded


def _quoted(cell: Cell) -> str:
    text = "".join(filter(str.isprintable, cell_text(cell)))
    return f'"{text[:_QUOTED_CHARACTERS]}{"…" * (len(text) > _QUOTED_CHARACTERS)}"'
