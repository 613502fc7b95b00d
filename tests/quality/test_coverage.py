import numpy as np
import pandas as pd

from aocore.geometry import RTX1_PX_PER_DEG, window_grid
from aocore.quality.coverage import LocusState, coverage, loci_in_shot, next_aim, protocol_loci
from aocore.visit.protocol import LOCUS_BY_NAME

OFFSETS_DEG = (window_grid((1500, 1500), 65) - 749.5) / RTX1_PX_PER_DEG


def shot(centre_deg, cause="", where=lambda x, y: True):
    retinal_deg = OFFSETS_DEG + centre_deg
    causes = np.where(np.broadcast_to(where(*retinal_deg.T), len(retinal_deg)), cause, "")
    windows = pd.DataFrame({"category": np.where(causes == "", 3, 2), "cause": causes})
    return loci_in_shot(windows, retinal_deg)


def test_a_locus_on_the_edge_of_a_shot_does_not_count():
    assert set(shot((4, 0))) == {"3T", "4T", "5T"}
    assert set(shot((-1.5, -1.5))) == {"2N", "3N", "2I", "3I"}


def test_each_locus_is_judged_by_the_windows_around_it():
    assert shot((4, 0), "blur", lambda x, y: x > 4.4) == {"3T": "done", "4T": "done", "5T": "poor"}


def test_the_fovea_and_a_vessel_do_not_spoil_a_locus():
    assert shot((3.5, 0), "blur", lambda x, y: np.hypot(x, y) < 2)["2T"] == "done"
    assert shot((4, 0), "vessel", lambda x, y: abs(x - 4) < 0.25)["4T"] == "done"
    assert shot((4, 0), "vessel")["4T"] == "poor"


def test_two_sharp_shots_without_cones_end_the_retakes():
    loci, empty = [LOCUS_BY_NAME["4T"]], shot((4, 0), "no-cones")
    assert next_aim(coverage(loci, [empty])).retinal_deg == (4, 0)
    assert list(coverage(loci, [empty, empty]).values()) == [LocusState.NO_CONES]
    assert next_aim(coverage(loci, [empty, empty])) is None
    assert list(coverage(loci, [empty, shot((4, 0)), empty]).values()) == [LocusState.DONE]


def test_following_the_aims_completes_the_protocol_in_two_shots_a_meridian():
    loci, shots = protocol_loci(2, 6), []
    while aim := next_aim(coverage(loci, shots)):
        shots.append(shot(aim.retinal_deg))
        assert {locus.name for locus in aim.fills} <= set(shots[-1])
    assert len(shots) <= 8
    assert list(coverage(loci, shots).values()) == [LocusState.DONE] * 20
