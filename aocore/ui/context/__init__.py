"""The eye in context: norms, the infrared picture and the report."""
