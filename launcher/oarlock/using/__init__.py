"""Use the model of a finished run: on inputs, or on new data."""
