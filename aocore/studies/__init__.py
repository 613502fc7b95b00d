"""Human grading: drawing a study, settling its reference, agreement, and adapting the model."""
