"""Every page, by who uses it, with what it takes to open it."""

from dataclasses import dataclass
from pathlib import Path

from aocore.services.auth.access import Actor, Permission
from aocore.settings import BUNDLE_DIR


@dataclass(frozen=True)
class Page:
    section: str
    name: str
    title: str
    permission: Permission

    @property
    def path(self) -> Path:
        return BUNDLE_DIR / "pages" / f"{self.name}.py"

    @property
    def url_path(self) -> str:
        return self.name.rstrip("_")


PAGES = (
    Page("Images", "analyse", "Analyse", Permission.ANALYSE),
    Page("Images", "check", "Check", Permission.OPERATE),
    Page("Images", "import_", "Import", Permission.IMPORT),
    Page("Clinic", "subjects", "Subjects", Permission.VIEW_RESULTS),
    Page("Clinic", "visit", "Visit", Permission.VIEW_RESULTS),
    Page("Clinic", "follow_up", "Follow-up", Permission.VIEW_RESULTS),
    Page("Research", "cohort", "Cohort", Permission.VIEW_RESULTS),
    Page("Research", "statistics", "Statistics", Permission.VIEW_RESULTS),
    Page("Research", "methods", "Methods", Permission.VIEW_RESULTS),
    Page("Grading", "studies", "Studies", Permission.MANAGE_STUDIES),
    Page("Grading", "grade", "Grade", Permission.GRADE),
    Page("Grading", "adjudicate", "Adjudicate", Permission.ADJUDICATE),
    Page("Grading", "agreement", "Agreement", Permission.MANAGE_STUDIES),
    Page("Grading", "adapt", "Adapt", Permission.ADAPT),
    Page("Administration", "accounts", "Accounts", Permission.MANAGE_ACCOUNTS),
    Page("Administration", "audit", "Audit trail", Permission.VIEW_AUDIT),
)
PAGE_BY_NAME = {page.name: page for page in PAGES}


def pages_for(actor: Actor) -> list[Page]:
    return [page for page in PAGES if actor.can(page.permission)]
