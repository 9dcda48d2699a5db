"""PaddleNLP's model, holding exactly what a checkpoint has."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding, error, note
from oarlock.worker.upstream import blank_weights
from oarlock.worker.weights.heads import relabelled
from oarlock.worker.weights.tensors import Tensors, fit_tensors, weights_of

from . import upstream
from .checkpoint import Checkpoint

_HEAD = {"classifier.weight": 1, "classifier.bias": 0}  # the axis that the labels lie on
_POOLER = "ernie.pooler."  # only sentence-level tasks read it
# What pre-training and other tasks leave in a checkpoint.
_LEFTOVER = re.compile(
    r"(cls|lm_head|mlm\w*|qa_outputs|linear_(start|end)|pre_classifier|vocab_\w+|\w+_predictions)[._]"
    r"|classifier\.(dense|out_proj)\.|.*\.(position|token_type)_ids$"
)
_CHEAP_SIZE = 150_000_000  # weights; up to here, building the model names each tensor that is wrong


def create_model(base: Checkpoint, architecture: str, labels: Sequence[str]) -> Any:
    """An instance of the PaddleNLP class named `architecture`, whose weights are zeros."""
    library = upstream.transformers()
    by_id = dict(enumerate(labels))
    by_name = {label: number for number, label in by_id.items()}
    fix, folder = "Use the config that these weights were trained with.", base.files[0].parent
    try:
        config = library.ErnieConfig(**base.settings, id2label=by_id, label2id=by_name)
        wanted, held = _rough_size(config), sum(one.size for one in base.tensors.values())
        if wanted > 2 * held + _CHEAP_SIZE or config.num_hidden_layers > len(base.tensors) + 100:
            message = f"the config asks for about {wanted:,} weights, and the file holds {held:,}"
            raise Refused(error("bad-base", message, fix, folder))
        with blank_weights():
            return getattr(library, architecture)(config)
    except (ValueError, AssertionError, TypeError) as problem:
        message = f"ERNIE cannot be built from the config\n{problem}"
        raise Refused(error("bad-base", message, fix, folder)) from None


def _rough_size(config: Any) -> int:
    """Known before the model is built, which a wrong config could make exhaust the memory."""
    rows = config.vocab_size + config.max_position_embeddings + config.type_vocab_size
    rows += config.task_type_vocab_size
    layer = 4 * config.hidden_size + 2 * config.intermediate_size
    return int(config.hidden_size * (rows + config.num_hidden_layers * layer))


def fit_weights(
    base: Checkpoint, model: Any, labels: Sequence[str], report: Callable[[Finding], None]
) -> Tensors:
    """The model's starting weights. Only the head and the pooler may be new."""
    expected, file = weights_of(model), base.files[0]
    layers = model.config.num_hidden_layers
    unused = [name for name in base.tensors if _LEFTOVER.match(name)]
    unused += upstream.surplus_layers(base.tensors, base.settings, named=base.is_official)
    found = {name: one for name, one in base.tensors.items() if name not in (*unused, *_HEAD)}
    absent = [name for name in expected if name.startswith(_POOLER) and name not in found]
    body = {name: one for name, one in expected.items() if name not in (*absent, *_HEAD)}
    old_head = {name: base.tensors[name] for name in _HEAD if name in base.tensors}
    if old_head and base.labels:
        found |= old_head
        body |= {
            name: np.zeros((*expected[name].shape[:-1], len(base.labels)), "f4") for name in _HEAD
        }
    else:  # its labels are unknown
        unused += old_head
    weights, migrations = fit_tensors(found, body, file)
    old_head = {name: weights[name] for name in _HEAD if name in weights}
    head, finding = relabelled(old_head, base.labels, expected, labels, _HEAD)
    loaded = [one for name, one in weights.items() if name not in _HEAD]
    if finding.code == "new-head":
        unused += old_head
    else:
        loaded += old_head.values()
    size = sum(one.size for one in loaded)
    message = f"loaded {len(loaded)} tensors: {layers} layers, {size:,} weights"
    report(note("base-loaded", message, None, file))
    for code, names, what in (
        ("base-migrated", migrations, "were migrated exactly"),
        ("base-unused", unused, "serve other tasks, and are not used"),
        ("base-pooler", absent, "of the pooler are absent and start as zeros; entities need none"),
    ):
        if names:
            report(note(code, f"{len(names)} tensor(s) {what}\n{', '.join(names)}"))
    report(finding)
    return {**weights, **{name: np.zeros_like(expected[name]) for name in absent}, **head}
