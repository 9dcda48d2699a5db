"""A run's model inside MLflow's process, and behind its HTTP server."""
