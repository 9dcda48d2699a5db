"""For the report: each held-out clip beside what the base and the tuned model make of its text."""

from collections.abc import Mapping
from pathlib import Path

import soundfile

from oarlock.worker import AudioView, Sound, Sounds, add_view, save_spectrogram

from .data.clip import Clip

_VERSIONS = {"recording": "Recording", "before": "Base", "after": "Tuned"}


def add(folder: Path, spoken: Mapping[str, Clip], *, has_vocoder: bool) -> None:
    """`spoken` has the clips by the stem of their files in `folder`."""
    rows = [
        Sounds(clip.text, _sounds(folder, stem), clip.recording.name)
        for stem, clip in spoken.items()
    ]
    caption = "Spectrograms are on the mel scale, up to 8 kHz."
    if not has_vocoder:
        caption += " Without a vocoder, Griffin-Lim makes the model sound rougher than it is."
    if rows:
        add_view(folder, AudioView("Listen", rows, caption))


def _sounds(folder: Path, stem: str) -> list[Sound]:
    files = {label: folder / f"{stem}.{version}.wav" for version, label in _VERSIONS.items()}
    return [
        Sound(label, file.name, save_spectrogram(folder, *soundfile.read(file)))
        for label, file in files.items()
        if file.exists()  # scoring a delivered model has no base to speak
    ]
