"""Commands on folders of files, with no store and no accounts."""
