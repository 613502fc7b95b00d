"""What each exported column means. Beyond these, only a study's own marked columns leave."""

from functools import cache
from pathlib import Path

import pandas as pd

TABLES = (
    "subjects",
    "visits",
    "regions",
    "progression",
    "images",
    "windows",
    "grades",
    "provenance",
)


@cache
def codebook() -> pd.DataFrame:
    """Return table, column, unit, meaning and empty_when, in each table's order of columns."""
    entries = pd.read_csv(Path(__file__).with_suffix(".csv"), dtype=str)
    entries = entries.assign(table=entries.table.str.split()).explode("table")
    return pd.concat([entries[entries.table == table] for table in TABLES], ignore_index=True)


def columns_of(table: str) -> list[str]:
    return codebook().column[codebook().table == table].tolist()
