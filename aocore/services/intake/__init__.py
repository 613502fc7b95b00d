"""Bringing images and sheets into the store."""
