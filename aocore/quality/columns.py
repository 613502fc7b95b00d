"""The columns of a table of windows. docs/files.md says what each one holds."""

DENSITY_COLUMNS = [
    "cone_count",
    "density_per_mm2",
    "density_low_per_mm2",
    "density_high_per_mm2",
    "density_per_deg2",
    "density_low_per_deg2",
    "density_high_per_deg2",
    "spacing_um",
]
WINDOW_COLUMNS = [
    *("x_px", "y_px", "category", "probability", "review", "cause", "status"),
    *DENSITY_COLUMNS,
    "missing_reason",
]
OVERRULE_COLUMNS = ["overruled_category", "overruled_cause"]
