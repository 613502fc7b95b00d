"""A visit's montage and measurements, and an eye's visits over time."""
