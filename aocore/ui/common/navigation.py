"""Every page, by its section, with what it takes to open it."""

from dataclasses import dataclass
from pathlib import Path

from aocore.services.auth.access import Actor, Permission
from aocore.settings import BUNDLE_DIR


@dataclass(frozen=True)
class Page:
    """A section is one entry in the sidebar. Its steps stand in a row above each of them.

    A page that is no step shows one record, and is reached by that record's links.
    """

    section: str
    name: str
    title: str
    permission: Permission
    is_step: bool = True

    @property
    def path(self) -> Path:
        return BUNDLE_DIR / "pages" / f"{self.name}.py"

    @property
    def url_path(self) -> str:
        return self.name.rstrip("_")


PAGES = (
    Page("Patients", "patients", "Patients", Permission.VIEW_RESULTS),
    Page("Patients", "subjects", "Patient record", Permission.VIEW_RESULTS, is_step=False),
    Page("Patients", "visit", "Visit", Permission.VIEW_RESULTS, is_step=False),
    Page("Patients", "follow_up", "Follow-up", Permission.VIEW_RESULTS, is_step=False),
    Page("Check", "check", "Check", Permission.OPERATE),
    Page("Import", "import_", "Import", Permission.IMPORT),
    Page("Analyse", "analyse", "Analyse", Permission.ANALYSE),
    Page("Research", "cohort", "Cohort", Permission.VIEW_RESULTS),
    Page("Research", "statistics", "Statistics", Permission.VIEW_RESULTS),
    Page("Grading", "studies", "Studies", Permission.MANAGE_STUDIES),
    Page("Grading", "grade", "Grade", Permission.GRADE),
    Page("Grading", "adjudicate", "Adjudicate", Permission.ADJUDICATE),
    Page("Grading", "agreement", "Agreement", Permission.MANAGE_STUDIES),
    Page("Grading", "adapt", "Adapt", Permission.ADAPT),
    Page("Methods", "methods", "Methods", Permission.VIEW_RESULTS),
    Page("Administration", "accounts", "Accounts", Permission.MANAGE_ACCOUNTS),
    Page("Administration", "backups", "Backups", Permission.CONFIGURE),
    Page("Administration", "audit", "Audit trail", Permission.VIEW_AUDIT),
)
PAGE_BY_NAME = {page.name: page for page in PAGES}


def pages_for(actor: Actor) -> list[Page]:
    return [page for page in PAGES if actor.can(page.permission)]


def steps_by_section(actor: Actor) -> dict[str, list[Page]]:
    """Return this person's sidebar entries, each with its steps. An entry opens its first step."""
    sections: dict[str, list[Page]] = {}
    for page in pages_for(actor):
        if page.is_step:
            sections.setdefault(page.section, []).append(page)
    return sections
