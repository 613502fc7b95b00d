"""Setting text with Typst, which shapes any script and finds a font for each letter.

Users' text reaches a template as JSON, so it is never read as markup.
"""

import json
from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Any, Literal

import typst
from PIL import Image

from aocore.errors import InputError

# The first two have the same widths. The last comes with aocore, so every computer has one.
_FONT_FAMILIES = ("Arial", "Liberation Sans", "Noto Sans CJK SC")
_POINTS_AN_INCH = 72


def typeset_pdf(template: str, content: dict[str, Any]) -> bytes:
    """Fill one of this package's templates, as PDF/A for the patient's record."""
    try:
        return _compile(template, content, "pdf", pdf_standards=["a-2b"])
    except typst.TypstError as error:
        # PDF/A forbids the empty box that would stand for a letter that no font has.
        if "could not be displayed" not in error.message:
            raise
        raise InputError(
            "No font on the computer that runs aocore has one of the letters or symbols in the "
            "comment or a name. Leave it out, or install a font for it and restart aocore."
        ) from None


def lettering(texts: list[str], size_px: int, colour: str) -> list[Image.Image]:
    """Draw each text on a transparent picture of its own."""
    if not texts:
        return []
    content = {"texts": texts, "size": size_px, "colour": colour}
    pages = _compile("lettering.typ", content, "png", ppi=_POINTS_AN_INCH)
    pngs = [pages] if isinstance(pages, bytes) else pages
    return [Image.open(BytesIO(png)).convert("RGBA") for png in pngs]


def _compile(
    template: str, content: dict[str, Any], file_format: Literal["pdf", "png"], **options: Any
) -> Any:
    inputs = {"content": json.dumps({**content, "fonts": _FONT_FAMILIES}, allow_nan=False)}
    source = (files(__package__) / template).read_bytes()
    compiler = typst.Compiler(source, font_paths=_fonts(), sys_inputs=inputs)
    return compiler.compile(format=file_format, **options)


@cache
def _fonts() -> typst.Fonts:
    return typst.Fonts(font_paths=[str(files("noto_cjk_sans_otc"))])
