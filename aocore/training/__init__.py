"""Rebuilding the shipped models from a seed. Needs the `train` extra."""
