"""Reading and writing files, and the `analyze` command as a whole."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.loading import load_image
from aocore.services.subject_sheet import read_subject_sheet
from aocore.simulation.samples import simulated_tile
from aocore.validation.frames import SENSOR_SCALE, simulate_stack
from benchmarks.restoration import best_seconds

_BATCH = 20


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak MB of its main process (0 where the system does not say)."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "aocore", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
    )
    peak_mb = 0.0
    status = Path(f"/proc/{process.pid}/status")
    while process.poll() is None:
        if status.exists() and "VmHWM:" in (text := status.read_text()):
            peak_mb = int(text.partition("VmHWM:")[2].split()[0]) / 1024
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"aocore {arguments[0]} failed.")
    return time.perf_counter() - start, peak_mb


def run() -> dict[str, float]:
    rng = np.random.default_rng(0)
    pixels = simulated_tile(rng).pixels
    stack = tiff_bytes(simulate_stack(rng, size_px=750).frames)
    sheet = "patient_id;eye;visit_date;axial_length_mm\n" + "".join(
        f"{n:05};R;{1 + n % 28:02}.02.2024;23,{n % 97}\n" for n in range(10_000)
    )
    with tempfile.TemporaryDirectory() as scratch:
        tiles, out = Path(scratch, "tiles"), Path(scratch, "out")
        tiles.mkdir()
        for n in range(_BATCH):
            first = tiles / f"OD_202401310930{n:02}_X4.0T_Y0.0_Z30.0_FAKELAST_Fakefirst_007.png"
            first.write_bytes(png_bytes(np.roll(pixels, n, axis=0)))
        one_s, _ = command("analyze", first, "--out", out)
        batch_s, batch_mb = command("analyze", tiles, "--out", out)
        return {
            "aocore analyze, one tile from cold (s)": one_s,
            f"aocore analyze, per tile in a batch of {_BATCH} (s)": batch_s / _BATCH,
            f"aocore analyze, batch of {_BATCH}, peak memory (MB)": batch_mb,
            "Read a 16 bit tile (s)": best_seconds(lambda: load_image(first)),
            "Average 40 raw frames of 750 px (s)": best_seconds(
                lambda: load_image(stack, um_per_px=SENSOR_SCALE.um_per_px), repeats=1
            ),
            "Read a subject sheet of 10,000 rows (s)": best_seconds(
                lambda: read_subject_sheet(sheet.encode())
            ),
        }


if __name__ == "__main__":
    for label, value in run().items():
        print(f"{label}: {value:.3g}")
