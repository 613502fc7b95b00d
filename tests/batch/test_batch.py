import json
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

from aocore.batch import analysing
from aocore.batch.analysing import BatchOptions, analyse_files
from aocore.cli import build_app
from aocore.errors import InputError
from aocore.io.images import png_bytes, read_shape
from aocore.io.results import unique_names, zip_bytes
from aocore.io.sources import sha256_of
from aocore.simulation.samples import simulated_tile

STEM = "OD_20240131093000_X4.0T_Y0.0_Z30.0"
SCALE = BatchOptions(um_per_px=0.7726)


@pytest.fixture(scope="module")
def pixels():
    return simulated_tile(np.random.default_rng(0), size_px=260).pixels


def analyze(*arguments):
    return CliRunner().invoke(build_app(), ["analyze", *map(str, arguments)])


def save(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data if isinstance(data, bytes) else png_bytes(data))
    return path


def test_the_result_folder(tmp_path, pixels):
    image = save(tmp_path / "in" / "tile.png", pixels[:200])
    save(tmp_path / "in" / "crop.png", pixels[:65, :65])
    out = tmp_path / "out"
    assert analyze(tmp_path / "in", "--out", out, "--um-per-px", 0.7726).exit_code == 0

    assert (
        (out / "summary.csv")
        .read_text()
        .startswith(
            "image,status,message,um_per_px,scale_source,usable_share,verdict,"
            "contrast_before,contrast_after,sharpness_before,sharpness_after"
        )
    )
    restored = tifffile.imread(out / "tile" / "restored.tif")
    assert (restored.dtype, restored.shape) == (np.float32, (200, 260))
    assert restored.mean() == pytest.approx(pixels[:200].mean(), rel=0.02)
    windows = pd.read_csv(out / "tile" / "windows.csv")
    assert ",".join(windows).startswith(
        "x_px,y_px,category,cause,lape,density_per_mm2,density_per_deg2"
    )
    assert (windows.x_px.max(), windows.y_px.max()) == (227, 167)
    assert windows.density_per_mm2[windows.category != 3].isna().all()
    assert len(pd.read_csv(out / "crop" / "windows.csv")) == 1
    cones = pd.read_csv(out / "tile" / "cones.csv")
    assert list(cones) == ["x_px", "y_px", "measurable"]
    assert cones.measurable.max() == 1
    assert read_shape(out / "tile" / "quality.png")[1] > 1000
    assert json.loads((out / "tile" / "provenance.json").read_text())["sha256"] == sha256_of(image)


def test_bad_files_get_their_cause_and_no_patient_is_named(tmp_path, pixels):
    files = {
        "empty": b"",
        "cut off": png_bytes(pixels)[:3000],
        "not an image": b"notes",
        "constant": np.full((100, 100), 7, np.uint8),
        "too small": pixels[:20, :20],
        "": pixels[:100, :100],
    }
    for number, content in enumerate(files.values()):
        folder = tmp_path / "in" / "FAKELAST_Fakefirst_19700203_F" / str(number)
        save(folder / f"{STEM}_FAKELAST_Fakefirst_007.png", content)
    out = tmp_path / "out"
    result = analyze(tmp_path / "in", "--out", out, "--um-per-px", 0.7726)

    summary = pd.read_csv(out / "summary.csv", keep_default_na=False)
    assert result.exit_code == 1
    assert summary.status.tolist() == ["error"] * 5 + ["ok"]
    assert summary.image.tolist() == [STEM, *(f"{STEM}-{n}" for n in range(2, 7))]
    assert all(cause in text for cause, text in zip(files, summary.message, strict=True))
    assert "FAKE" not in result.output + str(list(out.rglob("*")))
    assert not any(b"FAKELAST" in file.read_bytes() for file in out.rglob("*.*") if file.is_file())


def test_a_second_run_reads_no_results_and_leaves_no_stale_ones(tmp_path, pixels):
    save(tmp_path / "tile.png", pixels[:100, :100])
    analyse_files([tmp_path], tmp_path / "out", SCALE)
    (row,) = analyse_files([tmp_path], tmp_path / "out", BatchOptions())
    assert "scale of this image is not known" in row["message"]
    assert not list((tmp_path / "out" / "tile").iterdir())


def test_an_export_has_degrees_and_no_density_near_the_fovea(tmp_path, pixels):
    export = np.pad(pixels, (0, 1240), mode="symmetric")
    image = save(tmp_path / "OD_20240131093000_X2.0T_Y0.0_Z30.0.png", export)
    # No eye gives an export this scale, so it is taken to be for other images.
    (row,) = analyse_files([image], tmp_path / "out", BatchOptions(um_per_px=1.55))
    windows = pd.read_csv(tmp_path / "out" / image.stem / "windows.csv")
    assert (row["scale_source"], round(row["um_per_px"], 4)) == ("assumed-24mm", 0.7726)
    assert windows.density_per_mm2.isna().all()
    # Temporal retina is to the left in a right eye, so the fovea is at the right edge.
    near = np.hypot(windows.x_px - 1499.5, windows.y_px - 749.5) < 745
    assert windows.density_per_deg2[near].isna().all()
    assert windows.density_per_deg2[~near].notna().any()


def test_metricks_files_go_out_and_come_back(tmp_path, pixels):
    first, second = tmp_path / "first", tmp_path / "second"
    analyze(save(tmp_path / "a.png", pixels), "--out", first, "--um-per-px", 0.7726, "--metricks")
    coords = first / "metricks" / "a_coords.csv"
    marks = np.loadtxt(coords, delimiter=",")[::2]
    np.savetxt(coords, marks, delimiter=",")
    options = ["--scale-table", first / "metricks" / "scales.csv", "--use-coords"]
    assert analyze(first / "metricks", "--out", second, *options).exit_code == 0

    before, after = (pd.read_csv(out / "summary.csv").iloc[0] for out in (first, second))
    assert (after.um_per_px, after.scale_source) == (0.7726, "metricks")
    assert after.density_per_mm2 == pytest.approx(before.density_per_mm2 / 2, rel=0.1)
    assert len(pd.read_csv(second / "a" / "cones.csv")) == len(marks)


def test_processes_give_what_threads_give(tmp_path, pixels, monkeypatch):
    files = [save(tmp_path / f"{n}.png", pixels[n : n + 100, :100]) for n in range(2)]
    in_threads = analyse_files(files, tmp_path / "a", SCALE, workers=2)
    monkeypatch.setattr(analysing, "MOST_THREADS", 1)
    in_processes = analyse_files(files, tmp_path / "b", SCALE, workers=2)
    pd.testing.assert_frame_equal(pd.DataFrame(in_threads), pd.DataFrame(in_processes))


def test_a_mistyped_value_is_refused_before_any_work():
    with pytest.raises(InputError, match="axial length"):
        BatchOptions(axial_length_mm=2.4)


def test_folder_names_are_valid_and_distinct_everywhere():
    names = ["a", "A", "a-2", "..", "nul", "x:y", "summary.csv", ""]
    expected = ["a", "A-3", "a-2", "._", "_nul", "x_y", "summary.csv-2", "image"]
    assert unique_names(names) == expected


def test_the_zip_holds_the_files():
    files = {"a/cones.csv": b"x", "a/quality.png": b"y"}
    with zipfile.ZipFile(BytesIO(zip_bytes(files))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files


def test_an_export_keeps_its_own_scale_side_and_verdict(tmp_path, pixels):
    save(
        tmp_path / "in" / "OD_20240131093000_X2.0T_Y0.0_Z30.0.png",
        np.tile(pixels, (6, 6))[:1500, :1500],
    )
    save(tmp_path / "in" / "other.png", pixels)
    options = ("--um-per-px=0.9", "--restore=none", "--mirror-x")
    assert analyze(tmp_path / "in", "--out", tmp_path / "out", *options).exit_code == 0
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert summary.scale_source.tolist() == ["assumed-24mm", "given"]
    windows = pd.read_csv(tmp_path / "out" / summary.image[0] / "windows.csv")
    assert windows.x_px[windows.eccentricity_deg.idxmin()] < 100  # Unmirrored, it is on the right.
