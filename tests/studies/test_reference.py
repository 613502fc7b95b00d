import pandas as pd

from aocore.studies.reference import settle


def test_only_unanimous_and_adjudicated_windows_have_a_reference():
    tallies = pd.DataFrame(
        [
            (3, 3, 3, 3, None),
            (3, 3, 2, 3, None),
            (3, 3, 2, 3, 2),
            (3, 2, 3, 3, None),
            (0, 0, None, None, None),
        ],
        columns=["asked", "answered", "lowest", "highest", "adjudicated"],
    )
    settled = settle(tallies.assign(study_id=1))
    assert settled.basis.tolist() == ["unanimous", "disputed", "adjudicated", "waiting", "waiting"]
    assert settled.category.dropna().to_dict() == {0: 3, 2: 2}
