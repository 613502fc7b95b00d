import json
from pathlib import Path, PurePosixPath

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.errors import InputError
from aocore.io.folders import LeftOut, files_in, sort_files
from aocore.io.result_folder import LIST_FILE, write_results
from aocore.io.spreadsheets import workbook_bytes

PROVENANCE = {"sha256": "0", "scale": {}, "version": "0.1.0", "grading_model": "shipped"}
# As version 0.1.0 began each file.
RELEASED = {
    "summary.csv": b"image,status,message,um_per_px,scale_source,usable_share,verdict,contrast\n",
    "a/provenance.json": json.dumps(PROVENANCE).encode(),
    "a/restored.tif": b"x",
    "a/quality.png": b"x",
    "metricks/scales.csv": b"a,24,375\n",
    "metricks/a.tif": b"x",
    "metricks/a_coords.csv": b"1,1\n",
    "tiles.csv": b"image,x_px,y_px,rotation_deg,matched,status,message\n",
    "montage.tif": b"x",
    "codebook.csv": b"table,column,unit,meaning,empty_when\n",
    "subjects.csv": b"subject,eyes,visits,follow_up_days,group,age,simulated\n",
    "cone_metrics.csv": b"subject,visit_id,locus,position\n",
    "cohort.xlsx": workbook_bytes(dict.fromkeys(["provenance", "codebook"], pd.DataFrame())),
}


def put(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)


def test_the_first_releases_results_are_passed_over_and_replaced(tmp_path):
    put(tmp_path, RELEASED | {"a/mine.png": b"mine", "visits.csv": b"mine"})
    images, left_out = sort_files({file: file for file in files_in(tmp_path)})
    assert images == [tmp_path / "a" / "mine.png"]
    assert {tmp_path / name for name in RELEASED} == {
        path for path, why in left_out.items() if why is LeftOut.RESULT
    }
    for name in RELEASED:
        write_results(tmp_path, {name: b"new"})
    assert {(tmp_path / name).read_bytes() for name in RELEASED} == {b"new"}
    with pytest.raises(InputError, match=r"visits\.csv that is not aocore's"):
        write_results(tmp_path, {"visits.csv": b"new"})


def test_an_edited_result_is_neither_replaced_nor_removed(tmp_path):
    write_results(tmp_path, {"a.csv": b"1", "b.csv": b"1", "c.csv": b"1"})
    (tmp_path / "b.csv").write_bytes(b"edited")
    with pytest.raises(InputError, match="has been changed"):
        write_results(tmp_path, {"a.csv": b"2", "b.csv": b"2"})
    assert (tmp_path / "a.csv").read_bytes() == b"1"
    write_results(tmp_path, {"a.csv": b"3"}, replacing=["a.csv", "b.csv", "c.csv"])
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "b.csv", LIST_FILE}


def test_a_write_that_a_full_disk_cut_off_can_be_repeated(tmp_path, monkeypatch):
    write_results(tmp_path, {"a.csv": b"1", "b.csv": b"1"})
    write_bytes = Path.write_bytes

    def fill_disk(path, data):
        if data == b"too much":
            write_bytes(path, data[:3])
            raise OSError(28, "No space left on device")
        write_bytes(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_disk)
        with pytest.raises(InputError, match="No space"):
            write_results(tmp_path, {"a.csv": b"2", "b.csv": b"too much"})
    write_results(tmp_path, {"a.csv": b"3", "b.csv": b"3"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", LIST_FILE, "b.csv"]


NAMES = ["a.png", "a.mpg", "b.mpg", ".a.png", "notes.txt", "restored.tif", "provenance.json"]


@given(st.sets(st.tuples(st.sampled_from(["", "x", "x/y"]), st.sampled_from(NAMES))))
def test_each_uploaded_file_is_an_image_or_has_a_reason(names):
    files = {PurePosixPath(*name): RELEASED["a/provenance.json"] for name in names}
    images, left_out = sort_files(files)
    assert sorted([*images, *left_out]) == sorted(files)
    for path in files:
        if path.name == "restored.tif":
            assert (path in images) == (path.with_name("provenance.json") not in files)
