import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from aocore.studies.sampling import grading_order, stratified_sample


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), st.integers(1, 150))
def test_each_stratum_gets_its_share_to_within_one(sizes, size):
    windows = pd.DataFrame({"visit": np.repeat(range(len(sizes)), sizes)})
    windows["ring"] = windows.index % 3
    sample = stratified_sample(windows, size, ["visit", "ring"], np.random.default_rng(size))
    assert sample.index.is_unique
    assert len(sample) == min(size, len(windows))
    drawn = np.bincount(sample.visit, minlength=len(sizes))
    assert (np.abs(drawn - np.multiply(sizes, len(sample) / len(windows))) < 1).all()


@given(st.integers(1, 200), st.floats(0, 0.5))
def test_queue_shows_every_window_once_and_repeats_well_afterwards(count, share):
    queue = grading_order(count, share, np.random.default_rng(count))
    firsts = {window: place for place, (window, repeat) in enumerate(queue) if not repeat}
    repeats = {window: place for place, (window, repeat) in enumerate(queue) if repeat}
    assert sorted(firsts) == list(range(count))
    assert len(repeats) == len(queue) - count == round(share * count)
    assert all(place - firsts[window] > count // 5 for window, place in repeats.items())
