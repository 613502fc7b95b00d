"""Finding and measuring cones."""
