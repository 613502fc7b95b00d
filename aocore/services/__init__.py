"""Use cases, for pages and commands alike. `access` gives each its permission check and audit."""
