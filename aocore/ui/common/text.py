"""Showing users' text as typed. Nearly every Streamlit label renders Markdown."""

import re
import string

_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
# Emoji codes, bare links and arrows are recognised after backslashes are gone, so a zero-width
# space goes inside each.
_STILL_SPECIAL = re.compile(
    r":(?=[\w+-]+:|//)|www(?=\.)|@(?=\w)|[-<>~](?=[->=](?:\s|$)|->)", re.IGNORECASE
)


def escape(text: object) -> str:
    """Markdown that renders as exactly this text, on one line."""
    one_line = " ".join(str(text).split())
    return _PUNCTUATION.sub(r"\\\g<0>", _STILL_SPECIAL.sub("\\g<0>\u200b", one_line))
