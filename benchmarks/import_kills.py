"""Kill `aocore import` at random moments, run it again, and compare with an undisturbed store.

Run as `python -m benchmarks.import_kills [KILLS]`; the 50 of the default take several minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
from sqlalchemy import select

from aocore.io.images import png_bytes
from aocore.simulation.samples import simulated_tile
from aocore.store.database import DATABASE_NAME
from aocore.store.opening import open_store
from aocore.store.tables import whole_schema

# These record that a run happened, so they differ by design.
_HISTORY = {"audit", "jobs"}


def write_export(folder: Path, rng: np.random.Generator, shots: int = 2) -> None:
    """Small overlapping tiles of two named patients and a nameless one, and their sheet."""
    folder.mkdir(parents=True)
    for hour, patient in enumerate(("_FAKEA_One_007", "_FAKEB_Two_008", ""), 10):
        pixels = simulated_tile(rng, size_px=260 + 60 * shots).pixels
        for shot in range(shots):
            name = f"OD_20240131{hour}0{shot}00_X4.{shot}N_Y0.0_Z30.0{patient}.png"
            (folder / name).write_bytes(png_bytes(pixels[:260, 60 * shot : 60 * shot + 260]))
    (folder / "subjects.csv").write_text(
        "patient_id,eye,visit_date,axial_length_mm\n007,OD,2024-01-31,23\n008,R,2024-01-31,25\n"
    )


def run_import(export: Path, store: Path, kill_after_s: float | None = None) -> float:
    """The seconds from the database's appearing to the command's end, or to its being killed."""
    command = [sys.executable, "-m", "aocore", "import", str(export), "--um-per-px=0.7726"]
    with subprocess.Popen(
        [*command, f"--subjects={export / 'subjects.csv'}"],
        env=os.environ | {"AOCORE_DATA": str(store)},
        stdout=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None and not (store / DATABASE_NAME).exists():
            time.sleep(0.005)
        start = time.monotonic()
        with suppress(subprocess.TimeoutExpired):
            if process.wait(kill_after_s):
                raise RuntimeError("The import failed.")
        process.kill()
    return time.monotonic() - start


def contents(folder: Path) -> dict[str, list[str]]:
    """Every row and stored file. An id that nothing refers to is left out."""
    tables = whole_schema().tables.values()
    referred_to = {key.column for table in tables for key in table.foreign_keys}
    with closing(open_store(folder)) as store, store.read() as db:
        found = {"files": sorted(path.name for path in store.files)}
        for table in tables:
            if table.name not in _HISTORY:
                columns = [c for c in table.columns if c.name != "id" or c in referred_to]
                found[table.name] = sorted(map(repr, db.execute(select(*columns))))
    return found


def differing_runs(folder: Path, kills: int, rng: np.random.Generator) -> list[str]:
    """For each interrupted run that ended differently, when it was killed and what differs."""
    export = folder / "export"
    write_export(export, rng)
    whole_s = run_import(export, folder / "undisturbed")
    expected = contents(folder / "undisturbed")
    differences = []
    for number in range(kills):
        store, moment_s = folder / str(number), whole_s * (number + rng.random()) / kills
        run_import(export, store, moment_s)
        run_import(export, store)
        if tables := [name for name, rows in contents(store).items() if rows != expected[name]]:
            differences.append(f"killed at {moment_s:.2f} s: {', '.join(tables)}")
    return differences


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 50
    with tempfile.TemporaryDirectory() as scratch:
        failures = differing_runs(Path(scratch), count, np.random.default_rng(0))
    print(*failures, f"{count - len(failures)} of {count} ended as the undisturbed run.", sep="\n")
    raise SystemExit(bool(failures))
