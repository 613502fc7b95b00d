import sys
from types import ModuleType

from benchmarks import upkeep_kills


def test_a_killed_backup_recovery_or_erasure_loses_nothing_and_keeps_no_name(tmp_path, monkeypatch):
    # A child process runs `__main__` again, and an earlier test may have left a page there.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    upkeep_kills.prepare(tmp_path)
    for task in upkeep_kills.TASKS:
        _, changes = upkeep_kills.run(tmp_path, task)
        points = (changes // 3, 2 * changes // 3, changes - 5)
        kills = [{"before_change": change} for change in points]
        assert upkeep_kills.failures(tmp_path, task, kills) == []
