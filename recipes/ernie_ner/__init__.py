"""Tune ERNIE, or a BERT in its architecture, to find entities."""

from oarlock.worker import defer_packages

defer_packages("paddlenlp", "paddlenlp.data")  # it imports its server, data sets and task flows
