"""Find wrong texts by how poorly each was aligned with its recording."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from oarlock.worker import Example, Suspect

from . import audio
from .data.clip import Clip
from .speech import sound_files

_RATE = 16000


def suspects(examples: Sequence[Example[Clip]]) -> Iterator[Suspect]:
    for number, example in enumerate(examples):
        clip, confidence = example.item, example.item.confidence
        if confidence is None:  # the user's own alignment, and no trained base to judge it with
            continue
        heard = clip.recording.name
        details: dict[str, Any] = {"recording": clip.recording}
        if cut := clip.origin:
            heard = f"{cut.recording.name} from {cut.start:.1f} s"
            details = {"recording": cut.recording, "start": cut.start, "end": cut.end}
        reason = f"The confidence that the text fits {heard} is {confidence:.2f}."
        save = partial(_save, clip.recording, f"clip-{number}.mp3")
        yield Suspect(
            example, 1 - confidence, clip.text, reason=reason, details=details, save_media=save
        )


def _save(recording: Path, name: str, folder: Path) -> str:
    sound_files.write(folder / name, [audio.read_at(recording, _RATE)], _RATE)
    return name
