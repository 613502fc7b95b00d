from benchmarks import upkeep_kills


def test_a_killed_backup_recovery_or_erasure_loses_nothing_and_leaves_no_name(tmp_path):
    upkeep_kills.prepare(tmp_path)
    for task in upkeep_kills.TASKS:
        _, changes = upkeep_kills.run(tmp_path, task)
        points = (changes // 3, 2 * changes // 3, changes - 5)
        kills = [{"before_change": change} for change in points]
        assert upkeep_kills.failures(tmp_path, task, kills) == []
