"""Oarlock against upstream's trainers. docs/performance.md has the method."""
