"""Repairing a store whose files are damaged."""

from dataclasses import dataclass

from aocore.services.analyse.analyses import queue_missing
from aocore.services.auth.access import Actor, Permission, runs
from aocore.store.backup import Damage
from aocore.store.recovery import outdate_damaged_results


@dataclass(frozen=True)
class Repair:
    images_queued: int
    lost_originals: Damage


@runs(Permission.CONFIGURE)
def repair(actor: Actor, damage: Damage) -> Repair:
    """Queue the computing of damaged results, and return the damage that computing cannot mend."""
    if not damage:
        return Repair(0, {})
    with actor.store.write():
        originals = actor.store.files_in_use(originals_only=True)
        images = outdate_damaged_results(actor.store, damage)
        queue_missing(actor)
    return Repair(images, {sha256: damage[sha256] for sha256 in originals & damage.keys()})
