"""One table of measured figures."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class ResultTable:
    """`data` says in a sentence or two what was measured on which images, real or simulated."""

    title: str
    data: str
    frame: pd.DataFrame

    def to_markdown(self) -> str:
        cells = self.frame.astype(object).map(_cell_text)
        body = cells.to_markdown(index=False, disable_numparse=True)
        return f"## {self.title}\n\n{self.data}\n\n{body}\n"


def markdown_page(area: str, tables: list[ResultTable]) -> str:
    heading = f"# Validation: {area}\n\nWritten by `aocore validate DATA --only {area}`.\n"
    return "\n".join([heading, *(table.to_markdown() for table in tables)])


def _cell_text(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return str(value)
