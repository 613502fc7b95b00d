"""Whether other users of the computer may open a store that has no accounts."""

from sqlalchemy import select

from aocore.services.auth.access import Call, Permission, reads
from aocore.services.demo import fake_patient
from aocore.services.intake.folders import allowed_folders
from aocore.store.site import SIMULATED, get_setting
from aocore.store.tables import Identity


@reads(Permission.VIEW_RESULTS)
def is_open_to_guests(call: Call) -> bool:
    """Return whether this is the demo, with no real patient and no folder to read one from."""
    if not get_setting(call.db, SIMULATED) or allowed_folders(call):
        return False
    real = select(Identity.id).where(Identity.last_name.is_distinct_from(fake_patient(0).last_name))
    return call.db.scalar(real.limit(1)) is None
