"""`aocore stats`: the dashboard's statistics, for any table."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aocore.errors import InputError
from aocore.wording import counted

if TYPE_CHECKING:
    import pandas as pd

    from aocore.io.sheets import Explanations

app = typer.Typer()
stats = typer.Typer(help="Statistics on any CSV or Excel table.", no_args_is_help=True)
app.add_typer(stats, name="stats")


def _column(help_text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COL", help=help_text)


TablePath = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV or Excel file.")]
Measurement = Annotated[str, _column("The measurement, a number.")]
Subject = Annotated[str, _column("Who each row belongs to.")]
Eye = Annotated[str | None, _column("Which eye each row belongs to.")]
Factors = Annotated[list[str] | None, _column("A factor; repeat for more.")]
Categoricals = Annotated[
    list[str] | None, _column("A factor whose levels are set against the first.")
]
Tabs = Annotated[
    list[str] | None,
    typer.Option("--tab", metavar="NAME", help="Read only this tab; repeat for more."),
]


@stats.command()
def compare(
    table: TablePath,
    outcome: Measurement,
    subject: Subject,
    eye: Eye = None,
    group: Annotated[str | None, _column("The groups to compare.")] = None,
    time: Annotated[str | None, _column("Time since the start, a number such as years.")] = None,
    factor: Factors = None,
    categorical: Categoricals = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="GROUP", help="Set the others against this group, not the first."),
    ] = None,
    tabs: Tabs = None,
) -> None:
    """Compare groups and follow them over time by a linear mixed model, as CSV."""
    from aocore.cohort import comparison
    from aocore.cohort.terms import with_first_level
    from aocore.io.outcomes import read_measurements

    if reference and not group:
        raise InputError("--reference names one of the groups, so it needs --group.")
    design = comparison.Design(outcome, subject, eye, group, time, _names(factor, categorical))
    rows = read_measurements(table, design, categorical or (), _explained(tabs))
    _tell(rows.notes)
    if repeats := rows.table.drop(columns=outcome).duplicated().sum():
        _tell(
            [
                f"Taken as repeats of an earlier row: {counted(repeats, 'row')}. If they are of "
                "other places or times, keep one place, or name the column that tells them apart."
            ]
        )
    if reference:
        rows.table[group] = with_first_level(rows.table[group], reference)
    fit = comparison.compare(rows.table, design)
    fitted = f"{counted(fit.rows, 'row')} of {counted(fit.subjects, 'subject')}"
    _tell([f"Fitted {fitted} by REML: {fit.formula}", fit.caution])
    _print_csv(fit.terms.drop(columns="df"))


@stats.command()
def repeatability(
    table: TablePath,
    outcome: Measurement,
    subject: Subject,
    eye: Eye = None,
    within: Annotated[
        list[str] | None, _column("Rows are repeats only if they share this too, such as region.")
    ] = None,
    order: Annotated[
        str | None, _column("Which repeat each row is, if not the order of the rows.")
    ] = None,
    tabs: Tabs = None,
) -> None:
    """ICC, coefficient of repeatability and limits of agreement of each subject's rows, as CSV.

    For fellow eyes, give one row for each eye, and --order eye.
    """
    from aocore.cohort.comparison import Design
    from aocore.cohort.repeatability import measure_repeatability
    from aocore.io.outcomes import read_measurements

    labels = _names(within, [order] if order else None)
    design = Design(outcome, subject, eye, factors=labels)
    rows = read_measurements(table, design, labels, _explained(tabs))
    _tell(rows.notes)
    ordered = rows.table.sort_values(order, kind="stable") if order else rows.table
    result = measure_repeatability(ordered, outcome, subject, _names([eye] if eye else [], within))
    if result.unrepeated:
        _tell([f"Left out {counted(result.unrepeated, 'row')}: no repeat."])
    used = f"{counted(result.measurements, 'row')} of {counted(result.subjects, 'subject')}"
    _tell([f"Used {used}. Differences are the first measurement minus the second."])
    _print_csv(result.statistics)


@stats.command()
def factors(
    table: TablePath,
    outcome: Annotated[str, _column("1 or 0, yes or no. A column named category is 2 against 3.")],
    subject: Subject,
    factor: Factors = None,
    categorical: Categoricals = None,
    tabs: Tabs = None,
) -> None:
    """Odds ratios by logistic regression with a random intercept per subject, as CSV."""
    from aocore.cohort.odds import fit_odds_ratios
    from aocore.io.outcomes import read_yes_no_outcomes

    names = _names(factor, categorical)
    rows = read_yes_no_outcomes(table, outcome, subject, names, categorical or (), _explained(tabs))
    _tell(rows.notes)
    fit = fit_odds_ratios(rows.table, outcome, subject, names)
    _tell([f"Fitted {counted(fit.rows, 'row')} of {fit.subjects:,} subjects.", fit.caution])
    _print_csv(fit.with_subject_sd())


@stats.command()
def agreement(table: TablePath, tabs: Tabs = None) -> None:
    """Kappas between graders, as CSV, from the columns window, grader and category.

    With a subject column too, the intervals resample subjects instead of windows.
    """
    from aocore.io.outcomes import read_grades
    from aocore.studies.agreement import agreement_table

    rows = read_grades(table, _explained(tabs))
    _tell(rows.notes)
    _print_csv(agreement_table(rows.table))


def _names(*options: list[str] | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for names in options for name in names or ()))


def _explained(tabs: list[str] | None) -> Explanations:
    from aocore.io.sheets import Explanations

    return Explanations(tabs=tuple(tabs or ()))


def _tell(notes: Iterable[str | None]) -> None:
    for note in filter(None, notes):
        typer.echo(note, err=True)


def _print_csv(table: pd.DataFrame) -> None:
    from aocore.io.spreadsheets import csv_bytes

    # Programs read this, and a byte order mark would become part of the first heading.
    typer.echo(csv_bytes(table).decode("utf-8-sig").encode(), nl=False)
