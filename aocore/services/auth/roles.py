"""What each role may do. This module imports nothing heavy, so that `--help` can list the roles."""

from enum import Enum, StrEnum


class Role(StrEnum):
    ADMINISTRATOR = "administrator"
    CLINICIAN = "clinician"
    RESEARCHER = "researcher"
    GRADER = "grader"


class Permission(Enum):
    """Each value ends the sentence "Your role may not ..."."""

    VIEW_RESULTS = "see images and results"
    ANALYSE = "analyse images"
    IMPORT = "import images or sheets"
    EDIT_FACTORS = "change patient factors"
    EDIT_VISIT = "edit a visit's montage, grades or cones"
    EXPORT = "export data"
    MANAGE_STUDIES = "manage grading studies"
    ADJUDICATE = "adjudicate grades"
    VIEW_IDENTITY = "see who a subject is"
    OPERATE = "check shots at the camera"
    CORRECT_RECORDS = "move, merge or rename records"
    ADAPT = "adapt the model"
    GRADE = "grade windows"
    CONFIGURE = "change the site's settings"
    ERASE = "erase records"
    MANAGE_ACCOUNTS = "manage accounts"
    VIEW_AUDIT = "see the audit trail"


_STAFF = {
    Permission.VIEW_RESULTS,
    Permission.ANALYSE,
    Permission.IMPORT,
    Permission.EDIT_FACTORS,
    Permission.EDIT_VISIT,
    Permission.EXPORT,
    Permission.MANAGE_STUDIES,
    Permission.ADJUDICATE,
    Permission.GRADE,
}
GRANTS = {
    Role.ADMINISTRATOR: set(Permission),
    Role.CLINICIAN: _STAFF
    | {Permission.VIEW_IDENTITY, Permission.OPERATE, Permission.CORRECT_RECORDS},
    Role.RESEARCHER: _STAFF | {Permission.ADAPT},
    Role.GRADER: {Permission.GRADE},
}
