"""From a text to a sound file, around networks that any runtime may run.

An export has a copy of this package and of `text`, so neither imports Paddle or Oarlock.
"""
