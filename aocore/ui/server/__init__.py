"""The web server around Streamlit, and the shell around every page."""
