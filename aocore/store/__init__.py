"""The data folder: one SQLite database and the files it refers to."""
