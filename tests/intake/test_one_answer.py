"""The same file gives the same answer by the command line, Upload, Check, Import and Python."""

import shutil
from contextlib import closing
from pathlib import PurePath

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import aocore
from aocore.cli import build_app
from aocore.io.images import png_bytes, tiff_bytes
from aocore.io.intake import read_image_file
from aocore.io.scales import GivenScale
from aocore.services.analyse.analyses import analyse_image
from aocore.services.auth.access import local_actor
from aocore.services.check.checked_shots import check_shot
from aocore.services.check.sittings import sitting_of
from aocore.services.intake import uploads
from aocore.simulation.samples import simulated_tile
from aocore.store.tables import Image
from aocore.validation.frames import simulate_stack
from tests.fixtures.camera import SIDE_PX, use_small_camera
from tests.fixtures.patients import rows

CROP_UM_PER_PX = 0.8
FIGURES = ["um_per_px", "usable_share", "density_per_mm2", "density_per_deg2", "measured_share"]
WORDS = ["scale_source", "kind", "verdict", "verdict_reason", "sha256"]
WINDOWS = ["x_px", "y_px", "category", "density_per_mm2", "density_per_deg2", "spacing_um"]
# Each file's kind, the source of its scale and its verdict, in the order that they are imported.
EXPECTED = {
    "crop.png": ("window", "given", "keep"),
    "OD_20240131093000_X4.0T_Y0.0_Z30.0_FAKEA_One_1.png": ("tile", "assumed-24mm", "keep"),
    "OD_20240131093100_X4.0N_Y0.0_Z30.0_FAKEA_One_1.tif": ("tile", "assumed-24mm", "keep"),
    "OD_20240131093200_X8.0T_Y0.0_Z70.0_FAKEA_One_1.png": ("tile", "assumed-24mm", "keep"),
    "OD_20240131093300_X0.0T_Y0.0_Z250.0_FAKEA_One_1.png": ("vessels", "assumed-24mm", "not-cones"),
}


@pytest.fixture
def files(tmp_path, monkeypatch):
    use_small_camera(monkeypatch)
    rng = np.random.default_rng(0)
    tile, far, vessels = (
        simulated_tile(rng, (x_deg, 0), SIDE_PX, rms_um).pixels
        for x_deg, rms_um in ((4, 0.05), (8, 0.05), (0, 0.6))
    )
    stack = tiff_bytes(simulate_stack(rng, 10, SIDE_PX // 2, noise=0.05).frames)
    contents = [png_bytes(tile[:70, :70]), png_bytes(tile), stack, *map(png_bytes, (far, vessels))]
    (tmp_path / "in").mkdir()
    for name, data in zip(EXPECTED, contents, strict=True):
        (tmp_path / "in" / name).write_bytes(data)
    return {tmp_path / "in" / name: None if "OD" in name else CROP_UM_PER_PX for name in EXPECTED}


def command(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def stored_answer(actor, image_id):
    analyse_image(actor, image_id)
    result = uploads.image_result(actor, image_id)
    return result.summary, result.windows


def by_command(files, folder):
    for file, um_per_px in files.items():
        command(
            "analyze", file, "--out", folder, *(["--um-per-px", um_per_px] if um_per_px else [])
        )
        summary = pd.read_csv(folder / "summary.csv").iloc[0]
        yield summary, pd.read_csv(folder / summary["image"] / "windows.csv")


def by_upload(files, actor):
    for file, um_per_px in files.items():
        upload = uploads.upload(actor, file.read_bytes(), file.name, um_per_px)
        yield stored_answer(actor, upload.image_id)


def by_check(files, actor):
    for file, um_per_px in files.items():
        read = read_image_file(file, given=GivenScale(um_per_px))
        image_id = check_shot(actor, read, PurePath(file.name))
        summary, windows = stored_answer(actor, image_id)
        on_screen = sitting_of(actor, image_id).latest.verdict
        yield summary | {"verdict": on_screen.decision, "verdict_reason": on_screen.reason}, windows


def by_import(files, actor):
    form = ["--patient-id=2", "--eye=OS", "--date=2024-01-30", f"--um-per-px={CROP_UM_PER_PX}"]
    command("import", next(iter(files)).parent, *form)
    for image in sorted(rows(actor.store, Image), key=lambda image: image.taken_at):
        yield stored_answer(actor, image.id)


def test_five_kinds_of_file_through_every_door(
    files, actor, empty_store_folder, tmp_path, monkeypatch
):
    monkeypatch.setattr("aocore.services.jobs.workers.cpu_count", lambda: 1)
    uploader, operator = (
        local_actor(shutil.copytree(empty_store_folder, tmp_path / name)) for name in "ab"
    )
    with closing(uploader.store), closing(operator.store):
        doors = {
            "command": list(by_command(files, tmp_path / "out")),
            "upload": list(by_upload(files, uploader)),
            "check": list(by_check(files, operator)),
            "import": list(by_import(files, actor)),
        }
    in_python = [aocore.analyse(file, um_per_px=um_per_px) for file, um_per_px in files.items()]

    found = [(result.kind, result.scale.source, result.verdict.decision) for result in in_python]
    assert found == list(EXPECTED.values())
    assert all(result.windows["cone_count"].notna().any() for result in in_python[:-1])
    for door, answers in doors.items():
        for result, (summary, windows) in zip(in_python, answers, strict=True):
            wanted = result.summary
            assert [summary[name] for name in WORDS] == [wanted[name] for name in WORDS], door
            for ours, theirs in (
                ([summary[name] for name in FIGURES], [wanted[name] for name in FIGURES]),
                (windows[WINDOWS].to_numpy(float), result.windows[WINDOWS].to_numpy(float)),
            ):
                np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-4, err_msg=door)
