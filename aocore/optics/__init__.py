"""Physics of the eye and the camera."""
