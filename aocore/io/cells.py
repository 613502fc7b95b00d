"""What a typed cell can mean. Each function returns every possible reading, and never guesses."""

import math
import re
import unicodedata
from datetime import date, datetime, timedelta

from dateutil import parser

Cell = str | float | datetime

_MISSING = {"", "na", "n/a", "n.a.", "nan", "null", "-", "\u2013", "\u2014", ".", "?", "#n/a"}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d*)(?:[{mark}]\d*)?(?:e[-+]?\d+)?",
        re.ASCII,
    )
    for mark, group in (".,", ",.")
}
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(?:\.(?!\d{3}$)\d+)?", re.ASCII)
_TIME_OF_DAY = re.compile(r"[ T]\d{1,2}:\d\d.*")
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})\.?")
_EXCEL_EPOCH = date(1899, 12, 30)
_EXCEL_SERIAL = re.compile(r"[2-7]\d{4}(?:[.,]\d+)?")
_COMPACT_DATE = re.compile(r"(\d{4})(\d\d)(\d\d)")


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    return cell.date().isoformat() if isinstance(cell, datetime) else cell


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.casefold() in _MISSING


def number_readings(cell: Cell, units: tuple[str, ...] = ()) -> dict[str, float]:
    """The value under each decimal mark that fits: `1,234` is {".": 1234, ",": 1.234}."""
    if not isinstance(cell, str):
        return dict.fromkeys(".,", cell) if isinstance(cell, float) else {}
    if _PLAIN_NUMBER.fullmatch(cell):  # Nearly every cell, so worth a short cut.
        return dict.fromkeys("." if "." in cell else ".,", float(cell))
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\u2212", "-")
    text = next((text.removesuffix(u).strip() for u in units if text.endswith(u)), text)
    readings = {}
    for mark, pattern in _NUMBER.items():
        if pattern.fullmatch(text):
            digits = re.sub(rf"[^-+e\d{mark}]", "", text).replace(",", ".")
            try:
                readings[mark] = float(digits)
            except ValueError:
                continue
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def date_readings(cell: Cell) -> dict[str, date]:
    """The date under each order that fits: `01/02/2024` has one for "dmy" and one for "mdy"."""
    text = _TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", cell_text(cell)))
    if _EXCEL_SERIAL.fullmatch(text):
        return {"ymd": _EXCEL_EPOCH + timedelta(days=int(text[:5]))}
    if match := _COMPACT_DATE.fullmatch(text):
        return _possible_dates(match.groups(), ["ymd"])
    if match := _NUMERIC_DATE.fullmatch(text):
        first, separator, second, third = match.groups()
        if len(first) == 4:
            orders = ["ymd"]
        elif separator == ".":  # No locale puts the month first with dots.
            orders = ["dmy"]
        else:
            orders = (
                ["dmy", "mdy"] if len(third) == 4 or separator == "/" else ["dmy", "mdy", "ymd"]
            )
        return _possible_dates((first, second, third), orders)
    return _spelled_date(text) if len(text) < 40 and re.search(r"[A-Za-z]{3}", text) else {}


def _possible_dates(parts: tuple[str, ...], orders: list[str]) -> dict[str, date]:
    readings = {}
    for order in orders:
        year, month, day = (int(parts[order.index(part)]) for part in "ymd")
        try:
            readings[order] = date(year + 2000 if year < 100 else year, month, day)
        except (ValueError, OverflowError):
            continue
    return {order: day for order, day in readings.items() if 1900 <= day.year < 2200}


def _spelled_date(text: str) -> dict[str, date]:
    """Two different defaults show whether the parser had to make up a part."""
    try:
        days = {
            parser.parse(text, default=default, ignoretz=True).date()
            for default in (datetime(2001, 1, 1), datetime(2002, 3, 2))
        }
    except (ValueError, OverflowError):
        return {}
    return {"spelled": days.pop()} if len(days) == 1 else {}
