"""The site's reading of the camera's position labels."""

from dataclasses import asdict

from sqlalchemy.orm import Session

from aocore.services.auth.access import Call, Permission, reads
from aocore.store.site import get_setting, put_setting
from aocore.visit.protocol import Orientation

_KEY = "orientation"


@reads(Permission.VIEW_RESULTS)
def site_orientation(call: Call) -> Orientation:
    return Orientation(**get_setting(call.db, _KEY, {}))


def put_orientation(db: Session, orientation: Orientation) -> None:
    put_setting(db, _KEY, asdict(orientation))
