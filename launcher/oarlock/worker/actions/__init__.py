"""What a worker does with a delivered model: a module with a `run` for each action.

The launcher tells by these files what a stored run's code can do.
"""
