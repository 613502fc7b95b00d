import pytest

from aocore.errors import InputError
from aocore.geometry import RTX1_PX_PER_DEG
from aocore.services.analyse import freshness, images
from aocore.services.analyse.analyses import analyse_image
from aocore.services.jobs.workers import drain
from aocore.store.freshness import Lag, import_started
from tests.fixtures.patients import SIZE_PX, add_patient, tile_png


def test_a_visit_lags_until_every_tile_is_imported_analysed_and_measured(actor):
    visit, image = add_patient(actor)
    other, _ = add_patient(actor, seed=2, names=("FAKEB", "Two", "2"))

    def lag():
        return freshness.why_not_up_to_date(actor, visit.id)

    assert lag() is Lag.IMAGES_WAITING
    analyse_image(actor, image.id)
    assert lag() is Lag.MEASURING
    drain(actor.store, workers=0)
    assert lag() is None

    with actor.store.write() as db:
        import_started(db, visit.id)
    with pytest.raises(InputError, match="import the same files again"):
        freshness.require_up_to_date(actor, visit.id)
    freshness.accept_as_complete(actor, visit.id)
    assert lag() is None

    # With no job at all, as when the disk filled before one could be saved.
    facts = images.ImageFacts(SIZE_PX, SIZE_PX, px_per_deg=RTX1_PX_PER_DEG)
    images.add_image(actor, tile_png(1), facts, visit.id, queue=False)
    assert lag() is Lag.IMAGES_WAITING
    assert freshness.why_not_up_to_date(actor, other.id) is None
