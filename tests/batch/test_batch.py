import json
import os
import zipfile
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image as PillowImage
from typer.testing import CliRunner

from aocore.batch import analysing
from aocore.batch.analysing import BatchOptions, analyse_files
from aocore.batch.inputs import what_differs
from aocore.cli import build_app
from aocore.errors import InputError
from aocore.io.images import png_bytes, read_picture, read_shape
from aocore.io.intake import read_image_file
from aocore.io.results import unique_names, zip_bytes
from aocore.io.scales import GivenScale
from aocore.io.sources import sha256_of
from aocore.simulation.samples import simulated_tile
from tests.fixtures.camera import use_small_camera

STEM = "OD_20240131093000_X4.0T_Y0.0_Z30.0"
SCALE = BatchOptions(given=GivenScale(0.7726))


@pytest.fixture(scope="module")
def pixels():
    return simulated_tile(np.random.default_rng(0), size_px=260).pixels


def analyze(*arguments):
    arguments = ["analyze", *map(str, arguments)]
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


def summary_of(out):
    return pd.read_csv(out / "summary.csv", keep_default_na=False, na_values=[""])


@pytest.fixture
def small_camera(monkeypatch):
    use_small_camera(monkeypatch)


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
    assert {"density_low_per_mm2", "density_high_per_deg2", "spacing_um"} <= set(windows)
    assert (windows.density_per_mm2.notna() == (windows.status == "measured")).all()
    assert read_image_file(out / "tile" / "restored.tif").scale.um_per_px == 0.7726
    viewable = read_picture(out / "tile" / "restored.png").grey()
    assert viewable.dtype == np.uint8
    assert np.corrcoef(viewable.ravel(), restored.ravel())[0, 1] > 0.99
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
    analyze(tmp_path, "--out", tmp_path / "r1", "--um-per-px", 0.7726, "--metricks")
    second = analyze(tmp_path, "--out", tmp_path / "r2", "--um-per-px", 0.7726)
    assert summary_of(tmp_path / "r2").image.tolist() == ["tile"]
    assert "a result that aocore wrote" in second.output

    analyze(tmp_path, "--out", tmp_path / "r2")
    assert "scale of this image is not known" in summary_of(tmp_path / "r2").message[0]
    assert not (tmp_path / "r2" / "tile").exists()


def test_a_second_batch_keeps_the_first_one_listed(tmp_path, pixels):
    out = tmp_path / "out"
    for number, name in enumerate(("=a", "007", "b", "b")):
        image = save(tmp_path / str(number) / f"{name}.png", pixels[number : number + 100, :100])
        last = analyze(image, "--out", out, "--um-per-px", 0.7726, "--metricks")
    summary = summary_of(out)
    assert summary.image.tolist() == ["b", "007", "'=a"]
    assert summary.density_per_mm2.notna().all()
    assert summary.message[1] == "From an earlier run into this folder."
    assert "b: it replaced an earlier run's results" in last.output
    assert len((out / "metricks" / "scales.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("own", ["summary.csv", "tile/windows.csv", "metricks/tile.tif"])
def test_no_file_of_the_users_is_overwritten(tmp_path, pixels, own):
    image, out = save(tmp_path / "tile.png", pixels[:100, :100]), tmp_path / "out"
    save(out / own, b"mine")
    with pytest.raises(InputError, match="will not be overwritten"):
        analyze(image, "--out", out, "--um-per-px", 0.7726, "--metricks")
    assert [file.read_bytes() for file in out.rglob("*.*")] == [b"mine"]


def test_every_file_is_accounted_for_and_names_can_be_neutral(tmp_path, pixels, monkeypatch):
    folder, out = tmp_path / "in", tmp_path / "out"
    PillowImage.fromarray((pixels[:100, :100] >> 8).astype(np.uint8)).save(
        save(folder / "FAKELAST.jfif", b""), "JPEG"
    )
    for stray in ("FAKELAST.gif", ".hidden.png", "locked/tile.png"):
        save(folder / stray, b"x")
    scandir = os.scandir

    def refuse_locked(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    result = analyze(folder, "--out", out, "--um-per-px", "0,7726", "--neutral-names")
    assert result.exit_code == 1
    assert "locked: it is a folder that cannot be opened" in result.output
    assert "1 file (.gif): it is not an image" in result.output
    assert summary_of(out).status.tolist() == ["ok"]
    assert "FAKE" not in result.output + str(list(out.rglob("*"))) + str(summary_of(out).values)

    result = analyze(folder, "--out", out, "--um-per-px", 0.7726, "--list-files")
    assert all(result.output.count(f"{path}") == 1 for path in folder.iterdir())
    assert "--neutral-names" in result.output


def test_an_export_gets_one_scale_whatever_lies_beside_it(tmp_path, pixels, small_camera):
    export = save(tmp_path / "in" / "OD_20240131093000_X2.0T_Y0.0_Z30.0.png", pixels)
    for number in range(2):
        out = tmp_path / f"out{number}"
        analyze(export.parent, "--out", out, "--um-per-px=0.85", "--restore=none", "--mirror-x")
        first = summary_of(out).iloc[0]
        assert (first.um_per_px, first.scale_source) == (0.85, "given")
        save(export.with_name("other.png"), pixels[:100, :100])
    windows = pd.read_csv(out / export.stem / "windows.csv")
    assert windows.x_px[windows.eccentricity_deg.idxmin()] < 100  # Unmirrored, it is on the right.

    result = analyze(export, "--out", out, "--um-per-px=1.55", "--restore=none")
    assert "1.55 µm per pixel, was not used" in result.output
    first = summary_of(out).iloc[0]
    assert (first.scale_source, round(first.um_per_px, 4)) == ("assumed-24mm", 0.7726)
    assert np.isnan(first.density_per_mm2)
    assert first.density_per_deg2 > 0


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("OS_20240131093100_X2.0T_Y0.0_Z30.0_FAKEA_One_1", "both eyes"),
        (f"{STEM}_FAKEB_Two_2", "one"),
    ],
)
def test_an_axial_length_is_one_eyes(tmp_path, other, cause):
    for stem in (f"{STEM}_FAKEA_One_1", other):
        (tmp_path / f"{stem}.png").touch()
    with pytest.raises(InputError, match=f"{cause}.*subject sheet"):
        analyze(tmp_path, "--out", tmp_path / "out", "--axial-length", 23)


@pytest.mark.parametrize("name", ["", "_ANON_Anon"])
def test_folders_and_a_pause_tell_apart_patients_who_are_not_identified(tmp_path, name):
    first, soon, later = (
        tmp_path / folder / f"OD_2024013109{minute}00_X4.0T_Y0.0_Z30.0{name}.png"
        for folder, minute in (("P01", 30), ("P01 retakes", 32), ("P02", 42))
    )
    assert what_differs([first, soon]) is None
    assert "more than one patient" in what_differs([first, later])


def test_regions_are_measured_against_the_true_cones(tmp_path):
    tile = simulated_tile(np.random.default_rng(0), size_px=260)
    table = b"name,x_px,y_px,width_px,height_px\nA,20,30,200,150\noff,900,0,50,50\n"
    options = ["--um-per-px", 0.7726, "--regions", save(tmp_path / "regions.csv", table)]
    analyze(save(tmp_path / "a.png", tile.pixels), "--out", tmp_path / "out", *options)
    regions = pd.read_csv(tmp_path / "out" / "a" / "regions.csv", index_col="region")
    assert ",".join(regions).startswith(
        "area_mm2,density_per_mm2,density_low_per_mm2,density_high_per_mm2,"
        "overall_density_per_mm2,spacing_um,measured_share,no_cones_share"
    )
    x, y = tile.scene.cones_xy.T
    count = np.count_nonzero((abs(x - 119.5) < 100) & (abs(y - 104.5) < 75))
    area_mm2 = 200 * 150 * 0.7726e-3**2
    assert regions.area_mm2["A"] == pytest.approx(area_mm2, rel=1e-3)
    assert regions.density_per_mm2["A"] == pytest.approx(count / area_mm2, rel=0.05)
    assert np.isnan(regions.density_per_mm2["off"])


def test_metricks_own_formula_gives_our_density_beside_an_unmeasurable_part(tmp_path, pixels):
    spoilt = pixels.copy()
    spoilt[:90, :130] = np.random.default_rng(0).normal(pixels.mean(), 30, (90, 130))
    out = tmp_path / "out"
    analyze(save(tmp_path / "a.png", spoilt), "--out", out, "--um-per-px", 0.7726, "--metricks")
    crops = pd.read_csv(out / "a" / "metricks-crops.csv")
    assert ((crops.x_px >= 130) | (crops.y_px >= 90)).all()
    assert 0.4 < (crops.width_px * crops.height_px).sum() / spoilt.size < 0.85
    for name in crops.name:
        area_mm2 = np.prod(read_shape(out / "metricks" / f"{name}.tif")) * 0.7726e-3**2
        count = len(np.loadtxt(out / "metricks" / f"{name}_coords.csv", delimiter=","))
        assert count / area_mm2 == pytest.approx(summary_of(out).density_per_mm2[0], rel=0.06)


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
    in_threads = analyse_files(files, tmp_path / "a", SCALE, workers=2).rows
    monkeypatch.setattr(analysing, "MOST_THREADS", 1)
    in_processes = analyse_files(files, tmp_path / "b", SCALE, workers=2).rows
    pd.testing.assert_frame_equal(pd.DataFrame(in_threads), pd.DataFrame(in_processes))


def test_a_mistyped_value_is_refused_before_any_work():
    with pytest.raises(InputError, match="axial length"):
        GivenScale(axial_length_mm=2.4)


def test_folder_names_are_valid_and_distinct_everywhere():
    names = ["a", "A", "a-2", "..", "nul", "x:y", "summary.csv", ""]
    expected = ["a", "A-3", "a-2", "._", "_nul", "x_y", "summary.csv-2", "image"]
    assert unique_names(names) == expected


def test_the_zip_holds_the_files():
    files = {"a/cones.csv": b"x", "a/quality.png": b"y"}
    with zipfile.ZipFile(BytesIO(zip_bytes(files))) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == files
