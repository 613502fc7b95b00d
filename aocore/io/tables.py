"""Tables as people save them: any separator or letter case, title rows, decimal commas.

What could mean two things is settled by the rest of the table, or else refused with its row and
column. Messages quote a cell only where a number, date or choice was expected.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import dropwhile
from typing import TypeVar

from aocore.errors import InputError
from aocore.io.cells import Cell, cell_text, date_readings, is_missing, number_readings
from aocore.io.grids import Grid, Row, read_grids
from aocore.io.sources import Source

T = TypeVar("T")
_QUOTED_CHARACTERS = 30


@dataclass(frozen=True, eq=False)
class Sheet:
    """Cells by column. Each reader returns one value a row, with None where the cell is empty."""

    cells: dict[str, list[Cell]]
    row_numbers: list[int]
    separator: str

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def has(self, column: str) -> bool:
        return _find(column, self.columns) is not None

    def error(self, index: int, column: str, reason: str) -> InputError:
        return InputError(f"Row {self.row_numbers[index]}, column {column}: {reason}")

    def text(self, column: str, *, required: bool = False) -> list[str | None]:
        return self._read(column, cell_text, required)

    def choices(
        self, column: str, meanings: Mapping[str, T], *, required: bool = False
    ) -> list[T | None]:
        """Look each cell up in `meanings`, whatever its letter case."""
        folded = {spelling.casefold(): meaning for spelling, meaning in meanings.items()}

        def read(cell: Cell) -> T:
            # A spreadsheet may have written the choice 2 as 2.0.
            for spelling in (cell, *number_readings(cell).values()):
                if (key := cell_text(spelling).casefold()) in folded:
                    return folded[key]
            raise InputError(f"{_quoted(cell)} is not one of {', '.join(meanings)}.")

        return self._read(column, read, required)

    def is_numeric(self, column: str) -> bool:
        return all(is_missing(cell) or number_readings(cell) for cell in set(self._column(column)))

    def numbers(
        self,
        column: str,
        *,
        between: tuple[float, float] = (-float("inf"), float("inf")),
        units: tuple[str, ...] = (),
        required: bool = False,
    ) -> list[float | None]:
        """`units` are the lower-case spellings that may follow a number."""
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
                raise InputError(
                    f"{_quoted(cell)} could be {min(possible):g} or {max(possible):g}. Write it "
                    "without a thousands mark, or with one more decimal."
                )
            return readings[self._decimal_mark]

        return self._read(column, read, required)

    def dates(self, column: str, *, required: bool = False) -> list[date | None]:
        """`03/04/2024` is read only if other dates in the column show which part is the day."""
        readings = {cell: date_readings(cell) for cell in set(self._column(column))}
        orders = {"dmy", "mdy", "ymd"}
        for cell, options in readings.items():
            if options and re.match(r"\d\d?[-/]\d", cell_text(cell)):
                orders &= options.keys()

        def read(cell: Cell) -> date:
            options = readings[cell]
            if not options:
                raise InputError(f"{_quoted(cell)} is not a date. Write it as year-month-day.")
            days = set(options.values())
            if len(days) > 1:
                days = {options[order] for order in orders & options.keys()} or days
            if len(days) > 1:
                either = " or ".join(f"{day.day} {day:%B %Y}" for day in sorted(days))
                raise InputError(
                    f"{_quoted(cell)} is ambiguous: it could be {either}. "
                    "Write it as year-month-day."
                )
            return days.pop()

        return self._read(column, read, required)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark that the table's unambiguous numbers use, or else that its separator implies."""
        marks = set()
        for name, cells in self.cells.items():
            if self.is_numeric(name):
                readings = (number_readings(cell) for cell in set(cells))
                marks |= {next(iter(options)) for options in readings if len(options) == 1}
        if not marks and self.separator in (",", "\t", "|"):
            has_comma = any("," in cell_text(c) for cells in self.cells.values() for c in cells)
            return None if has_comma and self.separator != "," else "."
        return marks.pop() if len(marks) == 1 else None

    def _column(self, column: str) -> list[Cell]:
        """A column that the table lacks reads as empty."""
        name = _find(column, self.columns)
        return [""] * len(self) if name is None else self.cells[name]

    def _read(self, column: str, read: Callable[[Cell], T], required: bool) -> list[T | None]:
        cells = self._column(column)
        values: dict[Cell, T | None] = {}
        for cell in dict.fromkeys(cells):
            try:
                if required and is_missing(cell):
                    raise InputError("a value is needed.")
                if "\ufffd" in cell_text(cell):
                    raise InputError("a letter is not UTF-8. Save the file as CSV UTF-8 or .xlsx.")
                values[cell] = None if is_missing(cell) else read(cell)
            except InputError as error:
                raise self.error(cells.index(cell), column, str(error)) from None
        return [values[cell] for cell in cells]


def read_table(
    source: Source,
    required: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> Sheet:
    """Read the table whose header holds the `required` columns, under any of their `aliases`."""
    proper = {_key(other): name for name, others in (aliases or {}).items() for other in others}
    proper |= {_key(name): name for name in (*(aliases or {}), *required)}

    def names_in(row: list[Cell]) -> list[str]:
        names = [cell_text(cell) for cell in row]
        return [n if n in required else proper.get(_key(n), n) for n in names]

    def fit(candidate: tuple[Grid, Row]) -> tuple[int, int]:
        names = set(names_in(candidate[1][1])) - {""}
        return len(names & {*required}), len(names & {*proper.values()} if proper else names)

    candidates = [(grid, row) for grid in read_grids(source) for row in grid.first_rows()]
    if not candidates:
        raise InputError("The table is empty.")
    grid, (header_number, header) = max(candidates, key=fit)
    names = names_in(header)
    if missing := [name for name in required if name not in names]:
        raise InputError(f"The table has no column named {' or '.join(missing)}.")
    if repeated := [name for name in proper.values() if names.count(name) > 1]:
        raise InputError(f"The table has more than one column for {repeated[0]}. Keep one.")
    rows = [row for row in grid.rows() if row[0] > header_number and row[1] != header]
    return _table(names, rows, grid.separator)


def read_headerless(source: Source, columns: Sequence[str]) -> Sheet:
    """Read a table whose columns are known by position and whose last column holds numbers.

    Rows above the first number, like a title or a header that was added, are passed over.
    """

    def is_data(row: Row) -> bool:
        return len(row[1]) >= len(columns) and bool(number_readings(row[1][len(columns) - 1]))

    # With decimal commas a comma splits rows too, so it is tried last.
    grids = sorted(read_grids(source), key=lambda grid: grid.separator == ",")
    for grid in grids:
        if any(map(is_data, grid.first_rows())):
            rows = dropwhile(lambda row: not any(map(number_readings, row[1])), grid.rows())
            return _table(list(columns), list(rows), grid.separator)
    raise InputError(f"The table has no rows of the form {', '.join(columns)}.")


def _table(names: list[str], rows: list[Row], separator: str) -> Sheet:
    if not rows:
        raise InputError("The table has a header but no rows.")
    for number, row in rows:
        if separator == "," and len(row) > len(names):
            raise InputError(
                f"Row {number} has more cells than the table has columns. If a number has a "
                "decimal comma, write it with a point; a column of notes needs a heading."
            )
    cells = {
        name: [row[index] if index < len(row) else "" for _, row in rows]
        for index, name in enumerate(names)
        if name and name not in names[:index]
    }
    return Sheet(cells, [number for number, _ in rows], separator)


def _key(name: str) -> str:
    """`Axial length (mm)` and `axial_length_mm` have one key."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _find(column: str, names: list[str]) -> str | None:
    return column if column in names else next((n for n in names if _key(n) == _key(column)), None)


def _quoted(cell: Cell) -> str:
    text = "".join(filter(str.isprintable, cell_text(cell)))
    return f'"{text[:_QUOTED_CHARACTERS]}{"…" * (len(text) > _QUOTED_CHARACTERS)}"'
