"""Saving an eye's drawn regions as a protocol, and choosing the protocol for the site."""

from collections.abc import Collection

import shapely
from sqlalchemy import select

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, writes
from aocore.services.visits.eyes import eye_of
from aocore.services.visits.protocols import (
    CHOSEN_PROTOCOL,
    SAVED_PROTOCOLS,
    chosen_protocol,
    list_protocols,
)
from aocore.services.visits.saving import queue_measuring
from aocore.store.sign_off_tables import SignOff
from aocore.store.site import get_setting, put_setting
from aocore.store.visit_tables import MontageTile
from aocore.visit.protocol import PlaceUnit
from aocore.visit.regions import RegionKind
from aocore.visit.shapes import LONGEST_NAME


@writes(Permission.EDIT_VISIT, "saved a protocol")
def save_protocol(
    call: Call, visit_id: int, name: str, region_names: Collection[str], unit: PlaceUnit
) -> None:
    """Save some of a visit's regions, by their place from the fovea, for use in every eye."""
    name, eye = " ".join(name.split()), eye_of(call, visit_id)
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"A protocol needs a name of 1 to {LONGEST_NAME} characters.")
    if name.casefold() in map(str.casefold, list_protocols(call)):
        raise InputError(f'There is already a protocol named "{name}". Choose another name.')
    if (anatomy := eye.anatomy_in(visit_id)) is None:
        raise InputError("Place this visit's fovea first: a protocol is measured from it.")
    if unit is PlaceUnit.MM and not eye.states[visit_id].scale.px_per_mm:
        raise InputError(
            "A protocol in mm needs this eye's axial length. Enter it, or use degrees."
        )
    per_deg = anatomy.um_per_deg / 1000 if unit is PlaceUnit.MM else 1.0
    regions = {
        region.name: shapely.transform(region.shape, lambda xy: anatomy.to_retina(xy) * per_deg).wkt
        for region in eye.regions_in(visit_id)
        if region.name in region_names and region.kind is not RegionKind.OUTLINE
    }
    if not regions:
        raise InputError("Choose at least one region for the protocol.")
    call.about(f"from visit {visit_id}: {len(regions)} regions in {unit}")
    saved = get_setting(call.db, SAVED_PROTOCOLS, {})
    put_setting(call.db, SAVED_PROTOCOLS, saved | {name: {"unit": unit.value, "regions": regions}})


@writes(Permission.CONFIGURE, "chose a protocol")
def use_protocol(call: Call, name: str) -> None:
    """Measure this protocol in every eye. Signed-off visits keep the regions that they have."""
    if name not in list_protocols(call):
        raise InputError("That protocol is no longer here.")
    call.about(name)
    put_setting(call.db, CHOSEN_PROTOCOL, name)
    with_montage = select(MontageTile.visit_id).except_(select(SignOff.visit_id))
    queue_measuring(call, call.db.scalars(with_montage).all())


@writes(Permission.CONFIGURE, "deleted a protocol")
def delete_protocol(call: Call, name: str) -> None:
    saved = get_setting(call.db, SAVED_PROTOCOLS, {})
    if name not in saved or name == chosen_protocol(call).name:
        raise InputError("Only a saved protocol that is not in use can be deleted.")
    call.about(name)
    put_setting(call.db, SAVED_PROTOCOLS, {n: each for n, each in saved.items() if n != name})
