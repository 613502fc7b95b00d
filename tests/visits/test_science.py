"""Alignments, rates, outlines and the comparison of visits, against closed forms."""

import numpy as np
import pytest
import shapely

from aocore.geometry import PixelMask, Scale
from aocore.quality.status import WindowStatus
from aocore.visit.alignment import Alignment, agreed_alignment
from aocore.visit.change import MeasuredVisit, compare_visits
from aocore.visit.outlines import OutlineName, has_unseen_edge, propose_outlines
from aocore.visit.rates import fit_rate
from aocore.visit.retina_map import RetinaMap
from aocore.visit.shapes import as_one_path, pixel_box, ring

CELL_PX = 16
ROW, COLUMN = np.indices((80, 80))
FROM_MIDDLE = np.hypot(ROW - 39.5, COLUMN - 39.5)


def map_of(*patches, cone_counts=3):
    """Measured retina, with each (where, status) painted over it."""
    statuses = np.full(ROW.shape, WindowStatus.MEASURED.code, np.uint8)
    for where, status in patches:
        statuses[where] = status.code
    counts = np.where(statuses == WindowStatus.MEASURED.code, cone_counts, 0).astype(np.uint8)
    return RetinaMap(CELL_PX, statuses, np.ones(ROW.shape, np.int32), counts)


def visit_of(number, retina, um_per_px=1.0):
    """A visit whose one region is its whole map."""
    judged_mm2 = retina.judged.sum() * (CELL_PX * um_per_px / 1000) ** 2
    measured_share = retina.has(WindowStatus.MEASURED).mean()
    row = {
        "kind": "drawn",
        "shape": pixel_box(0, 0, 1280, 1280),
        "overall_density_per_mm2": retina.cone_counts.sum() / judged_mm2,
        "density_per_mm2": np.nan,
        "measured_share": measured_share,
        "no_cones_share": retina.judged.mean() - measured_share,
        "imaged_share": 1.0,
        "relative_sd": 0.05,
    }
    judged = retina.shape_of(retina.judged)
    return MeasuredVisit(
        number, number, Scale(um_per_px), {"a": row}, retina, judged, {1}, Alignment()
    )


@pytest.mark.parametrize("seed", range(5))
def test_one_path_fills_exactly_the_pixels_of_a_shape_with_holes_and_pieces(seed):
    rng = np.random.default_rng(seed)
    shape = shapely.union_all([ring(rng.uniform(20, 80, 2), 6, 13) for _ in range(4)])
    mask = PixelMask.of_polygon(as_one_path(shape)).within(slice(0, 100), slice(0, 100))
    assert (mask == shapely.contains_xy(shape, *np.indices((100, 100))[::-1])).all()


def test_an_alignment_is_recovered_inverted_and_not_misled_by_a_false_match():
    true = Alignment(2 * np.exp(0.03j), 40 - 25j)
    points = np.random.default_rng(0).uniform(0, 3000, (4, 6, 2))
    matches = list(np.stack([points, true(points)], axis=2))
    matches[2] = matches[2] + [(0, 0), (90, 0)]
    found = agreed_alignment(matches, magnification=2, worst_misfit_px=5)
    assert (found.factor, found.shift) == pytest.approx((true.factor, true.shift))
    assert found.then(true.inverse)(points) == pytest.approx(points)


def test_a_rate_has_the_textbook_interval_which_still_holds_when_the_noise_is_understated():
    years = np.arange(4.0)
    rate = fit_rate(years, 100 - 4 * years, np.full(4, 2.0))
    reach = 1.959964 * 2 / np.sqrt(5)
    assert list(vars(rate).values()) == pytest.approx([-4, -4 - reach, -4 + reach, 100])
    years, rng = np.arange(10.0), np.random.default_rng(0)
    fits = [fit_rate(years, rng.normal(100, 6, 10), np.full(10, 2.0)) for _ in range(400)]
    assert np.mean([fit.low < 0 < fit.high for fit in fits]) > 0.88


def test_a_lesion_is_outlined_across_a_vessel_and_over_its_unclear_middle_but_a_speck_is_not():
    retina = map_of(
        (FROM_MIDDLE < 25, WindowStatus.NO_CONES),
        (FROM_MIDDLE < 12, WindowStatus.UNCLEAR),
        (abs(COLUMN - 58) < 2, WindowStatus.VESSEL),
        ((ROW < 4) & (COLUMN < 4), WindowStatus.NO_CONES),
    )
    proposal = propose_outlines(retina)
    lesion = proposal.outlines[OutlineName.NO_CONES]
    assert lesion.area == pytest.approx(np.pi * (25 * CELL_PX) ** 2, rel=0.03)
    assert not has_unseen_edge(lesion, proposal.judged, CELL_PX)
    assert proposal.outlines[OutlineName.ISLAND].is_empty


def test_an_island_includes_its_fine_fovea_and_an_edge_off_the_image_is_flagged():
    proposal = propose_outlines(
        map_of((FROM_MIDDLE > 25, WindowStatus.NO_CONES), (FROM_MIDDLE < 9, WindowStatus.TOO_FINE))
    )
    island, lesion = (proposal.outlines[n] for n in (OutlineName.ISLAND, OutlineName.NO_CONES))
    assert island.area == pytest.approx(np.pi * (25 * CELL_PX) ** 2, rel=0.03)
    assert not has_unseen_edge(island, proposal.judged, CELL_PX)
    assert has_unseen_edge(lesion, proposal.judged, CELL_PX)


def test_blur_over_the_denser_half_or_a_new_scale_is_no_change_but_lost_retina_is():
    sloping = np.where(COLUMN < 40, 6, 2)
    visits = [
        visit_of(0, map_of(cone_counts=sloping)),
        visit_of(1, map_of((COLUMN < 40, WindowStatus.BLUR), cone_counts=sloping)),
        visit_of(2, map_of(cone_counts=sloping), um_per_px=1.2),
        visit_of(3, map_of((COLUMN < 40, WindowStatus.NO_CONES), cone_counts=sloping)),
        visit_of(4, map_of((COLUMN >= 0, WindowStatus.NO_CONES))),
    ]
    changes = compare_visits(visits).changes
    assert [changes[n, "a"]["change"] for n in range(1, 5)] == pytest.approx([0, 0, -0.75, -1])
    assert [changes[n, "a"]["change_beyond_noise"] for n in range(5)] == [None, 0, 0, 1, 1]


def test_a_later_collapse_does_not_turn_an_earlier_wobble_into_a_change():
    counts = (50, 46, *[2] * 6)
    visits = [visit_of(year, map_of(cone_counts=count)) for year, count in enumerate(counts)]
    changes = compare_visits(visits).changes
    assert [changes[n, "a"]["change_beyond_noise"] for n in (1, 2)] == [False, True]
