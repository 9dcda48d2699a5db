"""What export.json says of a voice, and the files of its bundle that go beside the networks."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..data.features import KINDS
from ..model import bundle
from ..speech import griffin_lim, world
from ..speech.speaker import MARGIN_SECONDS, Speaker
from ..text import lexicon
from ..text.faults import BadInput

# A base can say at least one of them.
EXAMPLES = ("Hello there, how are you? Fine.", "今天天气很好，我们去公园吧。")

_BESIDE = (
    bundle.CONFIG,
    bundle.PHONES,
    bundle.SPEAKERS,
    bundle.NOTICE,
    lexicon.FILE,
    *(f"{kind}_stats.npy" for kind in KINDS),
)
_BEFORE = "predict.py makes each sentence's phones with text/script.py in the package beside it."
_AFTER = (
    "log_mel is the base-10 logarithm of a mel spectrogram of magnitudes, with the settings in "
    "audio. predict.py makes sound of it with speech/speaker.py in the package beside it."
)


def files(tuned: bundle.Bundle) -> dict[str, Path]:
    return {name: tuned.folder / name for name in _BESIDE if (tuned.folder / name).is_file()}


def usage(speaker: Speaker) -> dict[str, Any]:
    model, examples = speaker.model, []
    for text in EXAMPLES:
        with suppress(BadInput):
            ids = [model.phone_set.ids(one) for one in speaker.sentences(text)]
            examples.append({"text": text, "phone_ids": ids})
    audio = asdict(model.audio)
    audio |= {"fmin": audio["fmin"] or 0, "fmax": audio["fmax"] or audio["fs"] / 2}
    after: dict[str, Any] = {"margin_samples": round(MARGIN_SECONDS * model.audio.fs)}
    if model.world:
        after |= {"fft_size": world.fft_size(model.audio), "step_ms": world.step_ms(model.audio)}
    elif not model.vocoder:
        after["iterations"] = griffin_lim.ITERATIONS
    return {
        "voices": model.voices,
        "languages": sorted(model.phone_set.languages),
        "audio": audio,
        "has_speakers": bool(model.speakers),
        "takes_noise": model.takes_noise,
        "preprocessing": {"rules": [_BEFORE], "examples": examples},
        "postprocessing": after | {"rules": [_AFTER]},
    }
