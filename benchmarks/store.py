"""The store, the viewer's tiles and backups: on 500 subjects' rows, and on one real-sized tile."""

import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from aocore.io.spreadsheets import workbook_bytes
from aocore.services.analyse import analyses
from aocore.services.auth.access import Actor, Role
from aocore.services.cohort.exports import export_tables
from aocore.services.intake import uploads
from aocore.services.jobs.job_queue import progress_of
from aocore.services.patients import records, subjects
from aocore.store.backup import make_backup
from aocore.store.opening import open_store
from aocore.store.tables import Subject
from aocore.ui.common import layers
from aocore.ui.common.viewer import ViewerImage
from benchmarks.large_store import build_large_store
from benchmarks.timing import seconds


def run() -> dict[str, float]:
    figures: dict[str, float] = {}

    def timed(label: str, work: Callable[[], object]) -> None:
        figures[f"{label} (s)"] = seconds(work)

    with tempfile.TemporaryDirectory() as folder:
        with closing(build_large_store(Path(folder) / "large")) as store:
            actor = Actor(store, "benchmark", Role.ADMINISTRATOR)
            timed("List 500 subjects' visits", lambda: subjects.list_visits(actor))
            timed("List who they are", lambda: subjects.list_identities(actor, "benchmark"))
            tables = export_tables(actor)
            fifty = {name: table.head(len(table) // 10) for name, table in tables.items()}
            timed("Excel workbook of 50 subjects", lambda: workbook_bytes(fifty))
            timed("Erase one of the 500", lambda: records.erase(actor, Subject, 250))
            timed("Queue all 10,000 tiles anew", lambda: analyses.activate_model(actor, None))
            timed("Progress of that queue", lambda: progress_of(actor))

        with closing(open_store(Path(folder) / "small")) as store:
            actor = Actor(store, "benchmark", Role.ADMINISTRATOR)
            image_id = uploads.add_sample(actor)
            analyses.analyse_image(actor, image_id)
            analysis = analyses.load_analysis(actor, image_id)
            timed("Read a tile's analysis back", lambda: analyses.load_analysis(actor, image_id))
            picture = ViewerImage.of(analysis.restoration.pixels, analysis.scale.um_per_px)
            timed("Viewer: one 512 px tile of pixels", lambda: picture.tile(512, 512, 1))
            for layer in layers.all_layers(analysis.windows, analysis.cones, 65):
                timed(f"Viewer: one {layer.name} tile", lambda at=layer: at.tile(512, 512, 1))
            timed("Back up and verify that tile", lambda: make_backup(store, Path(folder) / "copy"))
    return figures
