"""Finding subjects by what someone types."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Select, select

from aocore.io.names import plain_spelling
from aocore.services.auth.access import Call, Permission, reads
from aocore.store.tables import Identity, Subject, Visit


@reads(Permission.VIEW_RESULTS)
def find_subjects(call: Call, text: str) -> set[int]:
    """Return the ids of the subjects that every word of the text fits.

    A word may be part of the study code, the trial ID or a group. For those who may see who a
    subject is, it may also be part of any spelling of the name, a patient ID or the birth date.
    """
    queries: list[Select[*tuple[Any, ...]]] = [
        select(Subject.id, Subject.code, Subject.trial_id),
        select(Visit.subject_id, Visit.group).where(Visit.subject_id.is_not(None)).distinct(),
    ]
    if call.can(Permission.VIEW_IDENTITY):
        who = (Identity.last_name, Identity.first_name, Identity.patient_id, Identity.birth_date)
        queries.append(select(Identity.subject_id, *who))
    known: dict[int, str] = defaultdict(str)
    for query in queries:
        for subject_id, *parts in call.db.execute(query):
            known[subject_id] += "".join(f" {plain_spelling(str(part))}" for part in parts if part)
    words = [plain_spelling(word) for word in text.replace(",", " ").split()]
    return {subject_id for subject_id, its in known.items() if all(word in its for word in words)}
