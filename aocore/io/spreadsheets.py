"""Writing tables so that a spreadsheet shows text as text and numbers as numbers."""

import csv
import re
from codecs import BOM_UTF8
from collections.abc import Collection, Mapping
from io import BytesIO, StringIO
from itertools import chain

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from aocore.errors import InputError

# A spreadsheet runs text that starts so as a formula, unless it is a plain number.
FORMULA_START = r"(?=\s*[-+=@]|[\t\r])(?![-+]?\d+(?:\.\d+)?\Z)"
_FORMULA_START = re.compile("^" + FORMULA_START)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_WORKBOOK_MAX_ROWS = 1_048_575


def csv_bytes(frame: pd.DataFrame, *, header: bool = True, decimals: int | None = None) -> bytes:
    """Write UTF-8 CSV without the index. Missing is empty, true is 1, and `=1+1` is `'=1+1`."""
    data = _plain_csv(frame, header, decimals)
    # Excel garbles µ and é without the mark. Other programs may trip on it, so it is left out
    # where it changes nothing, and from the headerless files that only programs read.
    return BOM_UTF8 + data if header and not data.isascii() else data


def _plain_csv(frame: pd.DataFrame, header: bool, decimals: int | None) -> bytes:
    names = [_FORMULA_START.sub("'", str(name)) for name in frame.columns]
    needs_quotes = len(names) < 2 or any(map(_NEEDS_QUOTES.search, names))
    columns = []
    for _, column in frame.items():
        column = _without_truth_values(column)
        if not pd.api.types.is_numeric_dtype(column):
            codes, values = pd.factorize(column)
            texts = [_FORMULA_START.sub("'", str(value)) for value in values]
            needs_quotes |= any(map(_NEEDS_QUOTES.search, texts))
            columns.append(pa.array(texts, pa.string()).take(pa.array(codes, mask=codes < 0)))
        elif decimals is not None and pd.api.types.is_float_dtype(column):
            columns.append(pa.array(column.to_numpy(float).round(decimals), from_pandas=True))
        else:
            columns.append(pa.array(column))
    # Arrow is ten times faster on long tables of numbers, but quotes either all text or none.
    if needs_quotes:
        rows = zip(*(column.cast(pa.string()).to_pylist() for column in columns), strict=True)
        csv.writer(text := StringIO()).writerows(chain([names] * header, rows))
        return text.getvalue().encode()
    options = pyarrow.csv.WriteOptions(
        include_header=header, quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names), stream := BytesIO(), options)
    return stream.getvalue()


def workbook_bytes(sheets: Mapping[str, pd.DataFrame], text_columns: Collection[str] = ()) -> bytes:
    """Write an Excel workbook with a tab for each table, in which no cell is a formula.

    What is later typed into `text_columns` stays text, leading zeros included.
    """
    from openpyxl import Workbook  # Slow to load, and few runs need it.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell
    from openpyxl.utils import get_column_letter

    for title, frame in sheets.items():
        if len(frame) > _WORKBOOK_MAX_ROWS:
            raise InputError(f"The {title} table has more rows than Excel can hold. Choose CSV.")
    workbook = Workbook(write_only=True)

    def as_text(value: object) -> object | Cell:
        if not isinstance(value, str):
            return value
        text = ILLEGAL_CHARACTERS_RE.sub("", value)
        if not text.startswith(("=", "#")):
            return text
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell

    for title, frame in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.freeze_panes = "A2"
        for index, name in enumerate(frame.columns, 1):
            column = sheet.column_dimensions[get_column_letter(index)]
            column.width = max(12, len(str(name)) + 2)
            if name in text_columns:
                column.number_format = "@"
        sheet.append([as_text(str(name)) for name in frame.columns])
        columns = (
            _without_truth_values(c).to_numpy(object, na_value=None) for _, c in frame.items()
        )
        for row in zip(*columns, strict=True):
            sheet.append([as_text(value) for value in row])
    stream = BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def _without_truth_values(column: pd.Series) -> pd.Series:
    is_truth = pd.api.types.infer_dtype(column) == "boolean"
    return column.astype("boolean").astype("Int8") if is_truth else column
