from functools import partial

import streamlit as st

from aocore.services.auth.access import Permission
from aocore.services.studies import site_models
from aocore.ui.common.charts import show_figure
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, link_to
from aocore.ui.studies import grading_views as views
from aocore.wording import counted

actor = current_actor()
st.title("Adapt to this site")
st.caption(
    "The shipped model learnt from simulated images alone. Adapting fits its categories to your "
    "reference grades, then tests it on subjects kept aside. That refits the last layer of the "
    "network (the CNN), and two rules on LAPE, a measure of fine detail. Densities do not change."
)
in_use = site_models.model_in_use(actor)
ready = site_models.readiness(actor)
if ready.is_masked:
    st.info(escape(ready.obstacle))
    link_to("grade", "Next: grade your windows")
    st.stop()
first, second, third = st.columns(3)
first.metric("In use", in_use.label)
second.metric("Windows with a reference grade", f"{ready.windows:,}")
third.metric("Subjects", ready.subjects)

if ready.disputed:
    st.warning(
        f"Still to adjudicate: {counted(ready.disputed, 'window')}. Disputed windows are the hard "
        "ones, so without them the model learns less, and its test is too easy."
    )
if ready.obstacle:
    st.info(escape(ready.obstacle))
    link_to("studies", "Next: grade more windows in a study")
busy = ready.job_id is not None and job_progress(actor, ready.job_id).busy
if not busy:
    job_progress(actor)  # After a switch, while the images are analysed again.
if not busy and not ready.obstacle and st.button("Fit and test a new model"):
    site_models.start_adapting(actor)
    st.rerun()

models = {entry.id: entry for entry in site_models.list_models(actor)}
if len(models) == 1:
    st.stop()
with st.container(horizontal=True, vertical_alignment="bottom"):
    entry = models[st.selectbox("Model", models, format_func=lambda i: models[i].label, width=280)]
    if entry.id == in_use.id:
        st.success("This model is in use.", width=240)
    else:
        allowed = actor.can(Permission.CONFIGURE)
        confirm_button(
            "Switch to this model",
            f"Analyse every stored image again with “{entry.label}”? Signed-off visits keep their "
            "results, and every result names its model.",
            partial(site_models.switch_model, actor, entry.id),
            key="switch model",
            disabled=not allowed,
        )
        if not allowed:
            st.caption("Next: an administrator can switch the model.")
if entry.record is None:
    st.stop()

report = entry.record.report
cnn = report["scores"][0]
against = f"“{report['compared_with']}”"
if cnn["gain_low"] > 0:
    removed = (cnn["new"] - cnn["old"]) / (1 - cnn["old"])
    st.success(f"The CNN makes {removed:.0%} fewer errors than {against} on the held-out subjects.")
else:
    st.warning(f"The held-out subjects do not show that the CNN is better than {against}.")
st.dataframe(views.score_table(report["scores"]))
st.caption(
    f"Fitted on {entry.record.created_at:%Y-%m-%d} to {report['fitted_windows']:,} windows of "
    f"{report['fitted_subjects']} subjects, and tested on {report['held_out_windows']:,} "
    f"windows of {report['held_out_subjects']} others."
)
curves = views.curves_chart(report["grid"], report["curves"], entry.model.lape)
show_figure(curves, "The LAPE forest's probabilities", "Dotted lines are its cut-offs.", 380)
st.dataframe(views.cutoff_table(entry.model.lape, report))
