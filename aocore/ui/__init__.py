"""The Streamlit shell, the server around it, and what pages share."""
