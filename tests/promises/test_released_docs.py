"""The Python examples and the commands in the manual of commit 7d59569 still work as it says."""

import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.simulation.samples import simulated_tile

EXPORT = "OD_20240131093000_X4.0T_Y0.0_Z30.0"
PYTHON_EXAMPLES = """
import numpy as np

from aocore.analysis import analyse
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.simulation.samples import simulated_tile

pixels = simulated_tile(np.random.default_rng(0), size_px=400).pixels  # or your own 2-D array
result = analyse(RetinalImage.from_array(pixels, Scale(um_per_px=0.7726)))

print(f"{result.usable_share:.0%} of windows show cones throughout")
print(result.windows[["x_px", "y_px", "category", "cause", "density_per_mm2"]])
restored = result.restoration.pixels

from aocore.restoration import restore

image = RetinalImage.from_array(pixels, Scale(um_per_px=0.7726))
result = restore(image, "auto")  # image is a RetinalImage
result.pixels  # float32, in the input's size and grey scale
result.strehl  # None if there was nothing to estimate from
result.note  # where and why restoration held back
"""
OPTIONS = {
    "serve": "--port --address --cert --key --host",
    "demo": "--port",
    "analyze": "--out --um-per-px --axial-length --restore --grader --metricks --scale-table "
    "--use-coords --mirror-x --mirror-y --workers",
    "montage": "--out --um-per-px",
    "import": "--subjects --images --patient-id --eye --date --um-per-px --dry-run",
    "export": "--out --excel --cone-metrics",
    "validate": "--only --out",
    "train": "--out --seed",
}
SUMMARY_COLUMNS = (
    "status message sha256 um_per_px scale_source usable_share verdict verdict_reason "
    "contrast_before contrast_after sharpness_before sharpness_after windows windows_with_density "
    "windows_sharp_no_cones density_per_mm2 density_per_deg2 note"
)


@pytest.fixture(scope="module")
def pixels():
    return simulated_tile(np.random.default_rng(0), size_px=300, rms_um=0.04).pixels


@pytest.fixture(autouse=True)
def in_a_clinics_folder(store, pixels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("export").mkdir()
    Path("crops").mkdir()
    whole = np.pad(pixels, 600, mode="symmetric")
    Image.fromarray(whole).save(f"export/{EXPORT}_FAKELAST_Fake_007.png", compress_level=0)
    Image.fromarray(pixels[:96, :96]).save("crops/crop.png")
    tifffile.imwrite("field.tif", pixels)


def run(command, typed=None):
    result = CliRunner().invoke(build_app(), shlex.split(command), typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def header(path):
    return ",".join(pd.read_csv(path).columns)


def test_the_python_examples_run(capsys):
    names = {}
    exec(PYTHON_EXAMPLES, names)
    assert "% of windows show cones throughout" in capsys.readouterr().out
    assert names["restored"].shape == names["result"].pixels.shape == (400, 400)
    assert names["result"].pixels.dtype == np.float32
    assert 0 < names["result"].strehl <= 1


def test_every_command_keeps_its_options():
    commands = get_command(build_app()).commands
    for name, options in OPTIONS.items():
        assert set(options.split()) <= {o for p in commands[name].params for o in p.opts}, name
    assert {"add", "list", "role", "password", "remove"} <= commands["users"].commands.keys()
    assert {"create", "verify", "mend", "recover"} <= commands["backup"].commands.keys()
    assert "--help" in run("train survey grading cifar blur_network psf_forest --out new --help")


def test_analyze_writes_the_result_folder():
    run("analyze export/ --out results --axial-length 23.4")
    summary = pd.read_csv("results/summary.csv")
    assert set(SUMMARY_COLUMNS.split()) <= set(summary)
    assert summary.loc[0, ["status", "scale_source", "verdict"]].tolist() == [
        "ok",
        "bennett",
        "keep",
    ]
    folder = Path("results", EXPORT)
    assert header(folder / "windows.csv").startswith(
        "x_px,y_px,category,cause,lape,density_per_mm2,density_per_deg2"
    )
    assert header(folder / "cones.csv") == "x_px,y_px,measurable"
    restored = tifffile.imread(folder / "restored.tif")
    assert (restored.shape, restored.dtype) == ((1500, 1500), np.float32)
    assert (folder / "quality.png").is_file()
    assert summary.sha256[0] in json.dumps(json.loads((folder / "provenance.json").read_bytes()))


def test_analyze_takes_other_images_and_raw_frames(pixels):
    noise = np.random.default_rng(0).normal(0, 0.2 * pixels.std(), (4, 300, 300))
    tifffile.imwrite("frames.tif", (pixels + noise).astype(np.float32), photometric="minisblack")
    run("analyze field.tif frames.tif --out results --um-per-px 0.7726 --metricks")
    assert pd.read_csv("results/summary.csv").density_per_mm2.notna().all()
    assert header("results/frames/frames.csv") == "frame,status,x_px,y_px,rotation_deg"
    assert any(Path("results/metricks").glob("field*_coords.csv"))


def test_montage_writes_the_picture_and_its_tiles():
    run(f"montage export/{EXPORT}_FAKELAST_Fake_007.png --out montage")
    assert header("montage/tiles.csv").startswith(
        "image,x_px,y_px,rotation_deg,matched,status,message"
    )
    assert tifffile.imread("montage/montage.tif").shape == (1500, 1500)


def test_import_export_accounts_and_backups():
    sheet = {"patient_id": ["007"], "eye": ["OD"], "visit_date": ["2024-01-31"]}
    pd.DataFrame(sheet | {"axial_length_mm": [23.4]}).to_excel("subjects.xlsx", index=False)
    pd.DataFrame(sheet | {"axial_length_mm": [24.1]}).to_excel("corrected.xlsx", index=False)
    run("import export/ --dry-run")
    run("import export/ --subjects subjects.xlsx")
    run("import --subjects corrected.xlsx")
    run("import crops/ --patient-id 008 --eye OD --date 2024-01-31 --um-per-px 0.7726")
    run("export --out tables --cone-metrics")
    names = "subjects visits images windows grades codebook cone_metrics"
    assert set(names.split()) <= {path.stem for path in Path("tables").glob("*.csv")}
    assert pd.read_csv("tables/visits.csv").axial_length_mm.dropna().tolist() == [24.1]
    assert {"metric", "value", "unit"} <= set(pd.read_csv("tables/cone_metrics.csv"))

    run("users add FAKE --role administrator", "a fake password\n" * 2)
    assert "FAKE" in run("users list")
    Path("backups").mkdir()
    run("backup create backups")
    [backup] = Path("backups").glob("aocore-*")
    run(f"backup verify {backup.as_posix()}")


def test_stats_prints_its_tables():
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(30), 10)
    windows = {"subject": subject, "age": 30 + subject, "group": np.array(["a", "b"])[subject % 2]}
    pd.DataFrame(windows | {"category": rng.integers(2, 4, 300)}).to_csv("windows.csv", index=False)
    printed = run(
        "stats factors windows.csv --outcome category --subject subject --factor age "
        "--categorical group"
    )
    assert printed.startswith("term,estimate,se,odds_ratio,ci_low,ci_high,p")
    assert "age" in pd.read_csv(io.StringIO(printed)).term.tolist()

    ratings = {"window": np.arange(60) // 2, "grader": ["a", "b"] * 30}
    pd.DataFrame(ratings | {"category": rng.integers(1, 4, 60)}).to_excel(
        "ratings.xlsx", index=False
    )
    printed = run("stats agreement ratings.xlsx")
    assert printed.startswith("statistic,grader_a,grader_b,value,ci_low,ci_high")
