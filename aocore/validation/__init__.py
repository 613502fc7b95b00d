"""Recomputing every accuracy figure in the docs."""
