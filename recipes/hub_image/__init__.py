"""Tune a PaddleHub image classifier."""

from oarlock.worker import defer_packages

defer_packages("paddlenlp", "paddlenlp.data")  # PaddleHub imports it, for text modules
