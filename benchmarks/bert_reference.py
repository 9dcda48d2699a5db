"""BERT's forward pass in NumPy, from Hugging Face's own tensor names, to check the conversion by.

Runs in the paddlenlp environment, on the folder of a BertForTokenClassification.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

TEXTS = (
    "The ferry from Helsinki reaches Tallinn before the Bank of Estonia opens.",
    "Siemens and Airbus signed in Toulouse.",
    "Rain.",
)


def reference_logits(folder: Path, ids: list[int]) -> Any:
    config = json.loads((folder / "config.json").read_bytes())
    stored = load_file(folder / "model.safetensors")
    tensors = {name.removeprefix("bert."): one.astype(np.float64) for name, one in stored.items()}

    def dense(values: Any, name: str) -> Any:
        return values @ tensors[f"{name}.weight"].T + tensors[f"{name}.bias"]

    def norm(values: Any, name: str) -> Any:
        spread = np.sqrt(values.var(-1, keepdims=True) + config["layer_norm_eps"])
        scaled = (values - values.mean(-1, keepdims=True)) / spread
        return scaled * tensors[f"{name}.LayerNorm.weight"] + tensors[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": list(range(len(ids))), "token_type": [0] * len(ids)}
    hidden = sum(tensors[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in rows.items())
    hidden = norm(hidden, "embeddings")
    for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        query, key, value = (
            np.stack(
                np.split(
                    dense(hidden, f"{layer}.attention.self.{part}"),
                    config["num_attention_heads"],
                    -1,
                )
            )
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / math.sqrt(query.shape[-1])
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        attended = np.concatenate(weights / weights.sum(-1, keepdims=True) @ value, -1)
        name = f"{layer}.attention.output"
        hidden = norm(hidden + dense(attended, f"{name}.dense"), name)
        inner = dense(hidden, f"{layer}.intermediate.dense")
        inner = inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
        hidden = norm(hidden + dense(inner, f"{layer}.output.dense"), f"{layer}.output")
    return dense(hidden, "classifier")


def largest_difference(folder: Path) -> float:
    """Over `TEXTS`, which the recipe runs as one padded batch."""
    from oarlock.worker import ernie, load_weights
    from recipes.ernie_ner.model import checkpoint
    from recipes.ernie_ner.model.tagger import Tagger
    from recipes.ernie_ner.text import word_pieces

    base = checkpoint.read("", folder, lambda _: None)
    loaded = ernie.load(base, checkpoint.ARCHITECTURE, base.labels, lambda _: None)
    tokenizer, model = loaded.tokenizer, loaded.model
    load_weights(model, loaded.weights)
    model.eval()
    rows = [word_pieces.encode(text.split(), tokenizer).ids for text in TEXTS]
    ours = Tagger(tokenizer, 512, 0).logits(model, rows).numpy()
    framed = ([tokenizer.cls_token_id, *row, tokenizer.sep_token_id] for row in rows)
    theirs = [reference_logits(folder, ids)[1:-1] for ids in framed]
    return max(float(np.abs(a[: len(b)] - b).max()) for a, b in zip(ours, theirs, strict=True))


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "launcher"))
    from oarlock.worker.runtime import paddle_setup

    paddle_setup.prepare()
    print(json.dumps({"largest_difference_in_logits": largest_difference(Path(sys.argv[1]))}))
