"""The dashboard's launcher: `streamlit run app.py`, or `aocore serve`."""

import streamlit as st

from aocore.ui import server, shell

# Streamlit looks for `st.App` in this very file. Without it, a deep link would skip the shell.
app = st.App(
    shell.main,
    routes=server.ROUTES,
    middleware=server.middleware(),
    lifespan=server.lifespan,
    on_script_error=shell.show_error,
)
