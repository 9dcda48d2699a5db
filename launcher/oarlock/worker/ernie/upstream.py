"""Every workaround for a fault of PaddleNLP 2.8.1. Importing this imports no Paddle.

Each has a test in tests/recipes/ernie_ner/test_checkpoint.py.
"""

import re
from typing import Any

from oarlock.worker.upstream import defer_packages


def transformers() -> Any:
    """Import `paddlenlp.transformers` without PaddleNLP's server, data sets and task flows."""
    defer_packages("paddlenlp", "paddlenlp.data")
    import paddlenlp.transformers

    return paddlenlp.transformers


def official_settings(name: str) -> dict[str, Any] | None:
    """An official base's config, which is in PaddleNLP's source and not among its downloads.

    `from_pretrained` would find it too, but would download on its own, unpickle freely, and
    train random weights after a warning when the names don't match.
    """
    known: dict[str, dict[str, Any]] = transformers().ErnieConfig.pretrained_init_configuration
    return known.get(name)


def is_surplus_layer(tensor: str, layers: int) -> bool:
    """The official ernie-3.0-micro-zh file holds one more layer than its config uses."""
    match = re.match(r"ernie\.encoder\.layers\.(\d+)\.", tensor)
    return bool(match and int(match[1]) >= layers)
