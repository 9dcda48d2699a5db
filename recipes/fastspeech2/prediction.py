"""`oarlock predict`: speak with a delivered bundle in Paddle, and report the findings."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oarlock.worker import Context, Finding, Refused, error, note, warning

from .data import lexicons
from .model import base_choice, bundle, network, synthesis
from .model.own_vocoder import OwnVocoder
from .speech import options
from .speech.prediction import Reading, SpeechPredictor
from .speech.speaker import Speaker
from .text.faults import BadInput
from .text.lexicon import Lexicon

_MOST_NOTES = 100  # else a server's findings would grow without end


class PaddlePredictor(SpeechPredictor):
    def __init__(self, folder: Path, context: Context) -> None:
        super().__init__()
        self._context = context
        self.bundle = bundle.read(folder, context.report)
        self.model = network.load(self.bundle, lambda _: None).model
        found = base_choice.delivered_vocoder(self.bundle)
        self.vocoder = (
            found.attach(self.model, self.bundle) if isinstance(found, OwnVocoder) else found
        )
        self.speech_model = synthesis.speech_model(self.model, self.bundle, self.vocoder)
        self._noted: set[str] = set()

    def predict(self, texts: Sequence[str], output: Path) -> Iterator[dict[str, Any]]:
        speaker = self._speaker()
        for text in texts:
            yield self.speak(speaker, text, output)

    def on_reading(self, reading: Reading, is_document: bool) -> None:
        for word, phones in reading.guessed.items():
            self._note(word, phones, reading.paragraph.line_of(word) if is_document else None)
        self._context.pulse()

    def on_fault(self, bad: BadInput, is_document: bool) -> None:
        line = bad.line if is_document else None
        self._context.report(error(bad.code, bad.message, bad.fix, None, line))

    def counted(self, readings: Sequence[Reading]) -> Iterable[Reading]:
        return self._context.each(readings, "paragraphs")

    def _speaker(self) -> Speaker:
        given, (first, *others) = self._context.options, self.bundle.voices
        if others and "voice" not in given:
            fix = f"--set voice=NAME picks another: {', '.join(others)}."
            self._context.report(note("default-voice", f"the voice is {first}", fix))
        try:
            return options.speaker(self.speech_model, given, self._lexicon)
        except BadInput as bad:
            raise Refused(error(bad.code, bad.message, bad.fix)) from None

    def _lexicon(self, name: str) -> Lexicon:
        findings: list[Finding] = []
        file = self._context.working_dir / os.path.expanduser(name)  # noqa: PTH111
        own = lexicons.read(file, findings.append)
        if faults := [one for one in findings if one.severity == "error"]:
            raise Refused(*faults)
        if not own.entries:
            fix = "Write a word and its phones on each line."
            findings.append(warning("empty-lexicon", "the lexicon has no entries", fix))
        self._context.report(*findings)
        return own

    def _note(self, word: str, phones: str, line: int | None) -> None:
        if word in self._noted or len(self._noted) == _MOST_NOTES:
            return
        self._noted.add(word)
        message = f'"{word}" is in no dictionary, and is taken as {phones}'
        fix = (
            "If that is wrong, write the word and its phones in a file, and use --set lexicon=FILE."
        )
        self._context.report(note("guessed-pronunciation", message, fix, None, line))
