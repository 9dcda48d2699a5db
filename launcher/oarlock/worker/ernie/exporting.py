"""What the export of any ERNIE has: its network, its tokenizer's files, and texts to verify on."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from oarlock.worker.sdk.batch_spec import Field
from oarlock.worker.sdk.export_spec import Network
from oarlock.worker.weights.tensors import Array, Tensors

from .tokenizer_json import tokenizer_json

_BESIDE = ("vocab.txt", "tokenizer_config.json", "special_tokens_map.json", "NOTICE")
# Each is where a second tokenizer is likely to cut a text differently.
_AWKWARD = {
    "runs of digits": "Order 20240317001 of 3,499.50€ left at 09:45; call 13812345678 or ２０２４.",
    "emoji": "Anna👍🏽 loved Lisbon❤️and 👨‍👩‍👧 met 🇵🇹 there \U0001fa77!",
    "accents and scripts": "Zoë, Jose\u0301 and ΟΔΥΣΣΕΥΣ flew from İzmir to 北京 via 서울, 5µm².",
    "invisible characters": "\ufeffNew\u00a0York\u200b and Lis\u00adbon\r\n\tare\ufffd [SEP] far.",
    "a long word": "Pneumono" * 20,
    "only spaces": "  ",
}


def export_network(
    model: Any, tokenizer: Any, texts: Sequence[str], max_length: int, logits: Field
) -> Network:
    """The network from `input_ids` and `attention_mask`, both [rows, pieces], to `logits`."""
    import paddle

    class Exported(paddle.nn.Layer):  # type: ignore[misc]
        def __init__(self) -> None:
            paddle.nn.Layer.__init__(self)
            self.model = model

        def forward(self, input_ids: Any, attention_mask: Any) -> Any:
            return self.model(input_ids, attention_mask=attention_mask)

    def checkpoint(inputs: Tensors) -> list[Array]:
        ids, mask = map(paddle.to_tensor, inputs.values())
        return [model(ids, attention_mask=mask).numpy()]

    shape, batches = ("rows", "pieces"), _batches(tokenizer, texts, max_length - 2)
    return Network(
        Exported(),
        inputs={
            "input_ids": Field("int64", shape, 0, model.config.vocab_size),
            "attention_mask": Field("int64", shape, 0, 2),
        },
        outputs={"logits": logits},
        cases={name: _padded(tokenizer, rows) for name, rows in batches},
        reference=checkpoint,
        scores="logits",
    )


def export_files(folder: Path, tokenizer: Any, labels: Sequence[str]) -> dict[str, Path | str]:
    """tokenizer.json, labels.txt, and the delivered model's files for PaddleNLP's tokenizer."""
    files: dict[str, Path | str] = {one: folder / one for one in _BESIDE if (folder / one).exists()}
    files["tokenizer.json"] = tokenizer_json(tokenizer)
    files["labels.txt"] = "".join(f"{label}\n" for label in labels)
    return files


def script_cases(texts: Sequence[str], max_length: int) -> dict[str, str]:
    """The held-out texts, one that is longer than two windows, and awkward ones."""
    cases = {f"sentence {number}": text for number, text in enumerate(texts, 1)}
    words = " ".join(texts).split() or ["word"]
    repeats = -(-2 * max_length // len(words))  # a word has one piece or more
    return {**cases, "a long text": " ".join(words * repeats)[: 40 * max_length], **_AWKWARD}


def _batches(
    tokenizer: Any, texts: Sequence[str], window: int
) -> Iterator[tuple[str, list[list[int]]]]:
    pieces = (tokenizer.tokenize(text)[:window] or [tokenizer.unk_token] for text in texts)
    rows = list(map(tokenizer.convert_tokens_to_ids, pieces))
    for number, row in enumerate(rows, 1):
        yield f"sentence {number}", [row]
    yield "one piece", [rows[0][:1]]
    yield "the sentences together, padded", [*rows, rows[0][:1]]
    longest = list(islice(cycle(chain(*rows)), window))
    yield "the longest window, beside a short one", [longest, rows[0]]


def _padded(tokenizer: Any, rows: Sequence[Sequence[int]]) -> Tensors:
    ids = np.full((len(rows), max(map(len, rows)) + 2), tokenizer.pad_token_id, np.int64)
    mask = np.zeros_like(ids)
    for number, row in enumerate(rows):
        ids[number, : len(row) + 2] = [tokenizer.cls_token_id, *row, tokenizer.sep_token_id]
        mask[number, : len(row) + 2] = 1
    return {"input_ids": ids, "attention_mask": mask}
