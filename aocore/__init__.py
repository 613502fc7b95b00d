"""Restore, grade and measure adaptive-optics images of the living retina."""

__version__ = "0.1.0"
