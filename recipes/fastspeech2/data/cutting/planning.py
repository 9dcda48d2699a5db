"""Decide where a recording is cut, and which text each clip gets."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from oarlock.worker import BadRecord, Computed, Context, Keyed, json_sha256, note

from ...text import script, segments
from ...text.faults import BadInput
from ...text.lexicon import Lexicon
from ...text.phones import ENGLISH, MANDARIN, english_phones
from ...text.words import Word
from .. import lexicons
from . import matching, pauses, sphinx, syllables, texts, timed, transcription
from .pauses import TimeSpan
from .results import Cut, Omission, Phrase

WHISPER = "whisper-base"

# Where a clip's text is from. A script, or English subtitles, was also heard as it is written.
Source = Literal["script", "subtitle times", "model"]

_UNREADABLE = ["!"]  # nothing is heard as this


class Planner:
    def __init__(self, context: Context, lexicon: Lexicon) -> None:
        self._context, self._lexicon = context, lexicon
        self._transcriber: Keyed[transcription.Transcriber] | None = None
        self._progress = Keyed(None, context)  # it has no say in a result

    def plan(self, recording: Path, text: Path | None) -> tuple[Source, list[Cut], list[Omission]]:
        """A logged decision, since another processor may hear a word differently."""
        report = self._context.report
        cues, pieces = list[texts.Cue](), list[texts.Piece]()
        if text and text.suffix.lower() in texts.SUBTITLE_SUFFIXES:
            cues = texts.read_subtitles(text, report)
            pieces = texts.pieces_of(cues)
        elif text:
            pieces = texts.read_script(text, report)
        if text and not pieces:
            fix = f"Write in what is said; or delete it, and add task.transcriber={WHISPER}."
            raise BadRecord("no-text", "the file has no words", fix, text)
        read = [[one.text, one.line] for one in pieces], [one.span for one in cues]
        digest = self._context.checked_files.digest(recording)
        key = json_sha256([digest, read, lexicons.digest(self._lexicon)])
        source, cuts, omissions = self._context.decide(
            f"cuts.{key[:16]}", lambda: self._choose(recording, pieces, cues)
        )
        return source, [Cut(*one) for one in cuts], [Omission(*one) for one in omissions]

    def _choose(
        self, recording: Path, pieces: list[texts.Piece], cues: list[texts.Cue]
    ) -> list[Any]:
        cache = self._context.cache
        source: Source = "script"
        if not pieces:
            phrases = self._transcribe(recording, "")
            source, (cuts, omissions) = "model", transcription.sentences(phrases)
        elif _language(pieces) == ENGLISH:
            words = [self._words(one.text) for one in pieces]
            entry = cache.compute(_follow, recording, words, self._progress)
            phrases = [Phrase(*one) for one in entry.facts["phrases"]]
            heard = [one.text.split() for one in phrases]
            written = [list(map(sphinx.name, each)) or _UNREADABLE for each in words]
            cuts, omissions = matching.Matcher(phrases, heard, pieces, written, _same).match()
        elif cues:
            entry = cache.compute(_find_phrases, recording, self._progress)
            phrases = [Phrase(*one) for one in entry.facts["phrases"]]
            spans = [TimeSpan(one.start, one.end) for one in phrases]
            source, (cuts, omissions) = "subtitle times", timed.match(spans, cues)
        else:
            message = f"a Mandarin script is followed with {WHISPER}, which is downloaded once"
            self._context.report(note("script-recogniser", message, "Subtitles need no download."))
            phrases = [one for one in self._transcribe(recording, MANDARIN) if one.text]
            heard = [_syllables(one.text) for one in phrases]
            written = [_syllables(one.text) for one in pieces]
            matcher = matching.Matcher(phrases, heard, pieces, written, syllables.likeness)
            cuts, omissions = matcher.match()
        return [source, _with_margins(cuts, phrases), omissions]

    def _words(self, text: str) -> list[Word]:
        self._context.pulse()
        with suppress(BadInput):
            if MANDARIN not in segments.languages(segments.split(text)):
                return script.words_in(script.of(text, self._lexicon, english_phones()))
        return []

    def _transcribe(self, recording: Path, language: str) -> list[Phrase]:
        context = self._context
        if self._transcriber is None:
            named = context.config.task["transcriber"] or WHISPER
            if named in context.config.recipe.extras:
                instead = "With subtitles beside the recording, no recogniser is downloaded."
                named = context.fetch_base(named, cached_only=False, instead=instead)
            context.activity("loading the recogniser")
            loaded = transcription.Transcriber(Path(named))
            digest = context.checked_files.digest(Path(named) / transcription.WEIGHTS)
            self._transcriber = context.with_machine(digest, loaded)
        entry = context.cache.compute(
            _listen, recording, language, self._transcriber, self._progress
        )
        return [Phrase(*one) for one in entry.facts["phrases"]]


def _find_phrases(recording: Path, progress: Keyed[Context]) -> Computed:
    with pauses.speech_in(recording, progress.value) as speech:
        return Computed({"phrases": [Phrase(*one, "") for one in speech.phrases]})


def _follow(recording: Path, words: list[list[Word]], progress: Keyed[Context]) -> Computed:
    with pauses.speech_in(recording, progress.value) as speech:
        return Computed({"phrases": sphinx.listen(speech, words, progress.value)})


def _listen(
    recording: Path,
    language: str,
    transcriber: Keyed[transcription.Transcriber],
    progress: Keyed[Context],
) -> Computed:
    with pauses.speech_in(recording, progress.value) as speech:
        return Computed({"phrases": transcriber.value.listen(speech, language, progress.value)})


def _language(pieces: Sequence[texts.Piece]) -> str:
    """Of most of the text, which may be in pinyin."""
    text = " ".join(one.text for one in pieces)
    mandarin = len(re.findall(rf"[{segments.HAN}]|\b[a-z]+[1-5]\b", text))
    return MANDARIN if mandarin > len(re.findall(r"\b[A-Za-z]+\b", text)) else ENGLISH


def _syllables(text: str) -> list[str]:
    with suppress(BadInput):
        return syllables.of(text) or _UNREADABLE
    return _UNREADABLE


def _same(heard: list[str], written: list[str]) -> float | None:
    return 1.0 if heard == written else None


def _with_margins(cuts: list[Cut], phrases: Sequence[Phrase]) -> list[Cut]:
    befores = {one.start: last.end for last, one in pairwise(phrases)}
    afters = {last.end: one.start for last, one in pairwise(phrases)}
    spans = (
        pauses.widened(TimeSpan(one.start, one.end), befores.get(one.start), afters.get(one.end))
        for one in cuts
    )
    return [
        one._replace(start=start, end=end) for one, (start, end) in zip(cuts, spans, strict=True)
    ]
