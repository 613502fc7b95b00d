"""The dashboard's launcher: `streamlit run app.py`, or `aocore serve`."""

import streamlit as st

from aocore.ui.server import shell, web_app

# Streamlit looks for `st.App` in this very file. Without it, a deep link would skip the shell.
app = st.App(
    shell.main,
    routes=web_app.ROUTES,
    middleware=web_app.middleware(),
    lifespan=web_app.lifespan,
    on_script_error=shell.show_error,
)
