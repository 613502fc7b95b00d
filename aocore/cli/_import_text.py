"""The text of `aocore import`: reading the options that explain a sheet, and its account."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath

import typer
from tabulate import tabulate

from aocore.errors import InputError
from aocore.io.names import public_path
from aocore.io.sheets import Explanations, heading_key
from aocore.io.tables import read_headings
from aocore.services.intake.import_account import ImportAccount, Outcome
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.sheet_columns import KNOWN_COLUMNS
from aocore.services.intake.sheet_memory import SheetError

_ADVICE = {
    Outcome.LEFT_OUT: "Images without an rtx1 name need --eye, --date and --um-per-px (and take "
    "--patient-id), or a sheet with --images.",
    Outcome.ELSEWHERE: "To move stored images to where their files now say, add --move.",
}


def parse_columns(options: Sequence[str]) -> dict[str, str]:
    pairs = [option.rpartition("=") for option in options]
    if not all(heading for heading, _, _ in pairs):
        raise InputError("Write --column as HEADING=MEANING, such as VA=acuity_logmar.")
    return {heading.strip(): meaning.strip() for heading, _, meaning in pairs}


def share_out(said: Explanations, request: ImportRequest) -> dict[str, Explanations]:
    """Give each sheet the explanations of the tabs and headings that it has."""
    if said == Explanations():
        return {}
    shares, unused = {}, {*said.columns, *said.tabs}
    for title, source in request.sheets.items():
        _, its_tabs = read_headings(source, KNOWN_COLUMNS[title])
        tabs = tuple(tab for tab in said.tabs if tab in its_tabs)
        headings, _ = read_headings(source, KNOWN_COLUMNS[title], replace(said, tabs=tabs))
        keys = set(map(heading_key, headings))
        columns = {h: meaning for h, meaning in said.columns.items() if heading_key(h) in keys}
        shares[title] = replace(said, columns=columns, tabs=tabs)
        unused -= {*columns, *tabs}
    if not shares:
        raise InputError("--column, --date-order, --decimal-mark and --tab need a sheet.")
    if unused:
        raise InputError(f'No sheet has a column or a visible tab named "{min(unused)}".')
    return shares


@contextmanager
def naming_the_option() -> Iterator[None]:
    """Add to a question about a sheet the options that would answer it."""
    try:
        yield
    except SheetError as error:
        if (question := error.question) is None:
            raise InputError(f"{error} If a column is misread, explain it with --column.") from None
        answers = []
        for value, words in question.answers.items():
            option = f"--{question.explanation.replace('_', '-')} {value}"
            if question.heading:
                option = f'--column "{question.heading}={value}"'
            answers.append(f"{option} ({words})")
        raise InputError(f"{error} Add {' or '.join(answers)}.") from None


def print_account(
    account: ImportAccount, paths: list[PurePath], late_problems: list[str], *, show_names: bool
) -> None:
    """Print the whole account. What needs attention comes last, on the error stream."""
    attention = []
    for line in account.files:
        path = paths[line.number - 1]
        name = path.as_posix() if show_names else public_path(path)
        outcome = ": ".join(filter(None, (line.outcome, line.visit)))
        text = _printable(f"File {line.number}, {name}. {outcome}. {line.remark}".strip())
        if line.outcome.needs_attention:
            attention.append(text)
        else:
            typer.echo(text)
    if account.visits:
        rows = [line.as_row() for line in account.visits]
        typer.echo(f"\n{tabulate(rows, 'keys', disable_numparse=True)}\n")
    for sheet in account.sheets:
        typer.echo(sheet.headline)
        columns = (f'Column "{heading}": {meaning}.' for heading, meaning in sheet.columns.items())
        for text in (*columns, *sheet.notes):
            typer.echo(f"  {_printable(text)}")
        attention += map(_printable, sheet.unused_rows)
    attention += [advice for outcome, advice in _ADVICE.items() if outcome in account.counts]
    if any(line.subject == "Unassigned" for line in account.visits):
        attention.append("If folders are named by patient ID, add --id-from-folder 1.")
    for text in (*attention, *account.notes, *late_problems):
        typer.echo(text, err=True)
    if account.headline:
        typer.echo(account.headline)


def _printable(text: str) -> str:
    """Keep a name's control characters from acting on the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
