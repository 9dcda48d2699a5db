"""Tune ERNIE, or a BERT in its architecture, to sort texts into classes."""
