"""Fitting a wide picture of the fundus, such as an infrared one, to a montage."""
