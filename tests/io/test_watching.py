import os
import time
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aocore.io.watching import CATCH_UP_S, STALLED_S, FolderWatch


def encoded(kind="PNG"):
    stream = BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(1, 255, (99, 99), np.uint8)).save(
        stream, kind
    )
    return stream.getvalue()


PNG = encoded()


class Camera:
    """An export folder, watched by a clock that the test winds on."""

    def __init__(self, folder):
        self.folder = folder
        self.now_s = time.time()
        self.watch = FolderWatch(folder, lambda: self.now_s)

    def write(self, name, data=PNG, age_s=0):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        if age_s:
            for changed in (path, path.parent):
                os.utime(changed, (self.now_s - age_s,) * 2)
        return path

    def arrivals(self, seconds=1.0):
        found = []
        for _ in range(10):
            self.now_s += seconds / 10
            found.append(self.watch.poll())
        return [(arrival.path.name, arrival.data) for arrival in found if arrival]


@pytest.fixture
def camera(tmp_path):
    (tmp_path / "export").mkdir()
    return Camera(tmp_path / "export")


def test_only_recent_shots_are_caught_up(camera):
    camera.write("old/a.png", age_s=2 * CATCH_UP_S)
    camera.write("today/b.png", age_s=60)
    assert camera.arrivals() == [("b.png", PNG)]


def test_a_new_shot_comes_once_at_any_depth_whatever_its_date(camera):
    assert camera.arrivals() == []
    camera.write("patient/shot/a.PNG", age_s=2 * CATCH_UP_S)
    for stray in ("patient/shot/a.mpg", "notes.txt", "._a.png"):
        camera.write(stray)
    assert camera.arrivals() == [("a.PNG", PNG)]
    assert camera.arrivals(10 * CATCH_UP_S) == []


def test_a_shot_deep_in_a_long_quiet_folder_is_found(camera):
    camera.write("2020/patient/visit/old.png", age_s=2 * CATCH_UP_S)
    assert camera.arrivals(2 * CATCH_UP_S) == []
    camera.write("2020/patient/visit/new.png")
    assert camera.arrivals() == [("new.png", PNG)]


def test_a_shot_is_found_where_a_folders_time_never_changes(camera):
    old = camera.write("2020/patient/old.png", age_s=2 * CATCH_UP_S)
    frozen = {folder: folder.stat().st_mtime_ns for folder in old.parents[:2]}
    assert camera.arrivals(2 * CATCH_UP_S) == []
    for name in ("2020/patient/a.png", "2020/patient/shot/b.png"):
        camera.write(name)
        for folder, modified_ns in frozen.items():
            os.utime(folder, ns=(modified_ns, modified_ns))
        assert camera.arrivals() == [(Path(name).name, PNG)]
        assert camera.arrivals(CATCH_UP_S) == []


@pytest.mark.parametrize(
    ("name", "partial", "whole"),
    [
        ("a.png", b"", PNG),
        ("a.png", PNG[:5000], PNG),
        ("a.png", PNG[:-12], PNG),
        ("a.png", PNG[:5000].ljust(len(PNG), b"\0"), PNG),
        ("a.bmp", encoded("BMP")[:5000].ljust(len(encoded("BMP")), b"\0"), encoded("BMP")),
    ],
    ids=["empty", "half", "no trailer", "size claimed first", "bitmap size claimed first"],
)
def test_a_file_being_written_waits_until_it_is_whole(camera, name, partial, whole):
    camera.write(name, partial, age_s=5)
    assert camera.arrivals(STALLED_S / 2) == []
    camera.write(name, whole)
    assert camera.arrivals(3 * STALLED_S) == [(name, whole)]


def test_a_stalled_file_is_handed_over_and_again_when_it_is_finished(camera):
    camera.write("a.png", PNG[:5000])
    assert camera.arrivals(2 * STALLED_S) == [("a.png", PNG[:5000])]
    camera.write("a.png")
    assert camera.arrivals() == [("a.png", PNG)]


def test_a_file_renamed_into_place_comes_under_its_final_name(camera):
    partial = camera.write("a.png.part")
    assert camera.arrivals() == []
    partial.rename(camera.folder / "a.png")
    assert camera.arrivals() == [("a.png", PNG)]


def test_a_locked_file_waits_for_its_writer(camera, monkeypatch):
    def locked(_):
        raise PermissionError

    camera.write("a.png")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", locked)
        assert camera.arrivals() == []
    assert camera.arrivals() == [("a.png", PNG)]


def test_watching_resumes_when_the_folder_returns(camera):
    camera.write("patient/a.png")
    assert len(camera.arrivals()) == 1
    away = camera.folder.rename(camera.folder.with_name("away"))
    assert camera.arrivals(CATCH_UP_S) == []
    assert not camera.watch.is_present
    (away / "patient" / "b.png").write_bytes(PNG)
    away.rename(camera.folder)
    assert camera.arrivals() == [("b.png", PNG)]
    assert camera.watch.is_present


def test_the_shot_just_taken_goes_before_a_backlog(camera):
    for minutes in (1, 2, 3):
        camera.write(f"{minutes}.png", age_s=60 * minutes)
    assert [name for name, _ in camera.arrivals()] == ["1.png", "2.png", "3.png"]


def test_an_archive_that_mounts_late_is_not_taken_for_new_shots(camera):
    assert camera.arrivals() == []
    camera.write("2020/a.png")
    camera.now_s += 7 * 24 * 3600
    assert camera.arrivals() == []
