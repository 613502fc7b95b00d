"""Stitching a visit's tiles into one picture."""
