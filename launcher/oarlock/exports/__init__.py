"""Write a run's model in inference formats, verified against its checkpoint."""
