"""Putting numbers and lists into sentences."""

from collections.abc import Sequence


def counted(count: int, singular: str, plural: str = "") -> str:
    """Return "1 locus" or "1,200 loci". The plural adds an s unless it is given."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def listed(items: Sequence[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
