"""Finding the table in a file as people save it: title rows, several tabs, their own headings."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from aocore.errors import InputError
from aocore.io import grids
from aocore.io.cells import Cell, cell_text, number_readings
from aocore.io.grids import Grid, Row, read_grids, too_many_rows
from aocore.io.sheets import Explanations, Sheet, heading_key
from aocore.io.sources import Source

__all__ = ["Explanations", "Sheet", "read_headerless", "read_headings", "read_table"]

Aliases = Mapping[str, Sequence[str]]
"""Each column that the reader knows, and the other headings that mean the same."""

NOTHING_EXPLAINED = Explanations()
_UNIT = re.compile(
    r"[(\[]?(?:-?|[mµμu]m[²2]?|deg[²2]?|°|d|dpt|y|years|letters|px|%)[)\]]?", re.IGNORECASE
)
_SUMMARY = re.compile(r"(?:total|sum|mean|average|median|sd|min|max)s?:?", re.IGNORECASE)


@dataclass(frozen=True)
class _Tab:
    """The rows under one header. `headings` maps each column's name to its heading, in order."""

    grid: Grid
    headings: dict[str, str]
    rows: list[Row]


def read_table(
    source: Source,
    required: Sequence[str | tuple[str, ...]] = (),
    aliases: Aliases | None = None,
    explained: Explanations = NOTHING_EXPLAINED,
) -> Sheet:
    """Read the table whose header holds the `required` columns, under any of their `aliases`.

    A tuple in `required` asks for one of its columns. Every visible tab with those columns is
    read, one below the other. The sheet's notes say which were, and why the others were not.
    """
    vocabulary = _Vocabulary(required, aliases or {}, explained.columns)
    every_grid = read_grids(source)
    headers = _headers(every_grid, vocabulary, explained.tabs)
    fitting = [(grid, header) for grid, header in headers if not vocabulary.missing_from(header)]
    if not fitting:
        missing = min((vocabulary.missing_from(header) for _, header in headers), key=len)
        raise InputError(f"The table has no column named {' or '.join(missing)}.")
    tabs: list[_Tab] = []
    notes: list[str] = []
    left_out = {
        grid.tab: f"it has no column named {vocabulary.missing_from(header)[0]}"
        for grid, header in headers
        if vocabulary.missing_from(header)
    }
    for grid, (number, header) in fitting:
        rows = [row for row in grid.rows() if row[0] > number and row[1] != header]
        notes += _take_off_margins(rows, grid.tab if len(fitting) > 1 else "")
        tab = _Tab(grid, vocabulary.name_columns(header, rows), rows)
        _check_row_lengths(tab, len(header))
        if original := next((other for other in tabs if _holds_the_same(other, tab)), None):
            left_out[grid.tab] = f'it is a copy of tab "{original.grid.tab}"'
        elif rows:
            tabs.append(tab)
    notes = _describe_tabs(every_grid, tabs, left_out, explained.tabs) + notes + vocabulary.notes
    return _stack(tabs, explained, notes)


def read_headings(
    source: Source, aliases: Aliases, explained: Explanations = NOTHING_EXPLAINED
) -> tuple[dict[str, str | None], list[str]]:
    """Return each heading's meaning, and the visible tabs, even of a table that cannot be used."""
    every_grid = read_grids(source)
    vocabulary = _Vocabulary((), aliases, explained.columns)
    rows = [cells for _, (_, cells) in _headers(every_grid, vocabulary, explained.tabs)]
    rows = [cells for cells in rows if len(cells) > 1] or rows
    headings = (cell_text(cell) for cells in rows for cell in cells if cell != "")
    tabs = [grid.tab for grid in every_grid if grid.tab and not grid.is_hidden]
    return {heading: vocabulary.meaning(heading) for heading in headings}, tabs


def read_headerless(source: Source, columns: Sequence[str]) -> Sheet:
    """Read a table whose columns are known by position and whose last column holds numbers.

    Rows above the first number, like a title or a header that was added, are passed over.
    """

    def is_data(row: Row) -> bool:
        return len(row[1]) >= len(columns) and bool(number_readings(row[1][len(columns) - 1]))

    # With decimal commas a comma splits rows too, so it is tried last.
    every_grid = sorted(read_grids(source), key=lambda grid: grid.separator == ",")
    fitting = [g for g in every_grid if not g.is_hidden and any(map(is_data, g.first_rows()))]
    if not fitting:
        raise InputError(f"The table has no rows of the form {', '.join(columns)}.")
    grid = fitting[0]
    if grid.tab and len(fitting) > 1:
        raise InputError("Several tabs hold such a table. Save the right one as its own file.")
    rows = dropwhile(lambda row: not any(map(number_readings, row[1])), grid.rows())
    tab = _Tab(grid, {name: name for name in columns}, list(rows))
    _check_row_lengths(tab, len(columns))
    return _stack([tab], NOTHING_EXPLAINED, [])


class _Vocabulary:
    """The columns that a reader knows, and which of them each heading means."""

    def __init__(
        self,
        required: Sequence[str | tuple[str, ...]],
        aliases: Aliases,
        explained: Mapping[str, str],
    ) -> None:
        self.required = [(names,) if isinstance(names, str) else names for names in required]
        self.known = {*aliases, *(name for names in self.required for name in names)}
        self.explained = {heading_key(heading): name for heading, name in explained.items()}
        self.meanings = {heading_key(a): name for name, others in aliases.items() for a in others}
        self.meanings |= {heading_key(name): name for name in self.known} | self.explained
        self.notes: list[str] = []

    def meaning(self, heading: str) -> str | None:
        key = heading_key(heading)
        is_exact = heading in self.known and key not in self.explained
        meaning = heading if is_exact else self.meanings.get(key)
        return meaning if meaning in self.known else None

    def missing_from(self, header: Row) -> list[str]:
        found = {self.meaning(cell_text(cell)) for cell in header[1]}
        return [names[0] for names in self.required if found.isdisjoint(names)]

    def fit(self, header: Row) -> tuple[int, int, int]:
        """Score a row as a header: by required columns, by known ones, and then by its words."""
        known = {self.meaning(cell_text(cell)) for cell in header[1]} - {None}
        words = {cell for cell in header[1] if isinstance(cell, str) and cell[:1].isalpha()}
        return -len(self.missing_from(header)), len(known), 0 if known else len(words)

    def name_columns(self, header: list[Cell], rows: list[Row]) -> dict[str, str]:
        """Give each column a name of its own: the meaning if it is known, or else the heading."""
        width = max([len(header), *(len(cells) for _, cells in rows)])
        headings = [cell_text(cell) for cell in header] + [""] * (width - len(header))
        chosen = self._choose_known_columns(headings)
        taken = Counter(map(heading_key, self.known))
        names = {}
        for index, heading in enumerate(headings):
            name = chosen.get(index)
            if name is None:
                name = heading or f"Column {index + 1}"
                while taken[key := heading_key(name)]:
                    taken[key] += 1
                    name = f"{name} ({taken[key]})"
                taken[key] = 1
            names[name] = heading
        return names

    def _choose_known_columns(self, headings: list[str]) -> dict[int, str]:
        """Of two headings with one meaning, take the explained one, or else the proper name."""
        claims: dict[str, list[tuple[int, int]]] = {}
        for index, heading in enumerate(headings):
            if name := self.meaning(heading):
                key = heading_key(heading)
                rank = 0 if key in self.explained else 1 if key == heading_key(name) else 2
                claims.setdefault(name, []).append((rank, index))
        chosen = {}
        for name, rivals in claims.items():
            (best_rank, best), *others = sorted(rivals)
            for rank, other in others:
                if rank == best_rank:
                    raise InputError(
                        f"The table has more than one column for {name}: "
                        f'"{headings[best]}" and "{headings[other]}". Keep one.'
                    )
                self.notes.append(f'"{headings[best]}" is read as {name}, not "{headings[other]}".')
            chosen[best] = name
        return chosen


def _headers(
    every_grid: list[Grid], vocabulary: _Vocabulary, chosen_tabs: Collection[str]
) -> list[tuple[Grid, Row]]:
    """Find the row that is most like a header in each tab, or at a text's best separator."""
    tabs = [grid.tab for grid in every_grid if grid.tab]
    if unknown := [tab for tab in chosen_tabs if tab not in tabs]:
        others = f"Its tabs are {', '.join(tabs)}." if tabs else "It is not a workbook."
        raise InputError(f'The file has no tab named "{unknown[0]}". {others}')
    wanted = [g for g in every_grid if (g.tab in chosen_tabs if chosen_tabs else not g.is_hidden)]
    headers = [
        (grid, max(rows, key=vocabulary.fit)) for grid in wanted if (rows := grid.first_rows())
    ]
    if not headers:
        raise InputError("The table is empty.")
    if tabs and vocabulary.known:
        return headers
    return [max(headers, key=lambda found: (vocabulary.fit(found[1]), len(found[1][1])))]


def _take_off_margins(rows: list[Row], tab: str) -> list[str]:
    """Remove a row of units under the header, and totals or a rule at the end. Say which went."""
    removed = {}
    if len(rows) > 1 and all(_UNIT.fullmatch(cell_text(cell)) for cell in rows[0][1]):
        removed[rows.pop(0)[0]] = "units"
    while len(rows) > 1 and _ends_in_summary(rows):
        removed[rows.pop()[0]] = "totals or the like"
    where = f' of tab "{tab}"' if tab else ""
    return [
        f"Row {n}{where} was not read, since it holds {what}."
        for n, what in sorted(removed.items())
    ]


def _ends_in_summary(rows: list[Row]) -> bool:
    cells = rows[-1][1]
    title, *values = (cell for cell in cells if cell != "")
    if not values:
        return not any(map(str.isalnum, cell_text(title)))
    if not (_SUMMARY.fullmatch(cell_text(title)) and all(map(number_readings, values))):
        return False
    if len(values) + 1 < len(cells):
        return True
    # A row without gaps may be data, such as a region named "Total", unless it adds up.
    column = (row[len(cells) - 1] for _, row in rows if len(row) >= len(cells))
    *above, last = (min(number_readings(cell).values(), key=abs, default=0) for cell in column)
    return len(above) > 1 and math.isclose(sum(above), last, rel_tol=1e-3)


def _check_row_lengths(tab: _Tab, columns: int) -> None:
    for number, cells in tab.rows:
        if tab.grid.separator == "," and len(cells) > columns:
            raise InputError(
                f"Row {number} has more cells than the table has columns. If a number has a "
                "decimal comma, write it with a point; a column of notes needs a heading."
            )


def _holds_the_same(one: _Tab, other: _Tab) -> bool:
    return list(one.headings) == list(other.headings) and (
        [cells for _, cells in one.rows] == [cells for _, cells in other.rows]
    )


def _describe_tabs(
    every_grid: list[Grid], read: list[_Tab], left_out: dict[str, str], chosen: Collection[str]
) -> list[str]:
    tabs = [grid for grid in every_grid if grid.tab]
    row_counts = {tab.grid.tab: len(tab.rows) for tab in read}

    def describe(grid: Grid) -> str:
        if count := row_counts.get(grid.tab):
            return f"read, {count:,} row{'s' * (count != 1)}"
        if chosen and grid.tab not in chosen:
            return "not read, since it was not chosen"
        reason = "it is hidden" if grid.is_hidden else "it has no rows"
        return f"not read, since {left_out.get(grid.tab, reason)}"

    return [f'Tab "{grid.tab}": {describe(grid)}.' for grid in tabs] if len(tabs) > 1 else []


def _stack(tabs: list[_Tab], explained: Explanations, notes: list[str]) -> Sheet:
    """Put the tabs' rows one below the other. A column that a tab lacks is empty there."""
    row_numbers = [number for tab in tabs for number, _ in tab.rows]
    if not row_numbers:
        raise InputError("The table has a header but no rows.")
    if len(row_numbers) > grids.MAX_ROWS:
        raise too_many_rows()
    cells: dict[str, list[Cell]] = {}
    headings: dict[str, str] = {}
    names_by_key: dict[str, str] = {}
    start = 0
    for tab in tabs:
        for index, (name, heading) in enumerate(tab.headings.items()):
            column = [row[index] if index < len(row) else "" for _, row in tab.rows]
            if heading or any(cell != "" for cell in column):
                name = names_by_key.setdefault(heading_key(name), name) if len(tabs) > 1 else name
                headings.setdefault(name, heading or name)
                cells.setdefault(name, [""] * len(row_numbers))[start : start + len(column)] = (
                    column
                )
        start += len(tab.rows)
    tab_names = [tab.grid.tab for tab in tabs for _ in tab.rows]
    return Sheet(cells, headings, row_numbers, tab_names, tabs[0].grid.separator, explained, notes)
