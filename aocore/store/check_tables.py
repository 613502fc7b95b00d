"""What the operator was told about each shot."""

import datetime as dt

from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import Base, parent


class CheckedShot(Base):
    """The verdict is the one for a cone shot, even if the image is of the vessels."""

    __tablename__ = "checked_shots"

    image_id: Mapped[int] = parent("images.id", primary_key=True)
    arrived_at: Mapped[dt.datetime] = mapped_column(index=True)
    decision: Mapped[str]
    usable_share: Mapped[float | None]
    strehl: Mapped[float | None]
    problem: Mapped[str | None]
