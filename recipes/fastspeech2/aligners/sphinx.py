"""Align English with pocketsphinx, whose wheel holds the acoustic model."""

from pathlib import Path
from typing import Any

import numpy as np
from pocketsphinx import Decoder

from oarlock.worker import Computed

from .. import audio
from ..text.phones import SILENCE, bare
from .result import aligned, misaligned

# Acoustic scores a frame. Right transcripts were measured above -22, wrong ones below -52.
_SURE_SCORE, _HOPELESS_SCORE = -15.0, -65.0
_RATE = 16000
_FRAME_SECONDS = 0.01
# Speech that starts on the first sample aligns badly, so each clip gets a faint margin.
_MARGIN_SECONDS = 0.1
_PEAK = 20000
_WIDE_BEAMS = {"beam": 1e-100, "wbeam": 1e-80, "pbeam": 1e-100}


def align(recording: Path, words: list[list[list[str]]]) -> Computed:
    """Each word is its pronunciations, of which the recording picks one."""
    samples = audio.read_at(recording, _RATE)
    margin = np.random.default_rng(0).normal(0, 2, round(_MARGIN_SECONDS * _RATE))
    scaled = np.concatenate([margin, samples * (_PEAK / np.abs(samples).max()), margin])
    raw = scaled.astype("<i2").tobytes()
    decoded = _decode(words, raw) or _decode(words, raw, **_WIDE_BEAMS)
    if decoded is None:
        raise misaligned()
    spans, score = decoded
    frames = [start for _, start, _ in spans] + [spans[-1][2]]
    seconds = np.clip(np.array(frames) * _FRAME_SECONDS - _MARGIN_SECONDS, 0, len(samples) / _RATE)
    confidence = (score - _HOPELESS_SCORE) / (_SURE_SCORE - _HOPELESS_SCORE)
    return aligned([phone for phone, _, _ in spans], seconds.round(4), confidence)


def _decode(
    words: list[list[list[str]]], raw: bytes, **beams: float
) -> tuple[list[tuple[str, int, int]], float] | None:
    """Each phone with its first and last-plus-one frame, and the score a frame of speech."""
    # A decoder adapts to what it has heard, so a fresh one keeps clips independent.
    decoder = Decoder(lm=None, dict=None, bestpath=False, samprate=_RATE, loglevel="FATAL", **beams)
    stressed = {}
    for position, word in enumerate(words):
        for number, phones in enumerate(word, start=1):
            name = f"w{position}" if number == 1 else f"w{position}({number})"
            stressed[name] = phones
            decoder.add_word(name, " ".join(map(bare, phones)), False)
    decoder.set_align_text(" ".join(f"w{position}" for position in range(len(words))))
    try:
        _listen(decoder, raw)  # finds the words, their variants and the pauses
        if decoder.hyp() is None:
            return None
        decoder.set_alignment()
        _listen(decoder, raw)  # finds the phones
    except RuntimeError:
        return None
    spans: list[tuple[str, int, int]] = []
    found, score, frames = 0, 0, 0
    for entry in decoder.get_alignment():
        if entry.name in stressed:
            for phone, part in zip(stressed[entry.name], entry, strict=True):
                spans.append((phone, part.start, part.start + part.duration))
            found, score, frames = found + 1, score + entry.score, frames + entry.duration
        else:
            spans.append((SILENCE, entry.start, entry.start + entry.duration))
    return (spans, score / frames) if found == len(words) else None


def _listen(decoder: Any, raw: bytes) -> None:
    decoder.start_utt()
    decoder.process_raw(raw, full_utt=True)
    decoder.end_utt()
