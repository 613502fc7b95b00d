"""The site's protocols: sets of regions that are measured in every eye."""

import shapely

from aocore.services.auth.access import Call, Permission, reads
from aocore.store.site import get_setting
from aocore.visit.protocol import SAMPSON, PlaceUnit, Protocol, ProtocolRegion

SAVED_PROTOCOLS = "protocols"
CHOSEN_PROTOCOL = "protocol"


@reads(Permission.VIEW_RESULTS)
def list_protocols(call: Call) -> dict[str, Protocol]:
    """Return every protocol by name, the built-in one first."""
    protocols = {SAMPSON.name: SAMPSON}
    for name, saved in get_setting(call.db, SAVED_PROTOCOLS, {}).items():
        regions = (
            ProtocolRegion(region, shapely.from_wkt(shape), PlaceUnit(saved["unit"]))
            for region, shape in saved["regions"].items()
        )
        protocols[name] = Protocol(name, tuple(regions))
    return protocols


@reads(Permission.VIEW_RESULTS)
def chosen_protocol(call: Call) -> Protocol:
    return list_protocols(call)[get_setting(call.db, CHOSEN_PROTOCOL, SAMPSON.name)]
