import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.montage.layout import Layout, Tile
from aocore.montage.lighting import even_light, evenly_lit_montage
from aocore.registration import Pose
from aocore.validation.datasets import flood_field
from aocore.validation.montage import seam_steps, unevenly_lit_tiles

GRAIN = np.random.default_rng(0).uniform(80, 120, (400, 400)).astype(np.float32)


@pytest.mark.parametrize("step_px", [200, 280])
def test_seams_between_vignetted_tiles_of_twofold_gain_are_gone(real_data, step_px):
    field = flood_field(real_data).astype(np.float32)
    layout, rasters = unevenly_lit_tiles(field, np.random.default_rng(1), 320, step_px)
    true_pixels = layout.compose(rasters.__getitem__, dtype=np.float32)
    assert seam_steps(layout, true_pixels, field).max() > 1
    assert seam_steps(layout, evenly_lit_montage(layout, rasters), field).max() < 0.2


def test_the_command_writes_a_calibrated_even_montage_beside_the_true_one(real_data, tmp_path):
    field = flood_field(real_data)[100:400, 100:600].astype(np.float32)
    tifffile.imwrite(tmp_path / "a.tif", field[:, :300])
    tifffile.imwrite(tmp_path / "b.tif", 2 * field[:, 200:])
    arguments = ["montage", str(tmp_path), f"--out={tmp_path / 'out'}", "--um-per-px=1.6"]
    assert CliRunner().invoke(build_app(), arguments, catch_exceptions=False).exit_code == 0
    gains = {}
    for name in ("montage.tif", "montage-even.tif"):
        with tifffile.TiffFile(tmp_path / "out" / name) as tiff:
            assert tiff.pages.first.resolution == pytest.approx((1 / 1.6, 1 / 1.6))
            assert tiff.imagej_metadata["unit"] == "um"
            gain = tiff.asarray()[20:280, 20:480].mean(axis=0) / field[20:280, 20:480].mean(axis=0)
        gains[name] = np.abs(np.log(gain[8:] / gain[:-8])).max()
    assert gains["montage.tif"] == pytest.approx(np.log(2), abs=0.02)
    assert gains["montage-even.tif"] < np.log(1.2)


def test_an_even_retina_comes_out_even_with_its_own_grain():
    layout, rasters = unevenly_lit_tiles(GRAIN, np.random.default_rng(0), 240, 160)
    picture = evenly_lit_montage(layout, rasters)
    blocks = picture.reshape(10, 40, 10, 40).mean(axis=(1, 3))
    assert blocks.max() / blocks.min() < 1.15
    assert np.corrcoef(picture.ravel(), GRAIN.ravel())[0, 1] > 0.95


def test_a_dark_lesion_stays_dark_and_a_gap_stays_empty():
    pixels = GRAIN.copy()
    pixels[120:280, 120:280] /= 2
    pixels[:30, :50] = 0
    picture = evenly_lit_montage(Layout((Tile(Pose(), pixels.shape),)), [pixels])
    assert picture[130:270, 130:270].mean() / picture[300:].mean() == pytest.approx(0.5, abs=0.05)
    assert ((picture == 0) == (pixels == 0)).all()


def test_tiles_stretched_to_different_black_levels_get_one_contrast():
    layout = Layout((Tile(Pose(), (400, 240)), Tile(Pose(160, 0), (400, 240))))
    picture = evenly_lit_montage(layout, [GRAIN[:, :240], GRAIN[:, 160:] - 50])
    assert picture[:, :160].std() == pytest.approx(picture[:, 240:].std(), rel=0.1)


def test_pixels_around_zero_keep_their_detail():
    [light] = even_light(Layout((Tile(Pose(), GRAIN.shape),)), [GRAIN - 100])
    assert np.corrcoef(light.evened(GRAIN - 100).ravel(), GRAIN.ravel())[0, 1] > 0.99
