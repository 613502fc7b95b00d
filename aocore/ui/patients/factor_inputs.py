"""The inputs for a patient, a visit and its factors, wherever they are typed in."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import streamlit as st

from aocore.io.cells import cell_text
from aocore.io.names import Patient
from aocore.services.patients.subjects import EYES, FACTORS
from aocore.store.tables import Identity

_EARLIEST_DATE = dt.date(1900, 1, 1)


def eye_input(eye: str | None, key: str) -> str | None:
    index = None if eye is None else list(EYES).index(eye)
    return st.selectbox("Eye", list(EYES), index, EYES.__getitem__, key=f"{key} eye")


def date_input(label: str, date: dt.date | None, key: str) -> dt.date | None:
    latest = max(dt.date.today(), date or _EARLIEST_DATE)
    earliest = min(_EARLIEST_DATE, date or latest)
    return st.date_input(label, date, earliest, latest, key=f"{key} {label}", format="YYYY-MM-DD")


def identity_inputs(known: Identity | Patient, key: str) -> Identity:
    fields = {"patient_id": "Patient ID", "last_name": "Last name", "first_name": "First name"}
    *cells, last = st.columns(4)
    typed = {}
    for cell, (field, label) in zip(cells, fields.items(), strict=True):
        text = getattr(known, field) or ""
        text = cell.text_input(label, text, key=f"{key} {field}", autocomplete="off")
        typed[field] = text.strip() or None
    with last:
        birth_date = date_input("Date of birth", known.birth_date, key)
    return Identity(**typed, birth_date=birth_date, sex=known.sex or None)


def factor_inputs(stored: Mapping[str, Any], key: str) -> dict[str, str]:
    """The factors as typed. Text, since a browser's number field can read 1,5 as 15."""
    cells = [cell for _ in range(2) for cell in st.columns(3)]
    labels = {"group": "Group"} | {name: factor.label for name, factor in FACTORS.items()}
    typed = {}
    for cell, (name, label) in zip(cells, labels.items(), strict=True):
        text = "" if stored.get(name) is None else cell_text(stored[name])
        # The stored value is in the key, so that a colleague's correction shows and is not undone.
        typed[name] = cell.text_input(label, text, key=f"{key} {name} {text}", autocomplete="off")
    return typed
