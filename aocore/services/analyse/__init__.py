"""Single images and their analyses."""
