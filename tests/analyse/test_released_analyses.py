"""Analyses that the first release stored stay readable until they are computed again."""

import io
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aocore.quality.areas import measure_area
from aocore.quality.columns import WINDOW_COLUMNS
from aocore.quality.model import shipped_model
from aocore.quality.windows import measure_windows
from aocore.store.analysis_files import unpack_network_output, unpack_windows

ARCHIVE = Path(__file__).parents[1] / "promises" / "stores" / "7d59569.tar.xz"


@pytest.fixture(scope="module")
def results():
    with tarfile.open(ARCHIVE) as archive:
        files = [
            archive.extractfile(m).read() for m in archive if m.isfile() and "/files/" in m.name
        ]
    arrays = [np.load(io.BytesIO(data)) for data in files if data.startswith(b"PK")]
    found = [one for one in arrays if "evidence" in one and "windows" in one]
    assert found
    return found[:4]


def test_their_windows_keep_their_grades_and_densities_and_have_no_interval(results):
    # Its weights belong to today's network, so they must not touch the old features.
    site_model = replace(shipped_model(), bias=-1e4)
    for arrays in results:
        stored = pd.read_parquet(io.BytesIO(arrays["windows"].tobytes()))
        read = unpack_windows(arrays)
        centres_xy = read[["x_px", "y_px"]].to_numpy()
        again = measure_windows(unpack_network_output(arrays), centres_xy, site_model)
        for table in (read, again):
            assert set(WINDOW_COLUMNS) <= set(table)
            assert table.density_low_per_deg2.isna().all()
            for column in ("category", "cone_count", "density_per_mm2", "density_per_deg2"):
                np.testing.assert_allclose(table[column], stored[column])


def test_their_areas_can_be_measured(results):
    wholes = [measure_area(unpack_network_output(arrays)) for arrays in results]
    counts = [unpack_windows(arrays).cone_count for arrays in results]
    assert any(whole.cone_count for whole in wholes)
    for whole, count in zip(wholes, counts, strict=True):
        assert whole.measured_share == pytest.approx(count.notna().mean(), abs=0.15)
