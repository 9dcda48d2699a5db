"""Find where each phone lies in a recording."""
