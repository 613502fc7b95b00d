"""Whether a visit's results may be shown, printed or exported."""

from collections.abc import Collection

from sqlalchemy import select

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.freshness import IMAGE_IS_PENDING, Lag, import_finished, visit_lag
from aocore.store.tables import Image


@reads(Permission.VIEW_RESULTS)
def why_not_up_to_date(call: Call, visit_id: int) -> Lag | None:
    return visit_lag(call.db, visit_id)


@reads(Permission.VIEW_RESULTS)
def require_up_to_date(call: Call, visit_id: int) -> None:
    if lag := visit_lag(call.db, visit_id):
        raise InputError(f"This visit is not up to date. {lag}")


@reads(Permission.VIEW_RESULTS)
def pending_images(call: Call, image_ids: Collection[int]) -> set[int]:
    """Return those of the images whose analysis is missing or out of date."""
    return set(call.db.scalars(select(Image.id).where(Image.id.in_(image_ids), IMAGE_IS_PENDING)))


@writes(Permission.EDIT_VISIT, "accepted an unfinished import")
def accept_as_complete(call: Call, visit_id: int) -> None:
    """Take a visit as it is, when the rest of its files can no longer be imported."""
    call.about(f"visit {visit_id}")
    import_finished(call.db, [visit_id])
