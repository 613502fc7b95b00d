import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError
from aocore.io.images import read_picture


def montage(*arguments):
    return CliRunner().invoke(
        build_app(), ["montage", *map(str, arguments)], catch_exceptions=False
    )


def test_writes_the_picture_and_each_tiles_place_despite_a_bad_file(real_data, tmp_path):
    for number in (1, 2):
        shutil.copy(real_data / "tiles" / f"tile-{number}.tif", tmp_path)
    (tmp_path / "empty.png").touch()
    for _ in range(2):  # The second run must not take the first one's montage for a tile.
        result = montage(tmp_path, "--out", tmp_path / "out", "--um-per-px", 0.7726)
    assert result.exit_code == 1
    tiles = pd.read_csv(tmp_path / "out" / "tiles.csv", index_col="image")
    assert tiles.columns[:4].tolist() == ["x_px", "y_px", "rotation_deg", "matched"]
    assert tiles["matched"].to_dict() == {"empty": 0, "tile-1": 1, "tile-2": 1}
    first, second = tiles.loc[["tile-1", "tile-2"], ["x_px", "y_px"]].to_numpy()
    assert second - first == pytest.approx((278, -22), abs=2)
    x, y = np.rint(first).astype(int)
    placed = tifffile.imread(tmp_path / "out" / "montage.tif")[y + 200 : y + 400, x + 50 : x + 250]
    own = read_picture(tmp_path / "tile-1.tif").grey()[200:400, 50:250]
    assert np.corrcoef(placed.ravel(), own.ravel())[0, 1] > 0.95


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ("OS_20240131093100_X2.0T_Y0.0_Z30.0_FAKEA_One_1.png", "both eyes"),
        ("OD_20240131093100_X2.0T_Y0.0_Z30.0_FAKEB_Two_2.png", "more than one patient"),
        ("FAKEA_One_19700203_F/OD_20240131093100_X2.0T_Y0.0_Z30.0.png", "more than one patient"),
        ("OD_20240201093100_X2.0T_Y0.0_Z30.0_FAKEA_One_1.png", "more than one date"),
    ],
)
def test_tiles_of_two_eyes_patients_or_dates_are_refused(tmp_path, other, cause):
    for name in ("FAKEA_One_19550101_F/OD_20240131093000_X0.0_Y0.0_Z30.0_FAKEA_One_1.png", other):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=cause):
        montage(tmp_path, "--out", tmp_path / "out")


def test_a_montage_of_the_users_own_is_not_overwritten(real_data, tmp_path):
    (tmp_path / "montage.tif").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"montage\.tif that is not aocore's"):
        montage(real_data / "tiles", "--out", tmp_path, "--um-per-px", 0.7726)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"mine"]


def test_tiles_of_unknown_scale_ask_for_it(real_data, tmp_path):
    with pytest.raises(InputError, match="scale"):
        montage(real_data / "tiles", "--out", tmp_path)
