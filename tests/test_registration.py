import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from aocore.registration import Pose, register, register_near, texture, warp

SHAPE = (200, 220)


def speckle(seed, shape=(420, 440)):
    noise = np.random.default_rng(seed).standard_normal(shape)
    return ndimage.gaussian_filter(noise, 1.3) + 2 * ndimage.gaussian_filter(noise, 4)


RETINA = speckle(0)


def view(pose):
    """What an image at this pose sees, made with SciPy's own rotation and shift."""
    moved = ndimage.shift(RETINA, (-pose.y_px, -pose.x_px))
    return ndimage.rotate(moved, -pose.rotation_deg, reshape=False)[110:310, 110:330]


@settings(max_examples=12)
@given(st.floats(-90, 90), st.floats(-80, 80), st.floats(-4, 4))
def test_finds_shift_and_rotation_to_a_fraction_of_a_pixel(x_px, y_px, rotation_deg):
    truth = Pose(x_px, y_px, rotation_deg)
    match = register(texture(view(Pose())), texture(3 * view(truth) + 40))
    assert np.abs(match.pose.outline(SHAPE) - truth.outline(SHAPE)).max() < 0.3


@pytest.mark.parametrize("seed", range(1, 9))
def test_unrelated_images_do_not_match(seed):
    assert register(texture(view(Pose())), texture(speckle(seed, SHAPE))) is None


def test_a_shared_vessel_alone_is_no_match():
    vessel = np.exp(-(((np.arange(SHAPE[1]) - 100) / 8) ** 2))
    assert register(*(texture(speckle(seed, SHAPE) - vessel) for seed in (1, 2))) is None


def test_flat_and_tiny_images_do_not_match():
    assert register(texture(np.ones(SHAPE)), texture(np.ones(SHAPE))) is None
    assert register(texture(RETINA[:30, :30]), texture(RETINA[:30, :30])) is None


def test_a_near_guess_is_refined_and_a_wrong_one_refused():
    fixed, moving = texture(view(Pose())), texture(view(Pose(30, -20, 1)))
    assert register_near(fixed, moving, Pose(34, -17)).pose.x_px == pytest.approx(30, abs=0.1)
    assert register_near(fixed, moving, Pose(-30, 20)) is None


def test_warp_puts_an_image_back_in_the_frame():
    pose = Pose(25.5, -10, 2)
    pixels, covered = warp(view(pose), pose, SHAPE)
    assert 0.75 < covered.mean() < 0.87
    inner = ndimage.binary_erosion(covered, iterations=3)
    assert np.abs(pixels - view(Pose()))[inner].max() < 0.05 * RETINA.std()
