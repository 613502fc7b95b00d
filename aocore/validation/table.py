"""One table of measured figures."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Table:
    """`data` says in a sentence or two what was measured on which images, real or simulated."""

    title: str
    data: str
    frame: pd.DataFrame
