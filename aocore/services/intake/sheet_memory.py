"""Reading an import's sheets with what people have explained, now or at earlier imports.

A unit or a date order holds for sheets with the same headings only: the next sheet's "Acuity" may
be in other units. The meaning of a heading that aocore does not know holds for every sheet.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from aocore.errors import InputError
from aocore.io.sheets import Explanations, UnclearError, heading_key
from aocore.io.tables import read_headings
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.sheet_columns import KNOWN_COLUMNS, MEANINGS, meaning_if_unknown
from aocore.store.site import get_setting, put_setting

_SETTING = "explanations of the {}"
_NOTATIONS = ("date_order", "decimal_mark")


class SheetError(InputError):
    """One of an import's sheets cannot be used. `question` is set if an answer would mend that."""

    def __init__(self, title: str, cause: InputError) -> None:
        super().__init__(f"The {title} cannot be used. {cause}")
        self.title, self.cause = title, str(cause)
        self.question = cause if isinstance(cause, UnclearError) else None


@dataclass(frozen=True)
class SheetOutline:
    """A sheet's headings with their meanings, its tabs, and the explanations behind those."""

    meanings: dict[str, str]
    tabs: list[str]
    explained: Explanations
    remembered: dict[str, Any]


@runs(Permission.IMPORT)
def outline_of(actor: Actor, request: ImportRequest, title: str) -> SheetOutline:
    """Work out what each heading of one of the request's sheets would be read as."""
    said = request.explained.get(title, Explanations())
    built_in, tabs = read_headings(request.sheets[title], KNOWN_COLUMNS[title], said)
    _check(said, title, built_in)
    with actor.store.read() as db:
        memory = get_setting(db, _SETTING.format(title), {})
    remembered = memory.get(_layout(built_in), {})
    elsewhere = {key: m for layout in memory.values() for key, m in layout["columns"].items()}
    columns = {}
    for heading, meaning in built_in.items():
        key = heading_key(heading)
        earlier = remembered.get("columns", {}).get(key)
        if meaning is None and elsewhere.get(key) not in built_in.values():
            earlier = earlier or elsewhere.get(key)
        if explanation := said.meaning_of(heading) or earlier:
            columns[heading] = explanation
    meanings = {
        heading: columns.get(heading) or meaning or meaning_if_unknown(title, heading)
        for heading, meaning in built_in.items()
    }
    return SheetOutline(meanings, tabs, replace(said, columns=columns), remembered)


def read_explained[T](
    actor: Actor, request: ImportRequest, title: str, read: Callable[[Explanations], T]
) -> T:
    """Read a sheet. A remembered date order or decimal mark counts where nothing else tells."""
    try:
        outline = outline_of(actor, request, title)
        explained = outline.explained
        while True:
            try:
                return read(explained)
            except UnclearError as question:
                notation = question.explanation
                answer = outline.remembered.get(notation) if notation in _NOTATIONS else None
                if answer is None or getattr(explained, notation):
                    raise
                explained = replace(explained, **{notation: answer})
    except InputError as error:
        raise SheetError(title, error) from None


@runs(Permission.IMPORT)
def remember_explanations(actor: Actor, request: ImportRequest) -> None:
    for title in request.sheets:
        said = request.explained.get(title)
        if said is None or replace(said, tabs=()) == Explanations():
            continue
        outline = outline_of(actor, request, title)
        columns = {heading_key(h): meaning for h, meaning in outline.explained.columns.items()}
        notations = {name: getattr(said, name) for name in _NOTATIONS if getattr(said, name)}
        with actor.store.write() as db:
            memory = dict(get_setting(db, _SETTING.format(title), {}))
            # Put back at the end, where it overrules what was said of other sheets.
            earlier = memory.pop(layout := _layout(outline.meanings), {})
            memory[layout] = earlier | notations | {"columns": columns}
            put_setting(db, _SETTING.format(title), memory)


def _layout(headings: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(map(heading_key, headings))).encode()).hexdigest()[:16]


def _check(said: Explanations, title: str, headings: Iterable[str]) -> None:
    keys = set(map(heading_key, headings))
    for heading, meaning in said.columns.items():
        if heading_key(heading) not in keys:
            raise InputError(f'It has no column "{heading}" to explain.')
        if meaning not in MEANINGS[title]:
            choices = ", ".join(name for name in MEANINGS[title] if name[-3:] not in ("_od", "_os"))
            raise InputError(f'A column cannot mean "{meaning}". Choose from {choices}.')
