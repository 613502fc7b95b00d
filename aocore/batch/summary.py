"""What a batch writes once for all its images: summary.csv and the Metricks folder.

Results of earlier runs into the same folder stay, and stay listed.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aocore.io import metricks
from aocore.io.result_folder import write_results, written_files
from aocore.io.results import SUMMARY_FILE, SummaryRow, summary_bytes
from aocore.io.spreadsheets import FORMULA_START

_FROM_EARLIER_RUN = "From an earlier run into this folder."
# Each write rewrites the folder's list of files, so crops are gathered first.
_MOST_WAITING_BYTES = 100_000_000


@dataclass(frozen=True)
class FileOutcome:
    row: SummaryRow
    notes: Sequence[str] = ()
    metricks_files: Mapping[str, bytes] = field(default_factory=dict)
    metricks_scale: metricks.EyeScale | None = None


class BatchSummary:
    """`rows` are this run's. `replaced` names the results that were of another file before."""

    def __init__(self, out: Path, with_metricks: bool) -> None:
        self.rows: list[SummaryRow] = []
        self.replaced: list[str] = []
        self._out = out
        self._earlier = _earlier_rows(out)
        self._with_metricks = with_metricks
        self._scales: dict[str, metricks.EyeScale] = {}
        self._waiting: dict[str, bytes] = {}
        self._outdated: list[str] = []
        if with_metricks and (out / metricks.SCALES_FILE).is_file():
            known = metricks.read_scale_table(out / metricks.SCALES_FILE)
            self._scales = {n: known[n.casefold()] for n in self._earlier if n.casefold() in known}

    @property
    def earlier_count(self) -> int:
        return len(self._earlier)

    def add(self, outcome: FileOutcome) -> None:
        name = outcome.row["image"]
        self.rows.append(outcome.row)
        sha256_before = self._earlier.pop(name, {}).get("sha256")
        if sha256_before and outcome.row.get("sha256") not in (None, sha256_before):
            self.replaced.append(name)
        if not self._with_metricks:
            return
        self._scales.pop(name, None)
        self._outdated += metricks.crop_paths(name)
        self._waiting |= outcome.metricks_files
        if outcome.metricks_files and outcome.metricks_scale:
            self._scales[name] = outcome.metricks_scale
        if sum(map(len, self._waiting.values())) > _MOST_WAITING_BYTES:
            self._write_metricks()

    def write(self) -> None:
        table = summary_bytes([*self.rows, *self._earlier.values()])
        write_results(self._out, {SUMMARY_FILE: table})
        if self._outdated:
            self._write_metricks()

    def _write_metricks(self) -> None:
        if self._scales:
            self._waiting[metricks.SCALES_FILE] = metricks.scale_table_bytes(self._scales)
        write_results(self._out, self._waiting, [*self._outdated, metricks.SCALES_FILE])
        self._waiting, self._outdated = {}, []


def _earlier_rows(out: Path) -> dict[str, SummaryRow]:
    """Return a row for each image's results that the folder holds, by name."""
    listed: dict[str, SummaryRow] = {}
    if (out / SUMMARY_FILE).is_file():
        texts = {"image": str, "sha256": str}
        table = pd.read_csv(out / SUMMARY_FILE, dtype=texts, keep_default_na=False, na_values=[""])
        for row in table[table["status"] == "ok"].to_dict("records"):
            listed[re.sub(f"^'{FORMULA_START}", "", row["image"])] = row
    folders = sorted(path.parent for path in out.glob("*/provenance.json"))
    return {
        folder.name: listed.get(folder.name, {"status": "ok"})
        | {"image": folder.name, "message": _FROM_EARLIER_RUN}
        for folder in folders
        if "provenance.json" in written_files(folder)
    }
