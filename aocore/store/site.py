"""The site's settings: JSON values by key."""

from typing import Any

from sqlalchemy.orm import Session

from aocore.store.tables import Setting

SIMULATED = "simulated"


def get_setting(db: Session, key: str, default: Any = None) -> Any:
    setting = db.get(Setting, key)
    return default if setting is None else setting.value


def put_setting(db: Session, key: str, value: Any) -> None:
    db.merge(Setting(key=key, value=value))
