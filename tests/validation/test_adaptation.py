import numpy as np

from aocore.quality.model import shipped_model
from aocore.studies.adaptation import adapt
from aocore.validation.adaptation import simulated_site


def test_adapting_to_a_stricter_site_passes_fewer_of_its_poor_windows():
    rng = np.random.default_rng(0)
    site = simulated_site(rng, subjects=10, shots_per_subject=12)
    fit = adapt(
        shipped_model(), site.evidence, site.grades(0.6, np.inf), site.subjects, rng, trees=10
    )
    cnn = fit.scores.iloc[0]
    assert cnn.new > cnn.old
    assert cnn.new_passed < cnn.old_passed
