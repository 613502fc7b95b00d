"""Small pieces of English that pages, reports and messages share."""


def counted(number: int, noun: str, plural: str = "") -> str:
    """Return a number with its noun, as in "1 locus" and "1,200 loci"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
