"""Reading visual acuity in any usual notation as ETDRS letters.

letters = 85 - 50 x logMAR, where logMAR = -log10(decimal acuity) and 20/40 is a decimal of 0.5.
"""

import math
import re
from dataclasses import replace

from aocore.io.sheets import Sheet, UnclearError

_LETTERS_RANGE = (0.0, 100.0)
_LOGMAR_RANGE = (-0.5, 3.0)
_DECIMAL_RANGE = (0.001, 3.0)
_FRACTION = re.compile(r"([1-9]\d?) ?/ ?([1-9]\d{0,3}(?:\.\d)?) ?([-+][1-4])?")


def read_acuity(table: Sheet, column: str) -> list[float | None]:
    """Read a column as letters. Ask about numbers that are too small to be letters."""
    if column.startswith("acuity_logmar"):
        logmars = table.numbers(column, between=_LOGMAR_RANGE)
        return [None if logmar is None else _letters(logmar) for logmar in logmars]
    if column.startswith("acuity_decimal"):
        decimals = table.numbers(column, between=_DECIMAL_RANGE)
        return [None if decimal is None else _letters(-math.log10(decimal)) for decimal in decimals]
    heading = table.headings[column]
    fractions = [_FRACTION.fullmatch(text or "") for text in table.text(column)]
    if any(fractions):
        table.notes.append(f"The Snellen fractions in {heading} were turned into letters.")
        cells = zip(table.cells[column], fractions, strict=True)
        others = ["" if fraction else cell for cell, fraction in cells]
        table = replace(table, cells=table.cells | {column: others})
    if table.explained.meaning_of(heading) is None:
        _ask_unless_letters(table, column, heading)
    numbers = table.numbers(column, between=_LETTERS_RANGE, units=("letters",))
    return [
        _letters(math.log10(float(match[2]) / float(match[1])), int(match[3] or 0)) if match else n
        for match, n in zip(fractions, numbers, strict=True)
    ]


def _ask_unless_letters(table: Sheet, column: str, heading: str) -> None:
    read = table.numbers(column, between=(_LOGMAR_RANGE[0], _LETTERS_RANGE[1]), units=("letters",))
    values = [value for value in read if value is not None]
    small = [value for value in values if value <= _LOGMAR_RANGE[1]]
    all_are_small = bool(small) and len(small) == len(values) and "letter" not in heading.casefold()
    if all_are_small or any(value != int(value) for value in small):
        units = {"acuity_decimal": "Decimal acuity", "acuity_logmar": "logMAR"}
        units["acuity_letters"] = "Letters"
        eye_ending = column.removeprefix("acuity_letters")
        raise UnclearError(
            f"The column {heading} holds {small[0]:g}, which could be decimal acuity, logMAR or "
            "letters. Say which.",
            "columns",
            {name + eye_ending: words for name, words in units.items()},
            heading,
        )


def _letters(logmar: float, more_letters: int = 0) -> float:
    """Convert to whole letters. What lies beyond either end of the chart counts as that end."""
    fewest, most = _LETTERS_RANGE
    return float(min(max(round(85 - 50 * logmar) + more_letters, fewest), most))
