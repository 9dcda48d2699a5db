"""Put a voice's export together."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from oarlock.worker import Context, Export, warning

from ..prediction import PaddlePredictor
from ..speech import prediction
from ..speech.speaker import Speaker, SpeechModel
from ..text.faults import BadInput
from ..text.script import LONGEST_PHONES
from . import description, networks, script


def declare(folder: Path, texts: Sequence[str], context: Context) -> Export:
    predictor = PaddlePredictor(folder, context)
    model = predictor.speech_model
    sayable = _phone_ids(model, texts)
    if not sayable:  # a user's alignments may spell texts that the front end cannot
        message = "the front end can say none of the inputs, so the export is verified on stand-ins"
        context.report(warning("stand-in-inputs", message))
        sayable = _phone_ids(model, description.EXAMPLES)
    first = Speaker(model, next(iter(model.voices.values())))
    return Export(
        predictor.model,
        networks.declare(predictor, first, list(sayable.values())),
        description.files(predictor.bundle),
        description.usage(first),
        script.declare(model, list(sayable)),
    )


def _phone_ids(model: SpeechModel, texts: Sequence[str]) -> dict[str, list[int]]:
    """For each text that the model can say, as many as one sentence may have."""
    found = {}
    for text in texts:
        with suppress(BadInput):
            sentences = [one for part in prediction.read(text, model) for one in part.sentences]
            ids = model.phone_set.ids(phone for one in sentences for phone in one)
            found[text] = ids[:LONGEST_PHONES]
    return found
