"""Gathering a visit's report."""

from sqlalchemy import func, select

from aocore.errors import InputError
from aocore.reports.contents import ReportContents
from aocore.reports.visit_report import visit_pdf
from aocore.services.analyse.freshness import require_up_to_date
from aocore.services.auth.access import Actor, Call, Permission, reads, runs
from aocore.services.cohort.sign_off import describe_sign_off, sign_off_of
from aocore.services.patients.subjects import describe_identity, shown_identities
from aocore.services.visits.follow_up import follow_up
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.visit_summaries import read_visit
from aocore.store.tables import Visit, utc_now

LONGEST_COMMENT = 2000


@runs(Permission.EXPORT)
def visit_report(actor: Actor, visit_id: int, comment: str = "", with_name: bool = False) -> bytes:
    """Make a visit's PDF. Without `with_name`, it names the subject by study code alone."""
    if len(comment) > LONGEST_COMMENT:
        raise InputError(f"A comment has at most {LONGEST_COMMENT:,} characters.")
    require_up_to_date(actor, visit_id)
    state, sign_off = visit_state(actor, visit_id), sign_off_of(actor, visit_id)
    contents = ReportContents(
        summary=read_visit(actor, state),
        history=follow_up(actor, visit_id, until=state.visit.date),
        earlier_visits=_count_earlier_visits(actor, state.visit),
        printed=f"Printed {utc_now():%Y-%m-%d} by {actor.name}",
        author=actor.name,
        comment=comment,
        patient=_who(actor, state.visit.subject_id) if with_name else "",
        sign_off=describe_sign_off(sign_off) if sign_off else "",
    )
    pdf = visit_pdf(contents)
    named = ", with the patient's name" if with_name else ""
    actor.record("exported a visit's report", f"visit {visit_id}{named}")
    return pdf


@reads(Permission.VIEW_RESULTS)
def _count_earlier_visits(call: Call, visit: Visit) -> int:
    if visit.subject_id is None:
        return 0
    same_eye = select(func.count(Visit.id)).filter_by(subject_id=visit.subject_id, eye=visit.eye)
    return call.db.scalar(same_eye.where(Visit.date < visit.date)) or 0


@runs(Permission.VIEW_IDENTITY)
def _who(actor: Actor, subject_id: int | None) -> str:
    identities = shown_identities(actor, "a report", subject_id) if subject_id else {}
    if subject_id is None or subject_id not in identities:
        raise InputError("No name or patient ID is stored for this visit, so none can be printed.")
    return describe_identity(identities[subject_id])
