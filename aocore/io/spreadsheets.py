"""Writing tables so that a spreadsheet shows text as text and numbers as numbers."""

import re
from collections.abc import Collection, Mapping
from io import BytesIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from aocore.errors import InputError

# A spreadsheet runs text that starts so as a formula, unless it is a plain number.
FORMULA_START = r"(?=\s*[-+=@]|[\t\r])(?![-+]?\d+(?:\.\d+)?\Z)"
_FORMULA_START = re.compile("^" + FORMULA_START)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_WORKBOOK_MAX_ROWS = 1_048_575


def csv_bytes(frame: pd.DataFrame, *, header: bool = True) -> bytes:
    """UTF-8 CSV without the index. Missing is empty, true is 1, and `=1+1` becomes `'=1+1`."""
    frame = _plain(frame)
    texts = [str(name) for name in frame.columns]
    for name in _text_columns(frame):
        values = frame[name].dropna().unique()
        safe = {value: _FORMULA_START.sub("'", str(value)) for value in values}
        frame[name] = frame[name].map(safe).astype("str")
        texts += safe.values()
    frame.columns = [_FORMULA_START.sub("'", str(name)) for name in frame.columns]
    # Arrow is ten times faster on long tables of numbers, but quotes either all text or none.
    if frame.shape[1] < 2 or any(map(_NEEDS_QUOTES.search, texts)):
        return frame.to_csv(index=False, header=header, lineterminator="\r\n").encode()
    stream = BytesIO()
    options = pyarrow.csv.WriteOptions(
        include_header=header, quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), stream, options)
    return stream.getvalue()


def workbook_bytes(sheets: Mapping[str, pd.DataFrame], text_columns: Collection[str] = ()) -> bytes:
    """An Excel workbook with a sheet for each table, in which no cell is a formula.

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
        cells = _plain(frame).astype(object)
        for row in cells.where(cells.notna(), None).itertuples(index=False):
            sheet.append([as_text(value) for value in row])
    stream = BytesIO()
    workbook.save(stream)
    return stream.getvalue()


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which truth values are 1 and 0."""
    flags = [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "boolean"]
    return frame.astype(dict.fromkeys(flags, "boolean")).astype(dict.fromkeys(flags, "Int8"))


def _text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
