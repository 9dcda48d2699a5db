"""Write speech into a new file, piece by piece."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr

from .settings import Array

SUFFIXES = (".wav", ".mp3")  # as predict_documents in recipe.yaml

_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
# A constant bit rate lets every player tell the length. This level gives 80 kbit/s at 16 to 24 kHz.
_MP3 = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.5}
_PEAK = 0.99


def is_named(output: Path) -> bool:
    """Whether `output` names one sound file, and not a folder."""
    return output.suffix.lower() in SUFFIXES and not output.is_dir()


def write(file: Path, pieces: Iterable[Array], rate: int, kind: str | None = None) -> None:
    """Without `kind`, the suffix gives the format. Raises FileExistsError if the file exists."""
    kind = kind or file.suffix[1:].upper()
    settings: dict[str, Any] = {"format": kind, "subtype": "PCM_16"}
    written_rate = rate
    if kind == "MP3":
        written_rate = next((one for one in _MP3_RATES if one >= rate), _MP3_RATES[-1])
        settings = _MP3
    if written_rate != rate:
        pieces = (soxr.resample(samples, rate, written_rate) for samples in pieces)
    with file.open("xb") as stream:
        try:
            with soundfile.SoundFile(stream, "w", written_rate, 1, **settings) as sound:
                for samples in pieces:
                    sound.write(samples / max(1.0, float(np.abs(samples).max()) / _PEAK))
        except BaseException:
            stream.close()
            file.unlink()
            raise


def write_numbered(
    folder: Path, numbers: Iterator[int], pieces: Iterable[Array], rate: int
) -> Path:
    """As the first speech-NNN.wav that does not exist yet."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        file = folder / f"speech-{next(numbers):03}.wav"
        try:
            write(file, pieces, rate)
        except FileExistsError:
            continue
        return file
