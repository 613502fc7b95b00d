"""Retinas with known truth, and a camera to photograph them."""
