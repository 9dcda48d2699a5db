"""A run's report: one HTML page that needs nothing beside it."""
