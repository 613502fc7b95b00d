"""What the columns of an import's sheets can mean, and the headings that they are known by."""

from aocore.io.placements import IMAGE_COLUMNS, VISIT_COLUMNS
from aocore.io.sheets import heading_key
from aocore.services.intake.import_request import IMAGE_SHEET, SUBJECT_SHEET
from aocore.services.patients.subjects import FACTORS

# Meanings for a column that is none of aocore's.
OWN, OWN_OF_SUBJECT, LEAVE_OUT = "own", "own_of_subject", "leave_out"

_ACUITY = ("acuity", "visual_acuity", "bcva", "va")
EYE_COLUMNS = {
    "axial_length_mm": ("axial_length", "al", "al_mm", "axl"),
    "spherical_equivalent_d": ("spherical_equivalent", "se", "se_d", "sph_eq", "sph_eq_d"),
    "acuity_letters": (*_ACUITY, *(f"{name}_letters" for name in (*_ACUITY, "etdrs"))),
    "acuity_logmar": ("logmar", *(f"{name}_logmar" for name in _ACUITY)),
    "acuity_decimal": ("decimal_acuity", *(f"{name}_decimal" for name in _ACUITY)),
    "bcea63_deg2": ("bcea63", "bcea", "bcea63_sq_deg"),
    "bcea63_arcmin2": ("bcea_arcmin2",),
}
# What each ending of a column's name says of the eye, and the words that say the same.
EYE_ENDINGS = {"": None, "_od": "OD", "_os": "OS"}
_SIDES = {"_od": ("od", "right", "right_eye"), "_os": ("os", "left", "left_eye")}
_WITH_UNIT = {"axial_length_mm": "mm", "spherical_equivalent_d": "d"}


def _headings_for_one_eye(name: str, ending: str) -> tuple[str, ...]:
    """Spell a column for one eye as `AL OD`, `OD AL` and `AL OD (mm)`."""
    unit = _WITH_UNIT.get(name, "")
    return tuple(
        spelling
        for heading in (name, *EYE_COLUMNS[name])
        for side in _SIDES[ending]
        for spelling in (f"{heading}_{side}", f"{side}_{heading}", f"{heading}_{side}_{unit}")
    )


SUBJECT_COLUMNS = {
    **VISIT_COLUMNS,
    "trial_id": ("record_id", "participant_id"),
    "study_code": ("subject",),
    "visit_label": ("redcap_event_name", "event_name", "visit", "visit_name", "timepoint"),
    "group": ("diagnosis", "disease", "dx"),
    "age": ("age_years", "age_y", "age_at_visit"),
    **EYE_COLUMNS,
    **{name + end: _headings_for_one_eye(name, end) for name in EYE_COLUMNS for end in _SIDES},
}
KNOWN_COLUMNS = {IMAGE_SHEET: IMAGE_COLUMNS, SUBJECT_SHEET: SUBJECT_COLUMNS}

_IDENTIFYING = {
    heading_key(heading)
    for heading in (
        *("name", "last_name", "surname", "family_name", "first_name", "forename", "given_name"),
        *("patient_name", "full_name", "initials", "dob", "date_of_birth", "birth_date", "born"),
        *("email", "phone", "telephone", "address", "postcode", "mrn", "nhs_number", "ssn"),
        *VISIT_COLUMNS["patient_id"],
    )
}

_EYE_WORDS = {name: FACTORS[name].label for name in EYE_COLUMNS if name in FACTORS} | {
    "acuity_logmar": "Acuity (logMAR)",
    "acuity_decimal": "Acuity (decimal)",
    "bcea63_arcmin2": "BCEA63 (arcmin²)",
}
_VISIT_WORDS = {"patient_id": "Patient ID", "eye": "Eye", "visit_date": "Visit date"}
MEANINGS = {
    IMAGE_SHEET: {
        LEAVE_OUT: "Not used",
        "file": "File",
        **_VISIT_WORDS,
        "x_deg": "Degrees temporal",
        "y_deg": "Degrees superior",
        "um_per_px": "µm per pixel",
    },
    SUBJECT_SHEET: {
        OWN: "Your own column",
        OWN_OF_SUBJECT: "Your own column, one value for each subject",
        LEAVE_OUT: "Not used",
        **_VISIT_WORDS,
        "trial_id": "Trial ID",
        "study_code": "Study code (S0001)",
        "visit_label": "Visit label",
        "group": "Group",
        "age": FACTORS["age"].label,
        **_EYE_WORDS,
        **{f"{name}_od": f"{words}, right eye" for name, words in _EYE_WORDS.items()},
        **{f"{name}_os": f"{words}, left eye" for name, words in _EYE_WORDS.items()},
    },
}


def meaning_if_unknown(title: str, heading: str) -> str:
    """Return what becomes of a column that nobody explained. Identity is kept in one table only."""
    is_kept = title == SUBJECT_SHEET and heading_key(heading) not in _IDENTIFYING
    return OWN if is_kept else LEAVE_OUT
