"""Declare the tagger's export: its network, its script, and how an 8-bit model is scored."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

from oarlock.worker import Context, Example, Export, Field, Int8, Script, ernie

from . import from_export
from .data.dataset import Sentence
from .model import delivered
from .prediction import EntityPredictor
from .scoring import entity_scores
from .text.tags import EntitySpan
from .text.windows import SPECIAL_PIECES, framed

_EXAMPLE = "Zoë flew to 北京 on 3 May, unexpectedly."
_RULES = ["predict.py does this. See prediction.py in the recipe's folder beside it."]


def declare(folder: Path, texts: Sequence[str], context: Context) -> Export:
    with context.without_notes():  # they would say how a base is taken for training
        model, predictor = delivered.load(folder, context)
    tokenizer, max_length = predictor.tokenizer, predictor.windows.size + SPECIAL_PIECES
    logits = Field("float32", ("rows", "pieces", len(predictor.labels)))
    joiner = "" if predictor.by_character else " "
    script = Script(
        from_export.load,
        ernie.script_cases(texts, max_length),
        requirements=["tokenizers"],
        options=[{"threshold": "0"}],
        int8=Int8("f1", lambda example: joiner.join(example.item.tokens), partial(_f1, joiner)),
    )
    return Export(
        model,
        [ernie.export_network(model, tokenizer, texts, max_length, logits)],
        ernie.export_files(folder, tokenizer, predictor.labels),
        _usage(predictor),
        script,
    )


def _f1(
    joiner: str, examples: Sequence[Example[Sentence]], answers: Sequence[dict[str, Any]]
) -> float:
    """Of entities as ranges of characters, in the texts that joining the tokens gives."""
    actual = []
    for sentence in (example.item for example in examples):
        starts = list(accumulate((len(token + joiner) for token in sentence.tokens), initial=0))
        actual.append(
            [EntitySpan(starts[a], starts[b] - len(joiner), kind) for a, b, kind in sentence.spans]
        )
    found = [
        [EntitySpan(one["start"], one["end"], one["label"]) for one in answer["entities"]]
        for answer in answers
    ]
    return entity_scores(actual, found)["f1"]


def _usage(predictor: EntityPredictor) -> dict[str, Any]:
    tokenizer, windows = predictor.tokenizer, predictor.windows
    (example,), _ = framed([predictor.encode(_EXAMPLE)[1].ids[: windows.size]], tokenizer)
    return {
        "labels": predictor.labels,
        "preprocessing": {
            "vocabulary": "vocab.txt",
            "lower_case": bool(tokenizer.do_lower_case),
            "by_character": predictor.by_character,
            "by_digit": predictor.by_digit,
            **{
                f"{name}_id": getattr(tokenizer, f"{name}_token_id")
                for name in ("cls", "sep", "pad", "unk")
            },
            "window": windows.size,
            "step": windows.step,
            "rules": _RULES,
            "example": {"text": _EXAMPLE, "input_ids": example},
        },
        "postprocessing": {
            "calibration": asdict(predictor.calibration),
            "rules": _RULES,
            "example": next(predictor.predict([_EXAMPLE], {})),
        },
    }
