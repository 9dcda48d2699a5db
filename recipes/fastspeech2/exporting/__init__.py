"""Declare a voice's export: its networks, its predict.py and its description."""
