"""The site's settings: JSON values by key."""

from typing import Any

from sqlalchemy import delete
from sqlalchemy.orm import Session

from aocore.store.tables import Setting

SIMULATED = "simulated"


def get_setting(db: Session, key: str, default: Any = None) -> Any:
    setting = db.get(Setting, key)
    return default if setting is None else setting.value


def put_setting(db: Session, key: str, value: Any) -> None:
    db.merge(Setting(key=key, value=value))


def delete_setting(db: Session, key: str) -> None:
    db.execute(delete(Setting).filter_by(key=key))
