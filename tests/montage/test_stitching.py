import numpy as np
import pytest

from aocore.errors import InputError
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_PX_PER_DEG, Scale
from aocore.image import RetinalImage
from aocore.montage.layout import PositionSource
from aocore.montage.stitching import MOST_TILES, stitch
from aocore.registration import image_texture
from aocore.simulation.retina import grow_eye
from aocore.simulation.samples import simulated_tile
from aocore.simulation.sitting import ShotPlan, shoot
from aocore.validation.montage import offset_errors_px, placement_error_px, real_textures

PLAN = ShotPlan([(x, y) for x in (3, 3.9, 4.8) for y in (0, 0.9)], gaze_sd_deg=0.05, size_px=560)


def texture_of(pixels):
    return image_texture(RetinalImage.from_array(pixels, Scale(EXPORT_UM_PER_PX)))


@pytest.fixture(scope="module")
def shots():
    rng = np.random.default_rng(0)
    return list(shoot(grow_eye(rng, PLAN.bounds_um), PLAN, rng))


@pytest.fixture(scope="module")
def textures(shots):
    return [texture_of(shot.pixels) for shot in shots]


@pytest.fixture(scope="module")
def stranger():
    return texture_of(simulated_tile(np.random.default_rng(1), size_px=560).pixels)


def nominal(signs=(1, 1)):
    return [np.multiply(aim, signs) * RTX1_PX_PER_DEG for aim in PLAN.aims_deg]


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (4, 0, 5, 2, 1, 3), (5, 3, 1, 4, 2, 0)])
def test_real_tiles_stitch_in_any_order_and_an_unrelated_one_is_flagged(real_data, order):
    real = real_textures(real_data)
    layout = stitch([real[n] for n in order], [None] * 6).layout
    assert offset_errors_px(layout, order).max() < 8
    assert [tile.placement is PositionSource.MATCHED for tile in layout.tiles] == [
        n < 5 for n in order
    ]


@pytest.mark.parametrize("positions", [nominal(), [None] * 6, [*nominal()[:3], None, None, None]])
def test_placement_is_within_a_pixel_with_or_without_positions(shots, textures, positions):
    layout = stitch(textures, positions).layout
    assert placement_error_px(layout, [shot.view for shot in shots])[0] < 1
    assert np.mean([tile.pose.rotation_deg for tile in layout.tiles]) == pytest.approx(0, abs=0.01)


def test_a_mislabelled_tile_goes_where_it_matches(shots, textures):
    layout = stitch(textures, [np.array([-3000.0, 0]), *nominal()[1:]]).layout
    assert placement_error_px(layout, [shot.view for shot in shots])[0] < 1


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1)])
def test_an_unmatched_tile_stays_at_its_label_even_if_the_labels_are_mirrored(
    textures, stranger, signs
):
    its_label = np.array([5.7, 0]) * signs * RTX1_PX_PER_DEG
    stitching = stitch([*textures, stranger], [*nominal(signs), its_label])
    first, *_, last = stitching.layout.tiles
    assert stitching.mirrored.tolist() == list(signs)
    assert last.placement is PositionSource.NOMINAL
    assert (last.centre - first.centre) / RTX1_PX_PER_DEG == pytest.approx((2.7, 0), abs=0.2)


def test_a_tile_with_no_match_and_no_label_lies_beside_the_montage(textures, stranger):
    layout = stitch([stranger, *textures], [None, *nominal()]).layout
    assert layout.tiles[0].placement is PositionSource.UNKNOWN
    assert layout.covers(layout.tiles[0].outline).max() == 1


def test_one_tile_is_its_own_montage_and_two_strangers_are_none(textures, stranger):
    assert stitch([stranger], [None]).layout.tiles[0].placement is PositionSource.MATCHED
    pair = stitch([stranger, textures[0]], [None, None]).layout
    assert {tile.placement for tile in pair.tiles} == {PositionSource.UNKNOWN}


def test_a_second_group_is_stitched_within_itself_and_flagged(textures):
    other = simulated_tile(np.random.default_rng(2), size_px=700).pixels
    pair = [texture_of(other[:500, :500]), texture_of(other[30:530, 200:])]
    *main, first, second = stitch([*textures, *pair], [None] * 8).layout.tiles
    assert second.centre - first.centre == pytest.approx((200, 30), abs=0.5)
    assert [tile.group for tile in (*main, first, second)] == [1] * 6 + [2, 2]
    assert first.placement is PositionSource.UNKNOWN
    assert "stitched within group 2" in first.placement_text


def test_tiles_of_a_hundred_sensor_pixels_match_and_strangers_of_that_size_do_not(shots):
    pixels = shots[0].pixels
    corners = [(0, 0), (130, 10), (360, 360)]
    tiles = [texture_of(pixels[y : y + 200, x : x + 200]) for x, y in corners]
    first, second, apart = stitch(tiles, [None] * 3).layout.tiles
    assert second.centre - first.centre == pytest.approx((130, 10), abs=0.5)
    assert apart.group is None
    assert "too little overlap" in apart.placement_text


def test_too_many_tiles_are_refused(stranger):
    with pytest.raises(InputError, match="takes 1 to"):
        stitch([stranger] * (MOST_TILES + 1), [None] * (MOST_TILES + 1))
