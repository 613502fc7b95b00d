"""What the operator was told about each shot."""

import datetime as dt
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import Base, parent


class CheckedShot(Base):
    __tablename__ = "checked_shots"

    image_id: Mapped[int] = parent("images.id", primary_key=True)
    arrived_at: Mapped[dt.datetime] = mapped_column(index=True)
    decision: Mapped[str]
    usable_share: Mapped[float | None]
    strehl: Mapped[float | None]
    problem: Mapped[str | None]
    # The state of each locus in the shot, by the locus's name.
    loci: Mapped[dict[str, Any]]
