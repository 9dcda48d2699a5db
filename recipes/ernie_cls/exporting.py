"""Declare the export: its network, its predict.py, and how an 8-bit model is scored."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oarlock.worker import Example, Export, Field, Int8, Script, ernie
from oarlock.worker.classification import LabelledText

from . import prediction


def declare(
    network: ernie.SentenceModel, temperature: float, folder: Path, texts: Sequence[str]
) -> Export:
    model, tokenizer, max_length = network.model, network.tokenizer, network.max_length
    logits = Field("float32", ("rows", len(network.labels)))
    usage = {
        "labels": network.labels,
        "preprocessing": {"tokenizer": "tokenizer.json", "max_length": max_length},
        "postprocessing": {"temperature": temperature, "scores": "softmax(logits / temperature)"},
    }
    script = Script(
        prediction.load,
        ernie.script_cases(texts, max_length),
        requirements=["tokenizers"],
        options=[{"top": "1"}],
        int8=Int8("accuracy", lambda example: example.item.text, _accuracy),
    )
    return Export(
        model,
        [ernie.export_network(model, tokenizer, texts, max_length, logits)],
        ernie.export_files(folder, tokenizer, network.labels),
        usage,
        script,
    )


def _accuracy(examples: Sequence[Example[LabelledText]], answers: Sequence[Any]) -> float:
    pairs = zip(examples, answers, strict=True)
    return sum(one.item.label == answer["label"] for one, answer in pairs) / len(examples)
