"""Put a BERT-family checkpoint from Hugging Face into ERNIE's architecture, which is the same."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import error
from oarlock.worker.weights.tensors import Tensors

FAMILIES = ("bert", "distilbert", "electra", "ernie")

_SETTINGS = (
    "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size",
    "hidden_act", "hidden_dropout_prob", "attention_probs_dropout_prob", "max_position_embeddings",
    "type_vocab_size", "pad_token_id", "task_type_vocab_size", "use_task_id", "task_id",
)  # fmt: skip
_DISTILBERT_SETTINGS = {
    "dim": "hidden_size",
    "n_layers": "num_hidden_layers",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "activation": "hidden_act",
    "dropout": "hidden_dropout_prob",
    "attention_dropout": "attention_probs_dropout_prob",
}
_RENAMES = (
    (r"^(encoder|transformer)\.layer\.", "encoder.layers."),
    (r"attention\.(?:self\.)?([qkv])(?:uery|ey|alue|_lin)", r"self_attn.\1_proj"),
    (r"attention\.(output\.dense|out_lin)", "self_attn.out_proj"),
    (r"attention\.output\.LayerNorm|sa_layer_norm", "norm1"),
    (r"intermediate\.dense|ffn\.lin1", "linear1"),
    (r"output\.dense|ffn\.lin2", "linear2"),
    (r"output\.LayerNorm|output_layer_norm", "norm2"),
    (r"embeddings\.LayerNorm", "embeddings.layer_norm"),
    (r"\.gamma$", ".weight"),
    (r"\.beta$", ".bias"),
)


def is_foreign(tensors: Tensors) -> bool:
    return any(re.search(r"(encoder|transformer)\.layer\.", name) for name in tensors)


def settings_of(config: dict[str, Any], file: Path) -> dict[str, Any]:
    """ErnieConfig's arguments, or `Refused` if it cannot compute the same."""
    family = config.get("model_type") or _family_by_class(config)
    config = {**config, "model_type": family}
    if family == "distilbert":
        renamed = {ours: config[its] for its, ours in _DISTILBERT_SETTINGS.items() if its in config}
        config = {**config, **renamed, "type_vocab_size": 0}
    allowed = {
        "model_type": FAMILIES,
        "hidden_act": ("gelu", "relu"),
        "position_embedding_type": ("absolute",),
        "embedding_size": (config.get("hidden_size"),),
        "is_decoder": (False,),
    }
    for key, choices in allowed.items():
        if config.get(key) not in (None, *choices):
            message = f"{key} is {config[key]}, which ERNIE's architecture cannot hold"
            fix = f"Use a base where it is {' or '.join(map(str, choices))}."
            raise Refused(error("unsupported-base", message, fix, file))
    settings = {key: config[key] for key in _SETTINGS if config.get(key) is not None}
    if wrong := [f"{key} is {one!r}" for key, one in settings.items() if not _is_sound(key, one)]:
        message = f"the config cannot be right: {', '.join(wrong)}"
        raise Refused(error("bad-base", message, "Restore it from the original model.", file))
    return settings


def _family_by_class(config: dict[str, Any]) -> str:
    """PaddleNLP before 2.5 wrote no model_type."""
    named = str(config.get("init_class") or config.get("architectures"))
    match = re.search(r"(\w+?)(Model|For[A-Z])", named[:200])
    return match[1].lower() if match else "bert"


def _is_sound(key: str, value: Any) -> bool:
    if key in ("hidden_act", "use_task_id"):
        return True
    if key.endswith("_prob"):
        return type(value) in (int, float) and 0 <= value < 1
    may_be_zero = key.endswith(("_id", "type_vocab_size"))
    return type(value) is int and value >= (0 if may_be_zero else 1)


def differences(
    config: dict[str, Any], tokenizer: dict[str, Any], *, lower_case: bool
) -> Iterator[str]:
    """Settings that PaddleNLP's ERNIE does not follow."""
    followed = {
        "layer_norm_eps": (config, 1e-12),
        "strip_accents": (tokenizer, lower_case),
        "tokenize_chinese_chars": (tokenizer, True),
        "word_tokenizer_type": (tokenizer, "basic"),
    }
    for key, (settings, ours) in followed.items():
        if settings.get(key) not in (None, ours):
            yield f"the base's {key} is {settings[key]}, and ERNIE always uses {ours}"


def with_ernie_names(tensors: Tensors, *, foreign: bool) -> Tensors:
    """Any checkpoint's names as PaddleNLP's models with a head have them."""
    converted = {}
    for original, values in tensors.items():
        name = re.sub(rf"^({'|'.join(FAMILIES)})\.", "", original)
        for pattern, replacement in _RENAMES if foreign else ():
            name = re.sub(pattern, replacement, name)
        if name.startswith(("embeddings.", "encoder.", "pooler.")):
            name = f"ernie.{name}"
        # PyTorch stores a linear layer's weight transposed.
        is_turned = foreign and values.ndim == 2 and ".embeddings." not in name
        converted[name] = values.T if is_turned else values
    return converted
