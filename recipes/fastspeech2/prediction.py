"""Speak texts with a delivered bundle."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from oarlock.worker import Array, BadRecord, Context, Refused, error, note

from . import audio, bundle, network, vocoder
from .bundle import Bundle
from .data.dataset import plain_name
from .synthesis import Speaker


def predict(
    folder: Path, texts: Sequence[str], output: Path, context: Context
) -> Iterator[dict[str, Any]]:
    tuned = bundle.read(folder, context.report)
    row = _row(tuned, context)
    own = folder / vocoder.FOLDER
    sound = vocoder.read(own, tuned.audio, lambda _: None) if own.is_dir() else None
    speaker = Speaker(network.load(tuned, lambda _: None).model, tuned, row, sound)
    numbers = count(1)
    for number, text in enumerate(context.each(texts, "texts"), start=1):
        try:
            sentences = speaker.sentences(text)
        except BadRecord as bad:
            context.report(error(bad.code, f"input {number}: {bad.message}", bad.fix))
            yield {"input": text, "error": bad.message}
        else:
            file = _write_numbered(output, numbers, speaker.say(sentences), tuned.audio.fs)
            yield {"input": text, "audio": str(file)}


def _row(tuned: Bundle, context: Context) -> int | None:
    first, *others = tuned.voices
    wanted = context.options.get("voice")
    if wanted is None and others:
        fix = f"--set voice=NAME picks another: {', '.join(others)}."
        context.report(note("default-voice", f"the voice is {first}", fix))
    rows = {name: row for row, name in enumerate(tuned.speakers)} | tuned.voices
    for name in (wanted, plain_name(wanted)) if wanted else (first,):
        if name in rows:
            return rows[name]
    fix = f"It was tuned on: {', '.join(tuned.voices)}."
    raise Refused(error("unknown-voice", f'the model has no voice "{wanted}"', fix))


def _write_numbered(
    folder: Path, numbers: Iterator[int], pieces: Iterable[Array], rate: int
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        file = folder / f"speech-{next(numbers):03}.wav"
        try:
            audio.write(file, pieces, rate)
        except FileExistsError:
            continue
        return file
