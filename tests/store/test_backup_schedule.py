import datetime as dt
import json

import pytest

from aocore.errors import InputError
from aocore.services.jobs.workers import drain
from aocore.services.patients import subjects
from aocore.services.upkeep import backups
from aocore.store.backup import make_backup, prune, verify_backup


def now(hours=0):
    return dt.datetime.now().astimezone() + dt.timedelta(hours=hours)


@pytest.fixture
def disk(actor, tmp_path):
    subjects.create_subject(actor)
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk"


def test_the_server_backs_up_at_once_and_then_daily(actor, store, disk):
    assert backups.backup_state(actor).is_overdue
    backups.schedule_backups(actor, f'"{disk}"', now(12).hour, 7)
    drain(store, workers=0)
    state = backups.backup_state(actor)
    assert (state.is_overdue, state.failure, state.job_id) == (False, None, None)
    assert verify_backup(state.last_good.folder).may_be_pruned
    for hours, is_due in ((10, False), (13, True)):
        backups.back_up_if_due(actor, now(hours))
        assert (backups.backup_state(actor).job_id is not None) is is_due


def test_an_unplugged_disk_is_reported_and_tried_again_after_an_hour(actor, store, disk):
    backups.schedule_backups(actor, str(disk), 0, 7)
    disk.rmdir()
    drain(store, workers=0)
    assert "Is its disk connected?" in backups.backup_state(actor).failure
    assert not disk.exists()
    disk.mkdir()
    for hours, is_good in ((0.5, False), (1.1, True)):
        backups.back_up_if_due(actor, now(hours))
        drain(store, workers=0)
        state = backups.backup_state(actor)
        assert (state.last_good is not None, state.failure is None) == (is_good, is_good)


def test_wrong_folders_are_not_scheduled(actor, store, disk):
    for folder, cause in (
        (disk / "no", "no such"),
        ("disk", "full path"),
        (store.folder, "outside"),
    ):
        with pytest.raises(InputError, match=cause):
            backups.schedule_backups(actor, str(folder), 0, 7)


def test_pruning_keeps_one_good_backup_a_day_and_all_that_is_not_its_own(store, disk):
    original = json.loads((make_backup(store, disk)[0] / "manifest.json").read_bytes())
    (by_hand,) = disk.iterdir()
    made = {
        "20240101-190000": ({}, False),
        "20240102-190000": ({"store_id": "another"}, True),
        "20240103-190000": ({}, True),
        "20240104-190000": ({"lost_originals": 1}, False),
        "20240105-090000": ({}, False),
        "20240105-190000": ({}, True),
        "20240106-190000": ({"lost_originals": 1}, True),
    }
    for stamp, (changes, _) in made.items():
        made_at = dt.datetime.strptime(stamp, "%Y%m%d-%H%M%S").astimezone().isoformat()
        manifest = original | {"may_be_pruned": True, "made_at": made_at} | changes
        (disk / f"aocore-{stamp}").mkdir()
        (disk / f"aocore-{stamp}" / "manifest.json").write_text(json.dumps(manifest))
    assert prune(store, disk, days=2) == 3
    kept = {f"aocore-{stamp}" for stamp, (_, stays) in made.items() if stays}
    assert {path.name for path in disk.iterdir()} == kept | {by_hand.name}
