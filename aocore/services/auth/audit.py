"""Reading the audit trail."""

import datetime as dt

import pandas as pd
from sqlalchemy import Select, or_, select

from aocore.io.spreadsheets import csv_bytes
from aocore.services.auth.access import Call, Permission, reads
from aocore.store.tables import AuditEntry


@reads(Permission.VIEW_AUDIT)
def audit_entries(call: Call, search: str, since: dt.date | None, limit: int) -> pd.DataFrame:
    """The newest entries that hold every word of `search`. Times are UTC."""
    return pd.read_sql(_query(search, since).limit(limit), call.db.connection())


@reads(Permission.VIEW_AUDIT, "exported the audit trail")
def audit_csv(call: Call, search: str, since: dt.date | None) -> bytes:
    entries = pd.read_sql(_query(search, since), call.db.connection())
    return csv_bytes(entries.rename(columns={"at": "at_utc"}))


def _query(search: str, since: dt.date | None) -> Select:
    texts = (AuditEntry.actor, AuditEntry.role, AuditEntry.action, AuditEntry.about)
    query = select(AuditEntry.at, *texts).order_by(AuditEntry.id.desc())
    for word in search.split():
        query = query.where(or_(*(text.icontains(word, autoescape=True) for text in texts)))
    return query.where(AuditEntry.at >= dt.datetime.combine(since or dt.date.min, dt.time()))
