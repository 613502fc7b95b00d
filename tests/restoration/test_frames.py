from io import BytesIO

import av
import numpy as np
import pytest

from aocore.errors import InputError
from aocore.io.images import tiff_bytes
from aocore.io.loading import load_image
from aocore.restoration.frames import average_frames, describe_frames
from aocore.validation.frames import SENSOR_SCALE, registration_error_px, simulate_stack


@pytest.fixture(scope="module")
def stack():
    return simulate_stack(np.random.default_rng(0), count=40, size_px=160)


def test_forty_frames_register_and_every_blink_is_dropped(stack):
    average = average_frames(stack.frames, SENSOR_SCALE)
    assert average.report["status"].tolist() == stack.statuses.tolist()
    assert registration_error_px(stack, average.report) < 0.2
    assert describe_frames(average.report) == (
        "Averaged 36 of 40 frames; dropped 3 blinks, 1 saccade."
    )


def test_the_average_of_shifted_copies_is_the_scene_with_less_noise(stack):
    rng = np.random.default_rng(1)
    scene = average_frames(stack.frames[:12], SENSOR_SCALE).image.pixels[20:140, 20:140]
    frames = [np.roll(scene, n, axis=1) + rng.normal(0, 6, scene.shape) for n in range(-4, 5)]
    error = average_frames(frames, SENSOR_SCALE).image.pixels - scene
    assert error[8:-8, 8:-8].std() == pytest.approx(6 / 3, rel=0.15)


def test_a_video_loses_its_repeats(stack):
    good = stack.frames[stack.statuses == "used"][:6]
    with av.open(stream := BytesIO(), "w", "mpeg") as container:
        video = container.add_stream("mpeg1video", 25, width=160, height=160, bit_rate=2_000_000)
        for frame in np.repeat(good, 3, axis=0):
            container.mux(video.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(video.encode())
    loaded = load_image(stream.getvalue(), um_per_px=SENSOR_SCALE.um_per_px)
    assert loaded.frames["status"].tolist() == ["used", "repeat", "repeat"] * 6


def test_unrelated_pages_are_not_averaged():
    pages = np.random.default_rng(0).integers(0, 255, (5, 160, 160), np.uint8)
    with pytest.raises(InputError, match="same retina"):
        load_image(tiff_bytes(pages), um_per_px=1.5)
