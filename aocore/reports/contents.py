"""What a visit's report is made from."""

from dataclasses import dataclass

from aocore.visit.progression import FollowUp
from aocore.visit.summary import VisitSummary


@dataclass(frozen=True, eq=False)
class ReportContents:
    """`patient` is empty unless the name is to be printed, and `sign_off` until it is signed."""

    summary: VisitSummary
    history: FollowUp
    earlier_visits: int
    printed: str
    author: str
    comment: str = ""
    patient: str = ""
    sign_off: str = ""
