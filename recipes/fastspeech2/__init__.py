"""Adapt a FastSpeech2 voice to new recordings."""

from oarlock.worker import defer_packages

defer_packages("paddlespeech.t2s", "paddlespeech.t2s.models")  # every front end, model and trainer
