"""`aocore stats`: the dashboard's statistics, for any table."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
stats = typer.Typer(help="Statistics on any CSV or Excel table.", no_args_is_help=True)
app.add_typer(stats, name="stats")

TablePath = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV or Excel file.")]


@stats.command()
def factors(
    table: TablePath,
    outcome: Annotated[
        str,
        typer.Option(
            metavar="COL", help="1 or 0, yes or no. A column named category is 2 against 3."
        ),
    ],
    subject: Annotated[str, typer.Option(metavar="COL", help="Who each row belongs to.")],
    factor: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A factor; repeat for more.")
    ] = None,
    categorical: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A factor whose levels are set against the first."),
    ] = None,
) -> None:
    """Odds ratios by logistic regression with a random intercept per subject, as CSV."""
    from aocore.cohort.odds import fit_odds_ratios
    from aocore.io.outcomes import read_outcomes
    from aocore.io.spreadsheets import csv_bytes

    names = list(dict.fromkeys([*(factor or ()), *(categorical or ())]))
    rows, left_out = read_outcomes(table, outcome, subject, names, categorical or ())
    for cost in left_out.itertuples():
        typer.echo(
            f"Left out {cost.rows} rows ({cost.subjects} subjects): {cost.reason}.", err=True
        )
    fit = fit_odds_ratios(rows, outcome, subject, names)
    typer.echo(f"Fitted {fit.rows} rows of {fit.subjects} subjects.", err=True)
    if fit.caution:
        typer.echo(fit.caution, err=True)
    typer.echo(csv_bytes(fit.with_subject_sd()), nl=False)


@stats.command()
def agreement(table: TablePath) -> None:
    """Kappas between graders, as CSV, from the columns window, grader and category.

    With a subject column too, the intervals resample subjects instead of windows.
    """
    from aocore.io.outcomes import read_grades
    from aocore.io.spreadsheets import csv_bytes
    from aocore.studies.agreement import agreement_table

    grades, ungraded = read_grades(table)
    if ungraded:
        typer.echo(f"Left out {ungraded} rows: category is empty.", err=True)
    typer.echo(csv_bytes(agreement_table(grades)), nl=False)
