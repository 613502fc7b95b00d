"""Estimate an image's blur and invert it. Nothing here can draw what the image does not hold."""

from aocore.restoration.methods import restore
from aocore.restoration.result import Blur, Restoration

__all__ = ["Blur", "Restoration", "restore"]
