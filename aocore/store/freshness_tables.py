"""The visits that an import has begun and not finished."""

from sqlalchemy.orm import Mapped

from aocore.store.tables import Base, parent


class UnfinishedImport(Base):
    """Saved with a visit's first new file and removed after its last, so a crash leaves it."""

    __tablename__ = "unfinished_imports"

    visit_id: Mapped[int] = parent("visits.id", primary_key=True)
