import numpy as np

from aocore.geometry import RTX1_PX_PER_DEG, window_grid
from aocore.quality.coverage import coverage, next_aim, shot_coverage, targets_to_cover
from aocore.visit.protocol import SAMPSON, PlaceUnit, Protocol, ProtocolRegion
from aocore.visit.shapes import ring

OFFSETS_DEG = (window_grid((1500, 1500), 65) - 749.5) / RTX1_PX_PER_DEG
LOCI = targets_to_cover(SAMPSON, 2, 6)


def shot(centre_deg, status="measured", where=lambda x, y: True, targets=LOCI):
    retinal_deg = OFFSETS_DEG + centre_deg
    chosen = np.broadcast_to(where(*retinal_deg.T), len(retinal_deg))
    return shot_coverage(targets, np.where(chosen, status, "measured"), retinal_deg)


def by_name(covered):
    return {target.name: status for target, status in covered.items()}


def test_a_locus_on_the_edge_of_a_shot_does_not_count():
    assert set(by_name(shot((4, 0)))) == {"3T", "4T", "5T"}
    assert set(by_name(shot((-1.5, -1.5)))) == {"2N", "3N", "2I", "3I"}


def test_each_locus_is_judged_by_the_windows_around_it():
    covered = by_name(shot((4, 0), "blur", lambda x, y: x > 4.4))
    assert covered == {"3T": "measured", "4T": "measured", "5T": "unclear"}


def test_a_vessel_does_not_spoil_a_locus_but_a_shadow_does():
    assert by_name(shot((4, 0), "vessel", lambda x, y: abs(x - 4) < 0.25))["4T"] == "measured"
    assert by_name(shot((4, 0), "vessel"))["4T"] == "unclear"


def test_no_retake_is_asked_of_cones_too_fine_or_twice_unseen():
    loci, empty = [locus for locus in LOCI if locus.name == "4T"], shot((4, 0), "no-cones")
    assert next_aim(coverage(loci, [empty])).retinal_deg == (4, 0)
    assert by_name(coverage(loci, [empty, empty])) == {"4T": "no-cones"}
    assert next_aim(coverage(loci, [empty, empty])) is None
    assert next_aim(coverage(loci, [shot((4, 0), "too-fine")])) is None
    assert by_name(coverage(loci, [empty, shot((4, 0)), empty])) == {"4T": "measured"}


def shots_to_cover(targets):
    shots = []
    while aim := next_aim(coverage(targets, shots)):
        shots.append(shot(aim.retinal_deg, targets=targets))
        assert set(aim.fills) <= set(shots[-1])
    assert set(coverage(targets, shots).values()) == {"measured"}
    return len(shots)


def test_following_the_aims_completes_the_protocol_in_two_shots_a_meridian():
    assert len(LOCI) == 20
    assert shots_to_cover(LOCI) <= 8


def test_a_sites_own_protocol_is_covered_whole_whatever_the_range():
    far_ring = ProtocolRegion("ring", ring((12, 0), 1, 3), PlaceUnit.DEGREES)
    assert 2 <= shots_to_cover(targets_to_cover(Protocol("Ours", (far_ring,)), 2, 6)) <= 6
