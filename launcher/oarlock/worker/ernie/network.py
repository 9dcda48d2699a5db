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
_RATE_TIMES_WIDTH_SQUARED, _HIGHEST_RATE = 2e-4 * 384**2, 3e-4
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
    pooler = _new_pooler(expected, found, reads_pooler=_reads_pooler(model))
    found = {name: one for name, one in found.items() if name not in pooler}
    body = {name: one for name, one in expected.items() if name not in (*pooler, *_HEAD)}
    old_head = {name: base.tensors[name] for name in _HEAD if name in base.tensors}
    if old_head and base.labels and not (pooler and _reads_pooler(model)):
        found |= old_head
        body |= {
            name: np.zeros((*expected[name].shape[:-1], len(base.labels)), "f4") for name in _HEAD
        }
    else:  # its labels are unknown, or it was trained on other inputs than this pooler gives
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
        ("base-pooler", list(pooler), "of the pooler are not in the base, and are new"),
    ):
        if names:
            report(note(code, f"{len(names)} tensor(s) {what}\n{', '.join(names)}"))
    report(finding)
    return {**weights, **pooler, **head}


def default_lr(model: Any) -> float:
    """Narrow models learn best at higher rates: 2e-4 at a width of 384, and 5e-5 at 768."""
    return min(_HIGHEST_RATE, _RATE_TIMES_WIDTH_SQUARED / int(model.config.hidden_size) ** 2)


def _reads_pooler(model: Any) -> bool:
    return type(model).__name__.endswith(("SequenceClassification", "MultipleChoice"))


def _new_pooler(expected: Tensors, found: Tensors, *, reads_pooler: bool) -> Tensors:
    """The pooler's tensors that the base lacks. A tagger leaves its own as zeros.

    A head learns nothing through zeros, so for one that reads the pooler it starts as the identity.
    """
    names = [name for name in expected if name.startswith(_POOLER)]
    new = {name: np.zeros_like(expected[name]) for name in names if name not in found}
    weight = f"{_POOLER}dense.weight"
    if reads_pooler and not (weight in found and found[weight].any()):
        new[weight] = np.eye(len(expected[weight]), dtype=expected[weight].dtype)
    return new
