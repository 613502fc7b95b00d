import shutil
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from aocore.io.placements import Details
from aocore.services.auth.access import Actor, Role
from aocore.services.intake.import_request import ImportRequest, folder_files
from aocore.services.intake.importing import run_import
from aocore.services.jobs.workers import drain
from aocore.simulation.samples import simulated_tile
from aocore.store.opening import open_store

SHEET = (
    "patient_id,name,born,eye,visit_date,group,axial_length_mm,spherical_equivalent_d\n"
    "ZQ7731,FAKELAST Fakefirst,1957-03-13,OD,2024-01-31,=1+1,23.5,-2.25\n"
    "ZQ7731,FAKELAST Fakefirst,1957-03-13,OD,2024-03-01,=1+1,23.5,-2.25\n"
)


def import_shots(actor, scratch, times, sheet=None):
    """Import shots of one spot, of a patient who is named in the folder, files and metadata."""
    folder = scratch / "camera" / "FAKELAST_Fakefirst_19570313_F"
    folder.mkdir(parents=True, exist_ok=True)
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Patient", "FAKELAST Fakefirst ZQ7731 1957-03-13")
    pixels = simulated_tile(np.random.default_rng(0), (-4, 0), size_px=260).pixels
    for time in times:
        noise = np.random.default_rng(int(time)).normal(0, 0.02 * pixels.std(), pixels.shape)
        name = f"OD_{time}_X4.0T_Y0.0_Z30.0_FAKELAST_Fakefirst_ZQ7731.png"
        shot = (pixels + noise).clip(1, pixels.max()).astype(pixels.dtype)
        Image.fromarray(shot).save(folder / name, pnginfo=metadata)
    request = ImportRequest(
        folder_files(actor, folder.parent), Details(um_per_px=0.7726), None, sheet
    )
    report = run_import(actor, request)
    drain(actor.store, workers=0)
    return report


@pytest.fixture(scope="session")
def imported_folder(empty_store_folder, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("imported")
    with closing(open_store(shutil.copytree(empty_store_folder, scratch / "data"))) as store:
        actor = Actor(store, "FAKE importer", Role.ADMINISTRATOR)
        import_shots(actor, scratch, ["20240131093000", "20240301093000"], SHEET.encode())
    return store.folder


@pytest.fixture
def imported(store, imported_folder):
    """Fill the store with two analysed visits of one eye, 30 days apart."""
    store.close()
    shutil.copytree(imported_folder, store.folder, dirs_exist_ok=True)
