"""Kill a backup, a recovery or an erasure part of the way, and check what the next start finds.

    python -m benchmarks.upkeep_kills [KILLS]

Each is killed at KILLS random moments (50 by default), and then once before each of its changes to
a file, since the narrow gaps between those are the ones that random moments miss.
"""

import io
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from multiprocessing.connection import Connection, wait
from pathlib import Path

import numpy as np
from PIL import Image as Picture
from PIL.PngImagePlugin import PngInfo

from aocore.services.analyse import images
from aocore.services.auth.access import local_actor
from aocore.services.jobs.workers import drain
from aocore.services.patients import records, subjects
from aocore.store.backup import damaged_files, make_backup, verify_backup
from aocore.store.opening import open_store
from aocore.store.recovery import recover
from aocore.store.tables import Identity, Subject
from tests.fixtures.patients import DAY, PLANTED, SIZE_PX, planted_in, tile_png

TASKS = ("backup", "recovery", "erasure")
_FILE_CHANGES = {"os.rename", "os.remove", "os.rmdir", "shutil.copyfile", "sqlite3.connect"}
_CAN_FORK = "forkserver" in multiprocessing.get_all_start_methods()
_PROCESSES = multiprocessing.get_context("forkserver" if _CAN_FORK else "spawn")
if _CAN_FORK:  # Each victim then starts with its imports done.
    _PROCESSES.set_forkserver_preload(
        ["aocore.services.patients.records", "tests.fixtures.patients"]
    )


def add_named_patient(folder: Path, seed: int, names: tuple[str, str, str]) -> None:
    """Add an analysed patient whose name is also inside their original image."""
    actor = local_actor(folder)
    with closing(actor.store):
        identity = Identity(last_name=names[0], first_name=names[1], patient_id=names[2])
        visit = subjects.add_visit(actor, subjects.create_subject(actor, identity).id, "OD", DAY)
        note, png = PngInfo(), io.BytesIO()
        note.add_text("Patient", " ".join(names))
        Picture.open(io.BytesIO(tile_png(seed))).save(png, "PNG", pnginfo=note)
        facts = images.ImageFacts(SIZE_PX, SIZE_PX, fixation_deg=(4, 0), um_per_px=0.7726)
        images.add_image(actor, png.getvalue(), facts, visit.id)
        drain(actor.store, workers=0)


def prepare(folder: Path) -> None:
    """Save each task's starting point. S0001 is the one to erase; S0003 came after the backup."""
    work = folder / "work"
    add_named_patient(work / "data", 0, PLANTED)
    add_named_patient(work / "data", 1, ("FAKEB", "Fake", "B"))
    _do("backup", work)
    _do("recovery", work)  # This leaves S0001 in a folder that was set aside, too.
    add_named_patient(work / "data", 2, ("FAKEC", "Fake", "C"))
    shutil.copytree(work, folder / "erasure")
    _do("erasure", work)
    for task in ("backup", "recovery"):
        shutil.copytree(work, folder / task)


def run(
    folder: Path, task: str, after_s: float | None = None, before_change: int | None = None
) -> tuple[float, int] | None:
    """Run a task afresh. Return its seconds and its changes to files, or None if it was killed."""
    work = folder / "work"
    shutil.rmtree(work)
    shutil.copytree(folder / task, work)
    ours, theirs = _PROCESSES.Pipe()
    victim = _PROCESSES.Process(target=_victim, args=(task, work, before_change, theirs))
    with ours, theirs:
        victim.start()
        if ours in wait([ours, victim.sentinel]):
            ours.recv()
        victim.join(after_s)
        victim.kill()
        victim.join()
        if victim.exitcode == 1:
            raise RuntimeError(f"The {task} failed by itself, before it was killed.")
        return ours.recv() if ours.poll() else None


def faults_after(folder: Path, task: str) -> list[str]:
    """Start again on what a killed task left, and list what is lost or left behind."""
    work = folder / "work"
    before, (codes, files) = _state(folder / task / "data"), _state(work / "data")
    faults = []
    if task == "recovery" and "S0003" not in codes:
        (aside,) = (work / "data").glob("replaced-*")
        if codes != ["S0002"] or _state(aside) != before:
            faults.append("the former content is not whole")
    elif task == "erasure" and "S0001" not in codes:
        if (codes, files) != _state(folder / "backup" / "data"):
            faults.append("the wrong files are left")
    elif (codes, files) != before:
        faults.append("the store has changed")
    everything = [path for path in (work / "data").rglob("*") if path.is_file()]
    if "S0001" not in codes and any(planted_in(path.read_bytes()) for path in everything):
        faults.append("an erased name is left")
    for backup in (work / "backups").iterdir():
        if backup.suffix or verify_backup(backup).lost:
            faults.append("a backup is unfinished")
    actor = local_actor(work / "data")
    with closing(actor.store):
        if damaged_files(actor.store):
            faults.append("a file is lost")
        if subjects.create_subject(actor).code != "S0004":
            faults.append("a study code is given twice, or skipped")
    return faults


def failures(folder: Path, task: str, kills: Iterable[dict[str, float]]) -> list[str]:
    found = []
    for kill in kills:
        # A run that ends before its moment comes was not killed, so an earlier moment is tried.
        while run(folder, task, **kill) is not None and "after_s" in kill:
            kill["after_s"] *= 0.9
        found += [f"{task}, {kill}: {fault}" for fault in faults_after(folder, task)]
    return found


def _do(task: str, work: Path, on_start: Callable[[], None] = lambda: None) -> None:
    if task == "recovery":
        on_start()
        recover(min((work / "backups").iterdir()), work / "data")
        return
    actor = local_actor(work / "data")
    with closing(actor.store):
        on_start()
        if task == "backup":
            make_backup(actor.store, work / "backups")
        else:
            records.erase(actor, Subject, 1)


def _victim(task: str, work: Path, before_change: int | None, pipe: Connection) -> None:
    changes, started_at = 0, 0.0

    def count_change(event: str, arguments: tuple) -> None:
        nonlocal changes
        if event in _FILE_CHANGES and not str(arguments[0]).endswith(".lock"):
            if changes == before_change:
                os._exit(9)
            changes += 1

    def start() -> None:
        nonlocal started_at
        pipe.send("started")
        sys.addaudithook(count_change)
        started_at = time.monotonic()

    _do(task, work, start)
    pipe.send((time.monotonic() - started_at, changes))


def _state(folder: Path) -> tuple[list[str], set[str]]:
    """Return a store's study codes and the names of its files."""
    with closing(open_store(folder, create=False)) as store, store.read() as db:
        codes = sorted(subject.code for subject in db.query(Subject))
        return codes, {path.name for path in store.files}


def main(kills: int) -> int:
    rng, found = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder)
        for task in TASKS:
            whole_s, changes = run(folder, task)
            moments = [{"after_s": whole_s * (n + rng.random()) / kills} for n in range(kills)]
            faults = failures(
                folder, task, moments + [{"before_change": n} for n in range(changes)]
            )
            print(f"{task}: {kills} random kills and {changes} placed ones, {len(faults)} faults")
            found += faults
    print(*found, sep="\n")
    return len(found)


if __name__ == "__main__":
    raise SystemExit(bool(main(int(sys.argv[1]) if sys.argv[1:] else 50)))
