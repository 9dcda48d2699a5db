"""Tune transformers' BERT on ready batches of like length."""

from benchmarks.upstream import pytorch_loop, record  # isort: skip

import json
from typing import Any

import torch
from transformers import BertForTokenClassification

IGNORED = -100


def padded(rows: list[dict[str, list[int]]]) -> dict[str, Any]:
    width = max(len(row["ids"]) for row in rows)

    def table(lists: list[list[int]], filler: int) -> Any:
        return torch.tensor([one + [filler] * (width - len(one)) for one in lists])

    return {
        "input_ids": table([row["ids"] for row in rows], 0),
        "attention_mask": table([[1] * len(row["ids"]) for row in rows], 0),
        "labels": table([row["labels"] for row in rows], IGNORED),
    }


def main() -> None:
    batches = list(map(padded, json.loads((record.FOLDER / "batches.json").read_bytes())))
    model = BertForTokenClassification.from_pretrained(
        record.SETTINGS["base"],
        num_labels=1 + max(int(one["labels"].max()) for one in batches),
        attn_implementation="eager",  # a little faster than SDPA, when training on a CPU
    ).train()
    model.bert.embeddings.word_embeddings.requires_grad_(False)
    pytorch_loop.train(model, batches, lambda batch: model(**batch).loss)


if __name__ == "__main__":
    main()
