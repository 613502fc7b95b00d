"""Wide pictures of the fundus, and the landmarks that pair them with a visit's montage."""

from sqlalchemy.orm import Mapped, mapped_column

from aocore.store.tables import IDS_NEVER_REUSED, Base, StoredFile, parent


class FundusPicture(Base):
    """Such a picture often has the patient's name burnt in, so it counts as identity.

    It is not a row of `images`, so nothing that lists, grades or exports images can reach it.
    """

    __tablename__ = "fundus_pictures"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    visit_id: Mapped[int] = parent("visits.id")
    kind: Mapped[str]
    sha256: Mapped[str] = mapped_column(StoredFile)


class PictureLandmark(Base):
    """One spot in a picture and in a tile's own pixels, so it outlives a new stitching."""

    __tablename__ = "picture_landmarks"
    __table_args__ = IDS_NEVER_REUSED

    id: Mapped[int] = mapped_column(primary_key=True)
    picture_id: Mapped[int] = parent("fundus_pictures.id")
    picture_x_px: Mapped[float]
    picture_y_px: Mapped[float]
    image_id: Mapped[int] = parent("images.id")
    image_x_px: Mapped[float]
    image_y_px: Mapped[float]
