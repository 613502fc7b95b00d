"""The cells of a text table or a workbook, before any header is looked for."""

import csv
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cache, partial
from io import BytesIO, StringIO
from itertools import islice
from math import inf

from charset_normalizer import from_bytes
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from aocore.errors import InputError
from aocore.io.cells import Cell
from aocore.io.sources import Source, open_source
from aocore.io.spreadsheets import FORMULA_START

MAX_TABLE_MB = 200
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1000
_MAX_UNPACKED_MB = 2000
_HEADER_SEARCH_ROWS = 50
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZIP_START, _XLS_START = b"PK\3\4", b"\xd0\xcf\x11\xe0"
_XLSX_STYLES = "xl/styles.xml"
_ESCAPED_FORMULA = re.compile("^'" + FORMULA_START)
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]")

Row = tuple[int, list[Cell]]


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a workbook's tab, or text split at one separator.

    `rows()` yields the rows that hold anything, each with the number a spreadsheet shows for it.
    """

    rows: Callable[[], Iterator[Row]]
    separator: str = ""
    tab: str = ""
    is_hidden: bool = False

    def first_rows(self) -> list[Row]:
        """Return the rows where a header may be. At the wrong separator, a quote ends them."""
        rows: list[Row] = []
        with suppress(_QuoteError):
            rows.extend(islice(self.rows(), _HEADER_SEARCH_ROWS))
        return rows


class _QuoteError(InputError):
    pass


def read_grids(source: Source) -> list[Grid]:
    """Return a workbook's tabs, or a text file split at each of the usual separators."""
    with open_source(source, MAX_TABLE_MB) as stream:
        data = stream.read()
    if data.startswith((_ZIP_START, _XLS_START)):
        return _tabs(data)
    # The library's own ranking goes by how much the text looks like prose, which tables do not.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf)
    if not matches:
        raise InputError("The file is not a table. Save it as .xlsx, or as CSV UTF-8.")
    text = str(min(matches, key=lambda match: match.encoding != "utf_8"))
    if text.count("\n") > MAX_ROWS + 1000:
        raise too_many_rows()
    return [Grid(partial(_text_rows, text, separator), separator) for separator in ",;\t|"]


def too_many_rows() -> InputError:
    return InputError(f"The table is too long: the limit is {MAX_ROWS:,} rows.")


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    lines = StringIO(text.lstrip("\ufeff"), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from _filled([_clean(cell) for cell in row] for row in reader)
    except csv.Error:
        raise _QuoteError(
            f"The table cannot be read at line {reader.line_num}: a quote there or above is "
            "misplaced or never closed."
        ) from None


def _tabs(data: bytes) -> list[Grid]:
    try:
        members = _unpacked_sizes(data)
        if sum(members.values()) > _MAX_UNPACKED_MB * 1e6:
            raise InputError(
                f"The workbook is too large: unpacked, the limit is {_MAX_UNPACKED_MB:,} MB."
            )
        is_ods = "content.xml" in members
        workbook = CalamineWorkbook.from_filelike(BytesIO(data))
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except CalamineError, zipfile.BadZipFile:
        raise _damaged_workbook() from None

    @cache
    def read_tab(name: str) -> list[Row]:
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
        except CalamineError:
            raise _damaged_workbook() from None
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        cells = [[_workbook_cell(value) for value in row] for row in values]
        if _XLSX_STYLES in members:
            _restore_leading_zeros(cells, data, name)
        for (top, left), (bottom, _) in [] if is_ods else sheet.merged_cell_ranges:
            for row in cells[top + 1 : bottom + 1]:  # An ID merged over both eyes' rows.
                row[left : left + 1] = cells[top][left : left + 1]
        return list(_filled(cells))

    def rows(name: str) -> Iterator[Row]:
        return iter(read_tab(name))

    return [
        Grid(partial(rows, tab.name), "", tab.name, tab.visible != SheetVisibleEnum.Visible)
        for tab in workbook.sheets_metadata
        if tab.typ == SheetTypeEnum.WorkSheet
    ]


def _unpacked_sizes(data: bytes) -> dict[str, int]:
    if not data.startswith(_ZIP_START):
        return {}
    with zipfile.ZipFile(BytesIO(data)) as archive:
        return {member.filename: member.file_size for member in archive.infolist()}


def _restore_leading_zeros(cells: list[list[Cell]], data: bytes, tab: str) -> None:
    """Turn a 7 that is formatted as 007 into that text. Calamine does not report formats."""
    with zipfile.ZipFile(BytesIO(data)) as archive:
        if not re.search(rb'formatCode="00+"', archive.read(_XLSX_STYLES)):
            return
    from openpyxl import load_workbook  # Slow to load, and few runs need it.

    with warnings.catch_warnings(action="ignore"):  # About features that we do not read.
        sheet = load_workbook(BytesIO(data), read_only=True, data_only=True)[tab]
        sheet.reset_dimensions()  # Some programs state a wrong size.
        for row in sheet.iter_rows():
            for cell in row:
                if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
                    shown = str(cell.value).zfill(len(cell.number_format))
                    cells[cell.row - 1][cell.column - 1] = shown


def _workbook_cell(value: object) -> Cell:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return _clean(value.value if isinstance(value, CellError) else str(value))


def _clean(text: str) -> str:
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).replace("\xa0", " ")
    if text.startswith("'"):
        text = _ESCAPED_FORMULA.sub("", text)
    elif text.startswith('="') and text.endswith('"'):  # The usual way to keep leading zeros.
        text = text[2:-1]
    return text.strip()


def _filled(rows: Iterable[list[Cell]]) -> Iterator[Row]:
    count = 0
    for number, row in enumerate(rows, 1):
        while row and row[-1] == "":
            row.pop()
        if len(row) > MAX_COLUMNS:
            raise InputError(f"The table is too wide: the limit is {MAX_COLUMNS:,} columns.")
        if row:
            count += 1
            if count > MAX_ROWS + _HEADER_SEARCH_ROWS:
                raise too_many_rows()
            yield number, row


def _damaged_workbook() -> InputError:
    return InputError(
        "The file is damaged, not a workbook, or has a stray cell far from the table. "
        "Save the table as .xlsx or CSV."
    )
