"""Sampson's three categories: what a person can see in a window."""

from enum import IntEnum

# A window that lacks more than this share of its pixels is category 1.
MOST_TRUNCATED_SHARE = 0.05


class Category(IntEnum):
    TRUNCATED = 1
    UNRESOLVED = 2
    RESOLVED = 3

    @property
    def label(self) -> str:
        return ("truncated", "cones not visible throughout", "cones visible throughout")[self - 1]
