"""Showing the shipped Markdown pages inside the dashboard."""

import re
from pathlib import Path


def title_and_body(page: Path) -> tuple[str, str]:
    """The body has smaller headings, and no links: their targets are not served."""
    title, _, body = page.read_text(encoding="utf-8").partition("\n")
    body = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", body.strip())
    return title.removeprefix("# "), re.sub(r"(?m)^##", "####", body)
