"""What an export says of the way from a text to its networks, and from them to sound."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .data.features import KINDS
from .model import bundle
from .speech import world
from .speech.griffin_lim import ITERATIONS
from .speech.speaker import MARGIN_SECONDS, Speaker
from .text import lexicon, script
from .text.faults import BadInput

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
_BEFORE = (
    "Write numbers and abbreviations out. A word in lexicon.txt, if there is one, takes its first "
    "entry there. Any other English word takes its first in CMUdict, with stress, or else g2p_en's "
    "guess. Mandarin takes the initials and toned finals of PaddleSpeech's front end on pypinyin.",
    "Run the network once for each sentence, with the phone sp at its inner punctuation, and "
    f"nothing at its ends. Cut one that is longer than about {script.LONGEST_PHONES} phones.",
    "A phone's id is beside it in phone_id_map.txt. One that is not there takes the same sound at "
    "the first of the stresses or tones 1, 2, 0, 4, 3 and 5 that is.",
    "speaker_id, if the network has that input, is the voice's number in voices.",
)
_MEL = (
    "log_mel is the base-10 logarithm of a mel spectrogram of magnitudes, with the settings in "
    "audio. The statistics are inside the networks. durations has each phone's frames."
)
_VOCODER = "Give log_mel to the vocoder as it is."
_NOISE = "Its noise is n_shift standard normal values for each frame; each draw sounds alike."
_WORLD = (
    "Give log_mel to the network world as it is, and make its outputs float64. With the pyworld "
    "package, the sound is synthesize(where(voicing > 0, f0, 0), decode_spectral_envelope("
    "envelope, fs, fft_size), decode_aperiodicity(aperiodicity, fs, fft_size), fs, step_ms). "
    "Scale it down if its peak is over 1. Multiply f0 for another pitch."
)
_GRIFFIN_LIM = (
    "With filters = librosa.filters.mel(sr=fs, n_fft=n_fft, n_mels=n_mels, fmin=fmin, fmax=fmax), "
    "the magnitudes are maximum(pinv(filters) @ 10 ** log_mel.T, 0), with zeros after them up to "
    "n_fft // n_shift + 2 frames. The sound is librosa.griffinlim(magnitudes, n_iter=iterations, "
    "hop_length=n_shift, win_length=win_length, n_fft=n_fft, window=window, random_state=0)."
)
_JOINING = "Put margin_samples zeros before and after each sentence's sound. Its rate is fs."


def files(tuned: bundle.Bundle) -> dict[str, Path]:
    return {name: tuned.folder / name for name in _BESIDE if (tuned.folder / name).is_file()}


def of(speaker: Speaker) -> dict[str, Any]:
    tuned, examples = speaker.model, []
    for text in EXAMPLES:
        with suppress(BadInput):
            ids = [tuned.phone_set.ids(one) for one in speaker.sentences(text)]
            examples.append({"text": text, "phone_ids": ids})
    audio = asdict(tuned.audio)
    audio |= {"fmin": audio["fmin"] or 0, "fmax": audio["fmax"] or audio["fs"] / 2}
    after: dict[str, Any] = {"margin_samples": round(MARGIN_SECONDS * tuned.audio.fs)}
    if tuned.world:
        after |= {"fft_size": world.fft_size(tuned.audio), "step_ms": world.step_ms(tuned.audio)}
        after["rules"] = [_MEL, _WORLD, _JOINING]
    elif tuned.vocoder:
        after["rules"] = [_MEL, _VOCODER, *[_NOISE] * tuned.takes_noise, _JOINING]
    else:
        after |= {"iterations": ITERATIONS, "rules": [_MEL, _GRIFFIN_LIM, _JOINING]}
    return {
        "voices": tuned.voices,
        "languages": sorted(tuned.phone_set.languages),
        "audio": audio,
        "preprocessing": {"rules": _BEFORE, "examples": examples},
        "postprocessing": after,
    }
