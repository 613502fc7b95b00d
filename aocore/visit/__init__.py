"""A visit as one retina: the fovea, regions, edits, norms and change over time."""
