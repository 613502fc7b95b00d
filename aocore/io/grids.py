"""The cells of a CSV file or an Excel workbook, before any header is looked for."""

import csv
import re
import unicodedata
import warnings
import zipfile
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

from aocore.errors import InputError
from aocore.io.cells import Cell
from aocore.io.sources import Source, open_source
from aocore.io.spreadsheets import FORMULA_START

MAX_TABLE_MB = 200
MAX_ROWS = 1_000_000
MAX_COLUMNS = 1000
_MAX_UNPACKED_MB = 2000
_HEADER_SEARCH_ROWS = 50
_ESCAPED_FORMULA = re.compile("^'" + FORMULA_START)
_INVISIBLE = re.compile(r"[\x00\u200b\ufeff]")

Row = tuple[int, list[Cell]]


@dataclass(frozen=True)
class Grid:
    """One way to see a file as rows: a worksheet, or text split at one separator.

    `rows()` yields the rows that hold anything, each with the number a spreadsheet shows for it.
    """

    rows: Callable[[], Iterator[Row]]
    separator: str = ""

    def first_rows(self) -> list[Row]:
        """Where a header may be. At the wrong separator, quoted text ends them early."""
        rows: list[Row] = []
        with suppress(_QuoteError):
            rows.extend(islice(self.rows(), _HEADER_SEARCH_ROWS))
        return rows


class _QuoteError(InputError):
    pass


def read_grids(source: Source) -> list[Grid]:
    with open_source(source, MAX_TABLE_MB) as stream:
        data = stream.read()
    if data.startswith(b"PK\3\4"):
        return _worksheets(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(
            "The workbook has a password or the old .xls format. Save it as .xlsx or CSV."
        )
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError("The file is not UTF-8 text. Save it as CSV UTF-8 or as .xlsx.")
    # A letter in another encoding is refused later, and only in a cell that is read.
    text = data.decode("utf-8-sig", errors="replace")
    return [Grid(partial(_text_rows, text, separator), separator) for separator in ",;\t|"]


def _text_rows(text: str, separator: str) -> Iterator[Row]:
    if text.count("\n") > MAX_ROWS + 1000:
        raise _too_many_rows()
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        yield from _filled([_clean(cell) for cell in row] for row in reader)
    except csv.Error:
        raise _QuoteError(
            f"The table cannot be read at line {reader.line_num}: a quote there or above is "
            "misplaced or never closed."
        ) from None


def _worksheets(data: bytes) -> list[Grid]:
    from openpyxl import load_workbook  # Slow to load, and few runs need it.

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # Some programs state a wrong size.
        try:
            yield from _filled([_workbook_cell(cell) for cell in row] for row in sheet.iter_rows())
        except InputError:
            raise
        except Exception:
            raise _damaged_workbook() from None

    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            unpacked_mb = sum(member.file_size for member in archive.infolist()) / 1e6
        if unpacked_mb <= _MAX_UNPACKED_MB:
            with warnings.catch_warnings(action="ignore"):  # About styles that we do not read.
                workbook = load_workbook(BytesIO(data), read_only=True, data_only=True)
            return [Grid(partial(rows, sheet)) for sheet in workbook.worksheets]
    except Exception:  # On bad bytes openpyxl raises nearly every type there is.
        raise _damaged_workbook() from None
    raise InputError(f"The workbook is too large: unpacked, the limit is {_MAX_UNPACKED_MB:,} MB.")


def _workbook_cell(cell: Any) -> Cell:
    value = cell.value
    if isinstance(value, datetime):
        return value
    if type(value) not in (int, float):
        return "" if value is None else _clean(str(value))
    if value == int(value) and re.fullmatch("00+", cell.number_format):  # An ID shown with zeros.
        return str(int(value)).zfill(len(cell.number_format))
    return float(value)


def _clean(text: str) -> str:
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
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
            if count > MAX_ROWS:
                raise _too_many_rows()
            yield number, row


def _too_many_rows() -> InputError:
    return InputError(f"The table is too long: the limit is {MAX_ROWS:,} rows.")


def _damaged_workbook() -> InputError:
    return InputError("The file is damaged or not an Excel workbook. Save it as .xlsx or CSV.")
