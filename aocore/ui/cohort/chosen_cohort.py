"""What the user has chosen on the Statistics page, and the pieces that its sections share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import streamlit as st

from aocore.cohort.methods_text import methods_text
from aocore.cohort.selection import Selection, StudyColumn
from aocore.services.auth.access import Actor
from aocore.services.cohort.cohort_tables import what_was_run
from aocore.services.cohort.exports import METHODS_FILE, export_statistics
from aocore.ui.cohort.cohort_charts import Colours, group_colours
from aocore.ui.cohort.cohort_filters import groups_of
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import download
from aocore.wording import counted, listed

_HEADINGS = {
    "sd": "SD",
    "se": "Standard error",
    "df": "Degrees of freedom",
    "p": "p",
    "ci_low": "95% from",
    "ci_high": "95% to",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "eccentricity_deg": "Degrees",
    "measured_share": "Measured",
    "no_cones_share": "No cones seen",
    "not_judged_share": "Not judged",
}


@dataclass(frozen=True, eq=False)
class ChosenCohort:
    """`all_visits` are those that statistics may use, before the filters."""

    actor: Actor
    all_visits: pd.DataFrame
    selection: Selection
    columns: Sequence[StudyColumn]

    @cached_property
    def visits(self) -> pd.DataFrame:
        return self.selection.visits(self.all_visits)

    @property
    def colours(self) -> Colours:
        return group_colours(groups_of(self.all_visits))

    def visits_of(self, rows: pd.DataFrame) -> pd.DataFrame:
        return self.visits[self.visits.visit_id.isin(rows.visit_id.unique())]

    def name_models(self, rows: pd.DataFrame) -> str:
        """Name the models behind these rows for a figure's note, and warn if there are several."""
        models = self.visits_of(rows).model.value_counts()
        if len(models) > 1:
            each = [f"{model} for {counted(count, 'visit')}" for model, count in models.items()]
            st.warning(
                f"These results come from more than one model: {escape(listed(each))}. A "
                "difference between models can look like one between groups or visits. Choose "
                "one under More filters, or reopen the signed-off visits."
            )
        return f"Model {listed(models.index.tolist())}." if len(models) else ""

    def download(
        self,
        name: str,
        table: pd.DataFrame,
        rows: pd.DataFrame,
        *,
        by_place: bool = False,
        columns_used: Sequence[StudyColumn] = (),
    ) -> None:
        """Offer figures as CSV. `rows` are what they come from, each with its `visit_id`."""
        filters = self.selection.in_words(by_place=by_place, for_export=True)
        unmarked = [column.heading for column in columns_used if not column.free_of_identity]
        download(
            f"Download {name} (CSV)",
            lambda: export_statistics(
                self.actor, name, table, self.visits_of(rows), filters, columns_used
            ),
            f"{name.replace(' ', '-')}.csv",
            disabled=bool(unmarked),
        )
        if unmarked:
            st.caption(
                f"To download this, mark {escape(listed(unmarked))} as free of identity on the "
                "Cohort page."
            )

    def numbers(
        self, name: str, table: pd.DataFrame, rows: pd.DataFrame, *, by_place: bool
    ) -> None:
        """Fold away a figure's numbers, with their download."""
        with st.expander("The numbers. To save the figure, use the camera at its top right."):
            st.dataframe(table.rename(columns=heading), hide_index=True, placeholder="")
            self.download(name, table, rows, by_place=by_place)

    def methods(self, rows: pd.DataFrame, statistics: str, *, by_place: bool = False) -> None:
        """Fold away the methods paragraph. It reads every analysis, so it waits to be opened."""
        fold = st.expander("Methods paragraph for a paper", key="methods", on_change="rerun")
        if fold.open:
            filters = self.selection.in_words(by_place=by_place, for_export=True)
            text = methods_text(what_was_run(self.actor, self.visits_of(rows), filters), statistics)
            with fold:
                st.code(text, language=None, wrap_lines=True)
                download("Download the paragraph", text.encode(), METHODS_FILE)


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " ").capitalize())


def p_value(p: float) -> str:
    return "<\N{NO-BREAK SPACE}0.001" if p < 0.001 else f"{p:.3f}"


def describe_left_out(left_out: pd.DataFrame, row_name: str) -> str:
    """List, in Markdown, what `leave_out` counted."""
    lines = [
        f"- {escape(row.reason)}: {counted(row.rows, row_name)}"
        + (f", and with that {counted(row.subjects, 'subject')}" if row.subjects else "")
        for row in left_out.itertuples()
    ]
    return "\n".join(["Left out:", *lines]) if lines else "Nothing was left out."
