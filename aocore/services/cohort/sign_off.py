"""Signing off a visit, which freezes its results, and reopening it."""

from sqlalchemy import select

from aocore import __version__
from aocore.errors import InputError
from aocore.services.analyse.analyses import active_model, reanalyse
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.freshness import visit_lag
from aocore.store.sign_off_tables import SignOff
from aocore.store.tables import Image, StoredAnalysis, Visit

# The audit trail holds no free text, since a typed reason could name the patient.
REASONS_TO_REOPEN = (
    "to correct the visit's details",
    "to add or remove images",
    "to correct the fovea, a region or a window",
    "to analyse it with the current model",
    "signed off by mistake",
)


@reads(Permission.VIEW_RESULTS)
def sign_off_of(call: Call, visit_id: int) -> SignOff | None:
    return call.db.get(SignOff, visit_id)


def describe_sign_off(sign_off: SignOff) -> str:
    return (
        f"Signed off by {sign_off.signed_by} on {sign_off.signed_at:%Y-%m-%d} at "
        f"{sign_off.signed_at:%H:%M} UTC, with model {sign_off.model} "
        f"({sign_off.model_sha256[:8]}) in aocore {sign_off.version}."
    )


@reads(Permission.VIEW_RESULTS)
def obstacle_to_signing_off(call: Call, visit_id: int) -> str | None:
    """Say why this visit cannot be signed off now, or return None if it can."""
    visit = call.get(Visit, visit_id)
    if sign_off := sign_off_of(call, visit_id):
        return f"This visit has already been signed off by {sign_off.signed_by}."
    if visit.subject_id is None:
        return "Assign this sitting to a subject before signing it off."
    if lag := visit_lag(call.db, visit_id):
        return f"This visit can be signed off once it is up to date. {lag}"
    analysed = select(Image.id).join(StoredAnalysis).where(Image.visit_id == visit_id)
    if not call.db.scalar(select(analysed.exists())):
        return "This visit has no results to sign off."
    return None


@writes(Permission.EDIT_VISIT, "signed off a visit")
def sign_off_visit(call: Call, visit_id: int) -> None:
    """Freeze a visit's results, through upgrades and model switches, until it is reopened."""
    if obstacle := obstacle_to_signing_off(call, visit_id):
        raise InputError(obstacle)
    model = active_model(call)
    call.db.add(
        SignOff(
            visit_id=visit_id,
            signed_by=call.name,
            version=__version__,
            model=model.name,
            model_sha256=model.sha256,
            model_json=model.to_json(),
        )
    )
    call.about(f"visit {visit_id} with model {model.sha256[:8]} in aocore {__version__}")


@writes(Permission.EDIT_VISIT, "reopened a visit")
def reopen_visit(call: Call, visit_id: int, reason: str) -> None:
    """Unfreeze a visit and analyse it again, so that it catches up with what it has missed."""
    if reason not in REASONS_TO_REOPEN:
        raise InputError("Choose a reason for reopening this visit.")
    sign_off = sign_off_of(call, visit_id)
    if sign_off is None:
        raise InputError("This visit is not signed off.")
    call.about(f"visit {visit_id}, signed off by {sign_off.signed_by}: {reason}")
    call.db.delete(sign_off)
    call.db.flush()
    reanalyse(call, Image.visit_id == visit_id)
