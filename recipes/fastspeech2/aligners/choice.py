"""Give each clip its alignment: the user's own, pocketsphinx's for English, or else by DTW."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from oarlock.worker import (
    BadRecord,
    Computed,
    Context,
    Entry,
    Example,
    Keyed,
    json_sha256,
    note,
    warning,
    write_json,
)

from ..data import lexicons
from ..data.clip import Clip
from ..data.given_alignments import IGNORE, Given
from ..model import speakers
from ..model.network import Loaded
from ..text import script
from ..text.faults import BadInput
from ..text.lexicon import Lexicon
from ..text.phones import ENGLISH, PAUSES, PhoneSet, language_of
from ..text.words import Word
from . import dtw, sphinx
from .result import DOUBTFUL, aligned
from .voice import VoiceAligner, Words

REPORT = "alignments.json"

_LENGTH_TOLERANCE = 0.15  # seconds; MFA drops the last part of a frame or two


class Aligner:
    def __init__(self, context: Context, base: Loaded, examples: Sequence[Example[Clip]]) -> None:
        self._examples = examples
        self._context, self._loaded, self._base = context, base, base.bundle
        self._lexicon = Keyed(lexicons.digest(base.bundle.lexicon), base.bundle.lexicon)
        self._voices: dict[str, VoiceAligner] = {}

    def align(self, example: Example[Clip]) -> Clip:
        clip, settings = example.item, self._context.config.task
        if clip.given:
            method, entry = "given", self._given(clip, clip.given)
        else:
            method, entry = self._found(clip, self._reported_words(example))
        confidence = entry.facts["confidence"]
        if confidence is not None and confidence < max(DOUBTFUL, settings["min_confidence"]):
            message = f"the text fits the recording poorly, with a confidence of {confidence:.2f}"
            fix = "Listen to the clip, and correct its text or remove it."
            is_unconfirmed = clip.origin and not clip.origin.is_confirmed
            if confidence < settings["min_confidence"] or is_unconfirmed:
                raise BadRecord("misaligned", message, fix)
            place = example.file, example.line
            self._context.report(
                warning("doubtful-alignment", f"{example.name}: {message}", fix, *place)
            )
        return replace(clip, aligner=method, confidence=confidence, prepared=entry)

    def summarise(self, examples: Sequence[Example[Clip]]) -> None:
        rows = [
            {"clip": str(one.item.recording), "aligner": one.item.aligner, **one.item.entry.facts}
            for one in examples
        ]
        rows.sort(key=lambda row: 2 if row["confidence"] is None else row["confidence"])
        file = self._context.run.root / REPORT
        write_json(file, {"version": 1, "clips": rows})
        counts = Counter(one.item.aligner for one in examples)
        ways = ", ".join(f"{count} {method}" for method, count in sorted(counts.items()))
        message = f"alignments: {ways or 'none'}; {REPORT} in the run folder has their confidences"
        self._context.report(note("aligned", message))
        doubtful = sum(
            row["confidence"] is not None and row["confidence"] < DOUBTFUL for row in rows
        )
        if doubtful > max(1, len(rows) / 2):
            message = f"{doubtful} of {len(rows)} texts fit their recordings poorly"
            fix = "Check that each text is beside its own id. Look for noise, or try another base."
            self._context.report(warning("mostly-misaligned", message, fix))

    def _words(self, clip: Clip) -> list[Word]:
        entry = self._context.cache.compute(_read, clip.text, self._lexicon, self._base.phones)
        return [Word(**one) for one in entry.facts["words"]]

    def _reported_words(self, example: Example[Clip]) -> list[Word]:
        words = self._words(example.item)
        for word in (one for one in words if one.is_guessed):
            phones = " ".join(word.pronunciations[0])
            message = f'"{word.text}" is in no dictionary, and is taken as {phones}'
            fix = "If that is wrong, give its phones in lexicon.txt."
            self._context.report(
                note("guessed-pronunciation", message, fix, example.file, example.line)
            )
        return words

    def _found(self, clip: Clip, words: list[Word]) -> tuple[str, Entry]:
        cache, wanted = self._context.cache, self._context.config.task["aligner"]
        spoken = [word.pronunciations for word in words]
        if self._is_for_sphinx(words):
            return "pocketsphinx", cache.compute(sphinx.align, clip.recording, spoken)
        if wanted == "pocketsphinx":
            message = "pocketsphinx aligns only English"
            raise BadRecord("no-aligner", message, "Leave task.aligner unset.")
        if self._base.snapshot is None:
            message = "DTW compares a clip with the base's speech, and this base is untrained"
            raise BadRecord("no-aligner", message, "Give TextGrids, or use a trained base.")
        return "dtw", self._voice(clip.voice).align(clip, [one[0] for one in spoken])

    def _is_for_sphinx(self, words: list[Word]) -> bool:
        phones = (phone for word in words for one in word.pronunciations for phone in one)
        is_english = all(language_of(phone) == ENGLISH for phone in phones)
        return is_english and self._context.config.task["aligner"] != "dtw"

    def _words_for_dtw(self, clip: Clip) -> Words | None:
        if clip.given:
            return _runs(clip.given)
        words = self._words(clip)
        return None if self._is_for_sphinx(words) else [word.pronunciations[0] for word in words]

    def _given(self, clip: Clip, given: Given) -> Entry:
        settings, cache = self._base.audio, self._context.cache
        unit = settings.n_shift / settings.fs if given.in_frames else 1.0
        length = given.bounds[-1] * unit
        if abs(length - clip.seconds) > _LENGTH_TOLERANCE:
            message = (
                f"{clip.given_in} covers {length:.2f} s, and the clip lasts {clip.seconds:.2f} s"
            )
            if given.in_frames:
                message += (
                    f"\nThe base's frames are {settings.n_shift} samples at {settings.fs} Hz."
                )
            raise BadRecord("bad-alignment", message, IGNORE)
        runs = _runs(given)
        try:
            self._base.phone_set.ids(phone for run in runs for phone in run)
        except BadInput as bad:
            raise BadRecord(bad.code, f"{clip.given_in}: {bad.message}", IGNORE) from None
        confidence = None
        if self._base.snapshot:
            confidence = self._voice(clip.voice).align(clip, runs).facts["confidence"]
        return cache.compute(_in_seconds, given, unit, clip.seconds, confidence)

    def _voice(self, name: str) -> VoiceAligner:
        if name not in self._voices:
            speaker = self._base_speaker(name)
            reference = self._context.with_machine(
                json_sha256([self._base_digests, speaker]),
                dtw.Reference(self._loaded.model, self._base, speaker),
            )
            clips = [one.item for one in self._examples if one.item.voice == name]
            self._voices[name] = VoiceAligner(self._context, reference, clips, self._words_for_dtw)
        return self._voices[name]

    def _base_speaker(self, voice: str) -> int | None:
        """Tuning spoils a base's other speakers, so a voice that it was tuned on comes first."""
        tuned = self._base.voices
        if tuned:
            return tuned.get(voice, next(iter(tuned.values())))
        return speakers.most_ordinary(self._base, self._loaded.weights)

    @cached_property
    def _base_digests(self) -> list[str]:
        return [self._context.checked_files.digest(file) for file in self._base.files()]


def _runs(given: Given) -> Words:
    """The phones between its pauses."""
    runs = groupby(given.phones, PAUSES.__contains__)
    return [list(run) for is_pause, run in runs if not is_pause]


def _read(text: str, lexicon: Keyed[Lexicon], phones: list[str]) -> Computed:
    try:
        words = script.words_in(script.of(text, lexicon.value, PhoneSet(phones)))
    except BadInput as bad:
        raise BadRecord(bad.code, bad.message, bad.fix) from None
    return Computed({"words": [asdict(word) for word in words]})


def _in_seconds(given: Given, unit: float, longest: float, confidence: float | None) -> Computed:
    return aligned(given.phones, np.minimum(np.array(given.bounds) * unit, longest), confidence)
