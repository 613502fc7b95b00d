"""Looking after the data folder: backups, repairs and unfinished clean-up."""
