"""Grading image quality window by window."""
