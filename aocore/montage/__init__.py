"""A visit's tiles as one retina: stitching, the fovea, the protocol's windows and follow-up."""
