"""Subjects, their identities and factors, and corrections to them."""
