from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage, resample
from aocore.optics.psf import point_spread
from aocore.restoration import Blur, restore
from aocore.restoration.measures import measure
from aocore.settings import RestoreMethod
from aocore.simulation.camera import Camera, photograph
from aocore.simulation.retina import Lesion, grow_retina
from aocore.simulation.scene import View, render
from aocore.validation import datasets
from aocore.validation.datasets import EXPORT_SCALE
from aocore.validation.image_error import image_error

METHODS = [RestoreMethod.AUTO, RestoreMethod.FOREST, RestoreMethod.ALM]
ABERRATIONS = {4: 0.06, 6: 0.04, 7: 0.07}


def scene(shape=(200, 260), lesions=()):
    half_um = max(shape) * EXPORT_UM_PER_PX / 2
    retina = grow_retina(
        np.random.default_rng(1),
        (-half_um, -half_um, half_um, half_um),
        lambda points: np.full(len(points), 7.5),
        lesions=lesions,
    )
    return render(retina, View(shape=shape)).pixels


def shot(sharp, aberrations=ABERRATIONS, noise=0.01):
    camera = Camera(point_spread(aberrations, EXPORT_UM_PER_PX), noise, uneven_light=0)
    return RetinalImage.from_array(
        photograph(sharp, camera, np.random.default_rng(2)), EXPORT_SCALE
    )


@pytest.fixture(scope="module")
def sharp():
    return scene()


@pytest.mark.parametrize("method", METHODS)
def test_a_method_nears_the_sharp_scene_in_the_inputs_size_and_grey_scale(sharp, method):
    image = shot(sharp)
    result = restore(image, method)
    assert (result.pixels.shape, result.pixels.dtype) == (sharp.shape, np.float32)
    assert result.pixels.mean() == pytest.approx(image.pixels.mean(), rel=0.01)
    assert image_error(result.pixels, sharp) < 0.9 * image_error(image.pixels, sharp)
    np.testing.assert_allclose(result.blur.psfs.sum(axis=(2, 3)), 1, atol=0.01)
    np.testing.assert_allclose(
        resample(result.pixels, result.sensor.shape), result.sensor, atol=1e-3
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gain", [1e-4, 3e4])
def test_the_files_grey_range_does_not_matter(sharp, method, gain):
    image = shot(sharp[:128, :128])
    scaled = restore(replace(image, pixels=image.pixels * gain), method).pixels / gain
    np.testing.assert_allclose(scaled, restore(image, method).pixels, atol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_fill_stays_as_it_was_and_does_not_ring_into_the_retina(sharp, method):
    pixels = shot(sharp).pixels.copy()
    pixels[:, 200:] = 0
    result = restore(RetinalImage.from_array(pixels, EXPORT_SCALE), method)
    assert not result.pixels[:, 200:].any()
    assert result.pixels[:, 190:200].mean() == pytest.approx(pixels[:, 190:200].mean(), rel=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_a_single_window_is_too_small_and_comes_back_unchanged(sharp, method):
    image = shot(sharp[:65, :65])
    result = restore(image, method)
    assert result.pixels is image.pixels
    assert result.strehl is None
    assert "needs about 74 µm" in result.note


@pytest.mark.parametrize(("shape", "um_per_px"), [((100, 257), 0.7726), ((71, 90), 2.2)])
def test_any_shape_and_scale_is_restored(sharp, shape, um_per_px):
    pixels = resample(shot(sharp).pixels, tuple(round(n * 0.7726 / um_per_px) for n in sharp.shape))
    image = RetinalImage.from_array(pixels[: shape[0], : shape[1]], Scale(um_per_px))
    result = restore(image)
    assert result.pixels.shape == image.pixels.shape
    assert result.pixels.std() > image.pixels.std()


@pytest.mark.parametrize("coma_um", [0.09, -0.09])
def test_auto_finds_which_way_the_coma_points(sharp, coma_um):
    def lopsidedness(psf):
        return (psf - psf[::-1, ::-1]).ravel()

    found = restore(shot(sharp, {8: coma_um})).blur.psfs[0, 0]
    true = resample(point_spread({8: coma_um}, EXPORT_UM_PER_PX, 50), found.shape)
    assert np.corrcoef(lopsidedness(found), lopsidedness(true))[0, 1] > 0.8


def test_the_strehl_ratio_ranks_a_focus_series(sharp):
    def ratios(others):
        return [restore(shot(sharp, others | {4: um})).strehl for um in (0.02, 0.08, 0.14)]

    best, middle, worst = ratios(ABERRATIONS)
    assert best > middle + 0.1 > worst + 0.2
    # Defocus alone looks much like wider cones, so only its order can be told.
    best, middle, worst = ratios({})
    assert best > middle > worst


def test_more_noise_gets_a_gentler_filter(sharp):
    def gain_for_fine_detail(noise):
        image = shot(sharp, noise=noise)
        after, before = (ndimage.laplace(a).std() for a in (restore(image).sensor, image.sensor))
        return after / before

    assert gain_for_fine_detail(0.08) < 0.7 * gain_for_fine_detail(0.005)


@pytest.mark.parametrize("texture", ["noise", "ramp", "lesion"])
def test_auto_holds_back_and_says_so_where_there_are_no_cones(texture):
    images = {
        "noise": lambda: np.random.default_rng(0).normal(100, 10, (200, 200)),
        "ramp": lambda: np.add.outer(np.arange(200.0), np.arange(200.0)),
        "lesion": lambda: shot(scene(lesions=[Lesion((0, 0), 1000)])).pixels,
    }
    image = RetinalImage.from_array(images[texture](), EXPORT_SCALE)
    result = restore(image)
    assert result.pixels is image.pixels
    assert result.blur is None
    assert "no cone mosaic" in result.note


def test_a_region_without_cones_borrows_from_its_neighbour_and_further_ones_are_left(sharp):
    coneless = scene((200, 400), [Lesion((0, 0), 1000)])
    image = shot(np.hstack([sharp, coneless, coneless[:, ::-1], coneless[:, :140]]))
    result = restore(image)
    assert result.blur.borrowed.tolist() == [[False, True, False, False]]
    assert result.blur.held_back.tolist() == [[False, False, True, True]]
    assert result.note.startswith("2 of 4 regions were not restored")
    np.testing.assert_array_equal(result.sensor[:, 320:], image.sensor[:, 320:])
    own, borrowed = result.blur.psfs[0, :2]
    assert abs(borrowed - own).max() < 0.2 * own.max()
    assert Blur.from_arrays(result.blur.to_arrays()).strehl == result.strehl


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["good-1", "good-2"])
def test_the_good_rtx1_site_gains_contrast_and_sharpness_with_no_dark_border(
    real_data, name, method
):
    image = RetinalImage.from_array(datasets.rtx1_sites(real_data)[name], datasets.RTX1_SITE_SCALE)
    result = restore(image, method)
    before, after = (measure(image, sensor) for sensor in (image.sensor, result.sensor))
    assert after.contrast > 1.05 * before.contrast
    assert after.sharpness > 1.05 * before.sharpness
    rim = np.pad(np.zeros((123, 123), bool), 3, constant_values=True)
    assert result.pixels[rim].mean() == pytest.approx(image.pixels[rim].mean(), rel=0.03)


def test_the_poor_rtx1_site_is_left_alone_and_the_forest_claims_no_strehl_ratio(real_data):
    sites = {
        name: RetinalImage.from_array(pixels, datasets.RTX1_SITE_SCALE)
        for name, pixels in datasets.rtx1_sites(real_data).items()
    }
    for name in ("poor-1", "poor-2"):
        assert restore(sites[name]).pixels is sites[name].pixels
    by_forest = restore(sites["good-1"], RestoreMethod.FOREST)
    assert by_forest.blur is not None
    assert by_forest.strehl is None
