"""Tune ERNIE, or a BERT in its architecture, to find entities."""
