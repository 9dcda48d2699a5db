"""Find entities in raw text with a delivered model."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import paddle

from oarlock.worker import Context, Refused, error, load_weights, read_json

from . import checkpoint, decoding, encoding, network
from .tagger import Tagger
from .words import composed, word_offsets

SETTINGS_FILE = "oarlock.json"


def predict(folder: Path, texts: Sequence[str], context: Context) -> Iterator[dict[str, Any]]:
    tuned, settings = checkpoint.read("", folder, context.report), read_json(folder / SETTINGS_FILE)
    if "classifier.weight" not in tuned.tensors:  # as a base it would get a new one
        message, fix = "the model has no head: classifier.weight is missing", "Restore the folder."
        raise Refused(error("missing-tensor", message, fix, tuned.files[0]))
    tokenizer, model = network.create_tokenizer(tuned), network.create_model(tuned, tuned.labels)
    load_weights(model, network.fit(tuned, model, tuned.labels, lambda _: None))
    model.eval()
    tagger = Tagger(tokenizer, settings["max_length"], settings["overlap"])
    types = [label.removeprefix("B-") for label in tuned.labels[1::2]]
    for text in context.each(texts, "texts"):
        offsets = list(word_offsets(text, by_character=settings["by_character"]))
        entities = []
        if offsets:
            words = [composed(text[start:end]) for start, end in offsets]
            encoded = encoding.encode(words, tokenizer)
            with paddle.no_grad():
                (scores,) = tagger.log_probabilities(model, [encoded])
            for span in decoding.decode(scores, encoded.owners, types):
                start, end = offsets[span.start][0], offsets[span.end - 1][1]
                entities.append(
                    {"start": start, "end": end, "label": span.label, "text": text[start:end]}
                )
        yield {"input": text, "entities": entities}
