"""Speak a text into a file, and say how it was read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..text import article, script, segments
from ..text.article import Paragraph
from ..text.faults import BadInput
from ..text.words import Script
from . import sound_files
from .settings import Array
from .speaker import Speaker, SpeechModel

PARAGRAPH_SECONDS = 0.7  # on top of the pause between two sentences


@dataclass(frozen=True)
class Reading:
    paragraph: Paragraph
    spoken: str
    guessed: dict[str, str]  # the phones of each word that is in no dictionary
    sentences: list[list[str]]


class SpeechPredictor:
    """A subclass may report what happens, through the three methods that do nothing here."""

    def __init__(self) -> None:
        self._output, self._numbers = Path(), count(1)

    def speak(self, speaker: Speaker, text: str, output: Path) -> dict[str, Any]:
        """`output` is a folder, or the file that the text is to become."""
        rate, is_document = speaker.model.audio.fs, sound_files.is_named(output)
        readings = []
        try:
            for reading in read(text, speaker.model):
                self.on_reading(reading, is_document)
                readings.append(reading)
        except BadInput as bad:
            self.on_fault(bad, is_document)
            return {"input": text, "error": bad.message}
        if is_document:
            file = output
            sound_files.write(file, _sound(speaker, self.counted(readings)), rate)
        else:
            if output != self._output:  # else each text would try every name so far
                self._output, self._numbers = output, count(1)
            sound = _sound(speaker, readings)
            file = sound_files.write_numbered(output, self._numbers, sound, rate)
        return {
            "input": text,
            "audio": str(file),
            "spoken": "\n".join(one.spoken for one in readings),
            "guessed": dict(pair for one in readings for pair in one.guessed.items()),
        }

    def on_reading(self, reading: Reading, is_document: bool) -> None:
        """A paragraph was read."""

    def on_fault(self, bad: BadInput, is_document: bool) -> None:
        """The text cannot be spoken."""

    def counted(self, readings: Sequence[Reading]) -> Iterable[Reading]:
        """A document's paragraphs, as they are spoken."""
        return readings


def read(text: str, model: SpeechModel) -> Iterator[Reading]:
    """Each paragraph that has words. Raises `BadInput` for a fault in any."""
    paragraphs = [one for one in article.paragraphs(text) if any(map(str.isalnum, one.text))]
    if not paragraphs:
        raise segments.no_text()
    for paragraph in paragraphs:
        words = _script(paragraph, model)
        unknown = (one for one in script.words_in(words) if one.is_guessed)
        guessed = {one.text: " ".join(one.pronunciations[0]) for one in unknown}
        yield Reading(paragraph, script.spoken(words), guessed, list(script.sentences(words)))


def _script(paragraph: Paragraph, model: SpeechModel) -> Script:
    """A fault gets the first line that has the same fault by itself."""
    try:
        return script.of(paragraph.text, model.lexicon, model.phone_set)
    except BadInput as bad:
        faults = [(number, _fault(line, model)) for number, line in paragraph.lines]
        alike = [(n, one) for n, one in faults if one and one.code == bad.code]
        same = [(n, one) for n, one in alike if one.message == bad.message]
        bad.line = (same or alike or faults)[0][0]
        raise


def _fault(text: str, model: SpeechModel) -> BadInput | None:
    try:
        script.of(text, model.lexicon, model.phone_set)
    except BadInput as bad:
        return bad
    return None


def _sound(speaker: Speaker, readings: Iterable[Reading]) -> Iterator[Array]:
    pause = round(PARAGRAPH_SECONDS / speaker.speed * speaker.model.audio.fs)
    for number, reading in enumerate(readings):
        if number:
            yield np.zeros(pause, np.float32)
        yield from speaker.say(reading.sentences)
