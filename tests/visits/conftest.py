import numpy as np
import pytest

from aocore.services.auth.access import local_actor
from aocore.simulation.sitting import lose_cones
from tests.fixtures.visits import import_visit, strip_retina, write_visit


@pytest.fixture(scope="session")
def empty_store_folder(tmp_path_factory):
    """Three visits, built once and copied for each test: `RIGHT`, `LATER` and `LEFT`.

    The temporal retina is on the left of a right eye's picture. By the later visit its lesion has
    grown, and it has lost 30% of its cones at 3 degrees nasal. The left eye is someone else's.
    """
    folder = tmp_path_factory.mktemp("visits")
    actor = local_actor(folder / "store")
    grown = strip_retina(-3, lesion_radius_um=170)
    thinned = lose_cones(grown, (3, 0), 0.4, 0.3, np.random.default_rng(0))
    import_visit(actor, write_visit(folder / "right", strip_retina(-3)))
    import_visit(actor, write_visit(folder / "later", thinned, year=2025))
    import_visit(actor, write_visit(folder / "left", strip_retina(3, seed=1), "OS", patient=2))
    actor.store.close()
    return actor.store.folder
