"""Checking shots at the camera."""
