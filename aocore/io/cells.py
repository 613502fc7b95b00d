"""What a typed cell can mean. Each function returns every possible reading, and never guesses."""

import math
import re
import unicodedata
from datetime import date, datetime, timedelta

from dateutil import parser

from aocore.errors import InputError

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
    """Read a number under each decimal mark that fits: `1,234` is {".": 1234, ",": 1.234}."""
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


def typed_number(text: str, label: str, between: tuple[float, float]) -> float | None:
    """Read a number typed with either decimal mark, or None from an empty field."""
    if not text.strip():
        return None
    if not (readings := number_readings(text.strip())):
        raise InputError(f"{label} must be a number, without its unit.")
    value = min(readings.values(), key=abs)  # Nobody types a thousands mark: 1,250 is 1.25.
    low, high = between
    if not low <= value <= high:
        raise InputError(f"{label} cannot be {value:g}: it lies from {low:g} to {high:g}.")
    return value


def date_separator(cell: Cell) -> str:
    """Return the separator of a date whose order is not plain to see, or else an empty string."""
    match = _NUMERIC_DATE.match(cell) if isinstance(cell, str) else None
    return match[2] if match and len(match[1]) <= 2 else ""


def date_readings(cell: Cell) -> dict[str, date]:
    """Read a date under each order that fits: `01/02/2024` has a "dmy" and an "mdy" reading."""
    text = _TIME_OF_DAY.sub("", unicodedata.normalize("NFKC", cell_text(cell)))
    if _EXCEL_SERIAL.fullmatch(text):
        return {"ymd": _EXCEL_EPOCH + timedelta(days=int(text[:5]))}
    if match := _COMPACT_DATE.fullmatch(text):
        return _possible_dates(match.groups(), ["ymd"])
    if match := _NUMERIC_DATE.fullmatch(text):
        first, separator, second, third = match.groups()
        orders = ["ymd"] if len(third) <= 2 else []
        if len(first) <= 2:  # No locale puts the month first with dots.
            orders += ["dmy"] if separator == "." else ["dmy", "mdy"]
        return _possible_dates((first, second, third), orders)
    return _spelled_date(text) if len(text) < 40 and re.search(r"[A-Za-z]{3}", text) else {}


def _possible_dates(parts: tuple[str, ...], orders: list[str]) -> dict[str, date]:
    readings = {}
    for order in orders:
        year, month, day = (int(parts[order.index(part)]) for part in "ymd")
        try:
            readings[order] = date(year + 2000 if year < 100 else year, month, day)
        except ValueError, OverflowError:
            continue
    return {order: day for order, day in readings.items() if 1900 <= day.year < 2200}


def _spelled_date(text: str) -> dict[str, date]:
    """Read `3 Feb 2024`. Two different defaults show whether the parser made up a part."""
    try:
        days = {
            parser.parse(text, default=default, ignoretz=True).date()
            for default in (datetime(2001, 1, 1), datetime(2002, 3, 2))
        }
    except ValueError, OverflowError:
        return {}
    return {"spelled": days.pop()} if len(days) == 1 else {}
