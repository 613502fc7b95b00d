import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.studies.display import EXAMPLES, window_pictures


def test_only_missing_pixels_are_black_and_brightness_does_not_show():
    pixels = np.random.default_rng(0).uniform(1, 100, (65, 65))
    overhanging = np.array([[22.0, 32.0]])
    dim, bright = (
        window_pictures(RetinalImage.from_array(values, Scale(EXPORT_UM_PER_PX)), overhanging, 65)
        for values in (pixels, 64 * pixels)
    )
    assert (dim[0, :, :10] == 0).all()
    assert (dim[0, :, 10:] > 0).all()
    assert np.array_equal(dim, bright)


def test_examples_are_truncated_exactly_where_they_say_so():
    for example in EXAMPLES:
        assert ((example.draw() == 0).mean() > 0.05) == (example.category == 1)
