"""Hear how an English script was read, with pocketsphinx.

Its language model holds the script's runs of up to three words, and single phones for anything
else. So a word is heard as it is written unless the sound speaks clearly against that.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pocketsphinx import Decoder

from oarlock.worker import Array, Context

from ...text.phones import bare
from ...text.words import Word
from .pauses import RATE, Speech
from .results import Phrase

UNKNOWN = "?"  # a sound that is not a word of the script

_PASSAGE_SECONDS, _LEAD_SECONDS, _SHORTEST_PAUSE, _FRAME_SECONDS = 20.0, 2.0, 0.12, 0.01
_VOWELS = "AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split()  # noqa: SIM905
_CONSONANTS = "B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split()  # noqa: SIM905
# Costs in powers of ten. They are fixed, so that a script's length has no say.
_BACK_OFF, _WORD, _PHONE = -2.0, -2.0, -2.0
_OPENING = -1.0  # a reader starts at a piece's first word; else a faint "the" is lost in the pause
_SEARCH = {
    "fillprob": 1e-40,  # else its model of noise takes whole words
    "fwdflat": False,
    "bestpath": False,
    "beam": 1e-70,
    "pbeam": 1e-70,
    "wbeam": 1e-50,
    "lpbeam": 1e-60,
    "lponlybeam": 1e-50,
    "maxwpf": 10,
    "maxhmmpf": 3000,
}
_PEAK = 20000
# What it takes for silence is a word if this many frames are nearly as loud as the vowels.
_LOUD_FRAMES, _LOUD_SHARE = 7, 0.25


def name(word: Word) -> str:
    """Words that sound alike are one word to a recogniser."""
    return "_".join(map(bare, word.pronunciations[0])).lower()


def listen(speech: Speech, script: Sequence[Sequence[Word]], context: Context) -> list[Phrase]:
    """`script` is in pieces. A phrase's text is the `name` of each word in it, or `UNKNOWN`."""
    decoder, phrases = _decoder(script, context.scratch()), list[Phrase]()
    passages, lead = speech.passages(_PASSAGE_SECONDS), np.empty(0, np.float32)
    for numbers in context.each(passages, "passages", "following the text"):
        span = speech.around(numbers)
        samples = np.concatenate([lead, speech.samples(span)])
        decoder.reinit_feat()  # else it adapts to what it has heard
        decoder.start_utt()
        scaled = samples * (_PEAK / max(float(np.abs(samples).max()), 1e-4))
        decoder.process_raw(scaled.astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        seconds = len(lead) / RATE
        segments = decoder.seg() or ()
        own = (s for s in segments if (s.start_frame + s.end_frame) / 2 * _FRAME_SECONDS >= seconds)
        phrases += _phrases(own, samples, span.start - seconds)
        # Hearing the last words again, it knows which word is due.
        lead = samples[-round(_LEAD_SECONDS * RATE) :]
    return phrases


def _phrases(segments: Any, samples: Array, offset: float) -> Iterator[Phrase]:
    size = round(_FRAME_SECONDS * RATE)
    levels = samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)
    is_loud = levels > _LOUD_SHARE * np.percentile(levels, 95)
    groups: list[list[tuple[float, float, str]]] = []
    for one in segments:
        word = one.word.partition("(")[0]
        if not word[:1].isalpha():  # silence or noise
            if is_loud[one.start_frame + 2 : one.end_frame + 1].sum() < _LOUD_FRAMES:
                continue
            word = UNKNOWN
        start, end = (offset + at * _FRAME_SECONDS for at in (one.start_frame, one.end_frame + 1))
        if not groups or start - groups[-1][-1][1] >= _SHORTEST_PAUSE:
            groups.append([])
        groups[-1].append((start, end, word))
    for group in groups:
        # Consonants without a vowel are a breath, a click, or the end of a word drawn out.
        heard = " ".join(word for *_, word in group if word not in _CONSONANTS)
        if text := re.sub("[A-Z]+", UNKNOWN, heard):
            yield Phrase(round(group[0][0], 2), round(group[-1][1], 2), text)


def _decoder(script: Sequence[Sequence[Word]], scratch: Path) -> Any:
    variants: dict[str, dict[str, None]] = {phone: {phone: None} for phone in _VOWELS + _CONSONANTS}
    for word in chain(*script):
        spoken = (" ".join(map(bare, phones)) for phones in word.pronunciations)
        variants.setdefault(name(word), {}).update(dict.fromkeys(spoken))
    entries = (
        f"{word}{f'({number})' * (number > 1)} {phones}\n"
        for word, each in variants.items()
        for number, phones in enumerate(each, 1)
    )
    dictionary, model = scratch / "script.dict", scratch / "script.lm"
    dictionary.write_text("".join(entries), "ascii")
    model.write_text(_language_model([list(map(name, one)) for one in script]), "ascii")
    return Decoder(lm=str(model), dict=str(dictionary), samprate=RATE, loglevel="FATAL", **_SEARCH)


def _language_model(pieces: list[list[str]]) -> str:
    """In ARPA's format."""
    words = list(chain(*pieces))
    costs = dict.fromkeys(words, _WORD) | {one[0]: _OPENING for one in pieces if one}
    # An end that costs nothing would be taken for every pause, and forget the words before it.
    ones = [f"{_PHONE} {phone} 0" for phone in _VOWELS + _CONSONANTS] + ["-99 <s> 0", "-30 </s> 0"]
    ones += [f"{cost} {word} {_BACK_OFF}" for word, cost in sorted(costs.items())]
    pairs, triples = (
        sorted({" ".join(words[at : at + size]) for at in range(len(words) - size + 1)})
        for size in (2, 3)
    )
    twos = ["-99 <s> </s> 0", *(f"0 {pair} {_BACK_OFF}" for pair in pairs)]
    sections = [one for one in (ones, twos, [f"0 {triple}" for triple in triples]) if one]
    lines = ["\\data\\", *(f"ngram {n}={len(rows)}" for n, rows in enumerate(sections, 1))]
    for size, rows in enumerate(sections, 1):
        lines += ["", f"\\{size}-grams:", *rows]
    return "\n".join([*lines, "", "\\end\\", ""])
