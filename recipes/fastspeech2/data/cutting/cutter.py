"""Write a recording's clips into the run folder, and report what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from oarlock.worker import (
    BadRecord,
    Context,
    Finding,
    atomic_file,
    json_sha256,
    note,
    warning,
)

from ... import audio
from ...speech import sound_files
from ...text.lexicon import Lexicon
from ..clip import CutOrigin
from . import planning
from .pauses import TimeSpan, clock
from .results import Cut, Omission

_QUOTED = 80  # characters
_READ_AGAIN = "To use it, make the text say what was read, or record it again."
_OMISSIONS = {
    "skipped-text": ("{text} was not read, near {start}", "Nothing is needed if that was meant."),
    "misread-text": (
        "from {times}, {text} was not heard as written, so it is left out",
        _READ_AGAIN,
    ),
    "repeated-text": ("from {times}, {text} is left out, because it is read again later", None),
    "off-script": ("from {times}, what is said is not in the text, so it is left out", _READ_AGAIN),
    "not-understood": (
        "from {times}, no English or Mandarin was understood, so it is left out",
        "If it is speech, give its text in a script.",
    ),
}
_OTHER_TEXT = (
    "Check that the text belongs to this recording. If the speaker spoke freely, move the text "
    f"away and add task.transcriber={planning.WHISPER}."
)


class Cutter:
    def __init__(self, context: Context, lexicon: Lexicon) -> None:
        self._context, self._planner = context, planning.Planner(context, lexicon)
        self._stems: Counter[Path] = Counter()

    def cut(self, recording: Path, text: Path | None, stem: Path) -> dict[Path, CutOrigin]:
        """Each clip's file, whose name starts with `stem`. Raises `BadRecord` if there is none."""
        source, cuts, omissions = self._planner.plan(recording, text)
        if not cuts and text:
            message = f"no sentence of {text.name} was heard in the recording"
            raise BadRecord("wrong-script", message, _OTHER_TEXT)
        if not cuts:
            fix = "Check that it is the right file, or put a script beside it."
            raise BadRecord("not-understood", "no English or Mandarin was understood", fix)
        self._context.report(*(_finding(one, recording, text) for one in omissions))
        self._context.report(*_summary(recording, text, cuts, omissions))
        self._stems[key := Path(str(stem).casefold())] += 1
        name = stem.name + f"_{self._stems[key]}" * (self._stems[key] > 1)
        mark = "-by-model" if source == "model" else ""
        files = [stem.with_name(f"{name}-{n:04}{mark}.flac") for n in range(1, len(cuts) + 1)]
        if not all(file.exists() for file in files):
            self._write(recording, cuts, files)
        # Decoders round differently on other processors, so the samples are not the digest.
        whole = self._context.checked_files.digest(recording)
        return {
            file: CutOrigin(recording, text, source, *one, json_sha256([whole, one.start, one.end]))
            for file, one in zip(files, cuts, strict=True)
        }

    def _write(self, recording: Path, cuts: Sequence[Cut], files: Sequence[Path]) -> None:
        blocks, held, first, rate = audio.blocks(recording), np.empty(0, np.float32), 0, 1
        for cut, file in self._context.each(
            list(zip(cuts, files, strict=True)), "clips", "cutting"
        ):
            while first + len(held) < cut.end * rate and (block := next(blocks, None)):
                samples, rate = block
                unwanted = min(len(held), max(0, round(cut.start * rate) - first))
                held, first = np.concatenate([held[unwanted:], samples]), first + unwanted
                self._context.pulse()
            start, end = (round(time * rate) - first for time in (cut.start, cut.end))
            with atomic_file(file, durable=False) as partial:
                sound_files.write(partial, [held[start:end]], rate, "FLAC")


def _finding(omission: Omission, recording: Path, text: Path | None) -> Finding:
    template, fix = _OMISSIONS[omission.code]
    quoted = omission.text if len(omission.text) <= _QUOTED else f"{omission.text[:_QUOTED]}..."
    times = TimeSpan(omission.start, omission.end)
    message = template.format(text=f'"{quoted}"', start=clock(times.start), times=times)
    if omission.line:
        return warning(omission.code, f"{recording.name}: {message}", fix, text, omission.line)
    return warning(omission.code, message, fix, recording)


def _summary(
    recording: Path, text: Path | None, cuts: Sequence[Cut], omissions: Sequence[Omission]
) -> Iterator[Finding]:
    kept, left = (sum(one.end - one.start for one in part) for part in (cuts, omissions))
    told = f"cut into {len(cuts)} clip(s) of {kept / 60:.1f} minutes in all"
    if text is None:
        fix = "Their names end in -by-model. Some of the words will be wrong."
        yield note("model-text", f"{told}, whose texts a model wrote", fix, recording)
        return
    yield note("cut-recording", f"{told}, with the text of {text.name}", None, recording)
    if left > kept:
        message = f"{left / (left + kept):.0%} of the speech was not heard as {text.name} has it"
        yield warning("mostly-off-script", message, _OTHER_TEXT, recording)
