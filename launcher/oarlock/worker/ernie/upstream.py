"""Every workaround for a fault of PaddleNLP 2.8.1. Importing this imports no Paddle.

Each has a test in tests/recipes/ernie_ner/: test_checkpoint.py or test_official_layouts.py.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from oarlock.worker.upstream import defer_packages

_SHAPE = ("vocab_size", "hidden_size", "num_hidden_layers", "max_position_embeddings")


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
    return _official_configs().get(name)


def official_name(weights: Path) -> str | None:
    """The official base whose download has this file's name, or else this file's folder's."""
    urls = transformers().ErniePretrainedModel.pretrained_resource_files_map["model_state"]
    file_name = re.sub(r" ?\(\d+\)", "", weights.name)  # as a browser names a second download
    names = [name for name, url in urls.items() if url.endswith(f"/{file_name}")]
    return next(filter(official_settings, [*names, weights.parent.name]), None)


def official_vocabulary(name: str) -> str:
    """The name of the vocabulary's download, which differs from base to base."""
    urls = transformers().ErnieTokenizer.pretrained_resource_files_map["vocab_file"]
    return str(urls.get(name, "vocab.txt")).rpartition("/")[2]


def surplus_layers(tensors: Iterable[str], settings: dict[str, Any], *, named: bool) -> list[str]:
    """Official files such as ernie-3.0-micro-zh's hold one more layer than their config uses.

    A base that is not `named` as official must have an official shape, and only that one layer
    is forgiven. Otherwise a config that is too small would cut a model short unnoticed.
    """
    layers = settings.get("num_hidden_layers", 0)
    shapes = ([one.get(key) for key in _SHAPE] for one in _official_configs().values())
    if [settings.get(key) for key in _SHAPE] not in shapes:
        return []
    matches = filter(None, (re.match(r"ernie\.encoder\.layers\.(\d+)\.", one) for one in tensors))
    return [m.string for m in matches if int(m[1]) == layers or (named and int(m[1]) > layers)]


def is_official_padding(entries: int, rows: int) -> bool:
    """ERNIE 3.0's and 1.0's embedding tables have more rows than their vocabularies."""
    return (entries, rows) in ((39980, 40000), (17964, 18000))


def _official_configs() -> dict[str, dict[str, Any]]:
    return dict(transformers().ErnieConfig.pretrained_init_configuration)
