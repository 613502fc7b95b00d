"""Reading the audit trail."""

import datetime as dt
import re

import pandas as pd
from sqlalchemy import ColumnElement, Select, or_, select
from sqlalchemy.orm import InstrumentedAttribute

from aocore.io.spreadsheets import csv_bytes
from aocore.services.auth.access import Call, Permission, reads
from aocore.store.tables import AuditEntry

# A record such as "visit 1" is one term. So is each other word.
_TERM = re.compile(r"\b(?:visit|image|study|region|window|picture)\s+\d+\b|\S+", re.IGNORECASE)


@reads(Permission.VIEW_AUDIT)
def audit_entries(call: Call, search: str, since: dt.date | None, limit: int) -> pd.DataFrame:
    """Return the newest entries that hold every term of `search`. Times are UTC."""
    return pd.read_sql(_query(search, since).limit(limit), call.db.connection())


@reads(Permission.VIEW_AUDIT, "exported the audit trail")
def audit_csv(call: Call, search: str, since: dt.date | None) -> bytes:
    entries = pd.read_sql(_query(search, since), call.db.connection())
    return csv_bytes(entries.rename(columns={"at": "at_utc"}))


def _query(search: str, since: dt.date | None) -> Select:
    texts = (AuditEntry.actor, AuditEntry.role, AuditEntry.action, AuditEntry.about)
    query = select(AuditEntry.at, *texts).order_by(AuditEntry.id.desc())
    for term in _TERM.findall(search):
        query = query.where(or_(*(_holds(text, " ".join(term.split())) for text in texts)))
    return query.where(AuditEntry.at >= dt.datetime.combine(since or dt.date.min, dt.time()))


def _holds(text: InstrumentedAttribute[str], term: str) -> ColumnElement[bool]:
    """Match a term in any case, and its numbers whole: "visit 1" is not in "visit 12"."""
    before = r"(?<!\d)" if term[0].isdigit() else ""
    after = r"(?!\d)" if term[-1].isdigit() else ""
    exactly = text.regexp_match(f"(?i){before}{re.escape(term)}{after}")
    # SQLite's own comparison is far quicker, but knows the cases of ASCII letters only.
    return text.icontains(term, autoescape=True) & exactly if term.isascii() else exactly
