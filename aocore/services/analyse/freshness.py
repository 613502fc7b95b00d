"""Whether a visit's results may be shown, printed or exported."""

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.freshness import Lag, import_finished, visit_lag


@reads(Permission.VIEW_RESULTS)
def why_not_up_to_date(call: Call, visit_id: int) -> Lag | None:
    return visit_lag(call.db, visit_id)


@reads(Permission.VIEW_RESULTS)
def require_up_to_date(call: Call, visit_id: int) -> None:
    if lag := visit_lag(call.db, visit_id):
        raise InputError(f"This visit is not up to date. {lag}")


@writes(Permission.EDIT_VISIT, "accepted an unfinished import")
def accept_as_complete(call: Call, visit_id: int) -> None:
    """Take a visit as it is, when the rest of its files can no longer be imported."""
    call.about(f"visit {visit_id}")
    import_finished(call.db, [visit_id])
