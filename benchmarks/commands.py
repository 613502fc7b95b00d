"""Whole commands from a cold start. The store holds 500 subjects' rows before the import."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.validation.factors import simulate_cohort
from benchmarks import inputs
from benchmarks.large_store import build_large_store
from benchmarks.timing import MB, command


def run() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch, patch.dict(os.environ):
        folder = Path(scratch)
        visit, store, out = folder / "visit", folder / "store", ("--out", folder / "out")
        os.environ["AOCORE_DATA"] = str(store)
        build_large_store(store).close()
        shots = inputs.twenty_shots()
        tiles = inputs.write_visit(visit, shots)
        montage = inputs.write_montage(folder / "montage", shots[-1])
        real_tiles = inputs.write_real_tiles(folder / "real")
        cohort, grades = _write_tables(folder)
        scale = ("--um-per-px", EXPORT_UM_PER_PX)
        whose = ("--patient-id", "FAKE-MONTAGE", "--eye", "OS", "--date", "2024-01-01")
        model = ("--outcome", "poor", "--subject", "subject", "--factor", "age")

        runs = {
            "--help": min((command("--help") for _ in range(3)), key=lambda run: run.seconds),
            "analyze, one tile": command("analyze", tiles[-1], *out),
            "analyze, 20 tiles": command("analyze", visit, *out),
            "montage, 20 tiles": command("montage", visit, *out),
            "import, a visit of 20 tiles": command("import", visit),
        }
        if real_tiles:
            real_out = ("--out", folder / "real out")
            runs["analyze, 20 tiles of real texture"] = command(
                "analyze", real_tiles, *scale, *real_out
            )
        visit_mb = sum(path.stat().st_size for path in store.glob("files/*/*")) / MB
        runs |= {
            "import, the same again": command("import", visit),
            "import, a 10,000 px montage": command("import", montage, *scale, *whose),
            "export": command("export", *out),
            "stats factors, 10,250 rows": command("stats", "factors", cohort, *model),
            "stats compare, 10,250 rows": command(
                "stats", "compare", cohort, "--outcome", "density", *model[2:]
            ),
            "stats agreement, 30,750 grades": command("stats", "agreement", grades),
        }
        os.environ["AOCORE_DATA"] = str(folder / "small")  # Those rows have no files to copy.
        command("import", visit)
        runs["backup create, that visit alone"] = command("backup", "create", folder / "backups")
    figures = {}
    for label, one in runs.items():
        figures[f"aocore {label} (s)"] = one.seconds
        if label != "--help":
            figures[f"aocore {label}, peak memory (MB)"] = max(one.total_mb)
    for label, one in runs.items():
        if label.startswith("analyze, 20"):
            batch = label.removeprefix("analyze, ")
            figures[f"A tile in the batch of {batch}, start-up included (s)"] = one.seconds / 20
    return figures | {
        "Tiles an hour by `import`": 20 * 3600 / runs["import, a visit of 20 tiles"].seconds,
        "Disk for that visit (MB)": visit_mb,
    }


def _write_tables(folder: Path) -> tuple[Path, Path]:
    rng = np.random.default_rng(0)
    cohort = simulate_cohort(rng)
    cohort["density"] = rng.normal(20_000, 1500, len(cohort)) + 40 * cohort.age**1.3
    cohort.to_csv(folder / "cohort.csv", index=False)
    grades = pd.concat(
        cohort[["subject"]].assign(
            window=cohort.index,
            grader=grader,
            category=3 - (cohort.poor.astype(bool) ^ (rng.random(len(cohort)) < 0.05)),
        )
        for grader in "ABC"
    )
    grades.to_csv(folder / "grades.csv", index=False)
    return folder / "cohort.csv", folder / "grades.csv"
