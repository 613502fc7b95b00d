"""Grading studies, agreement, and models adapted to a site."""
