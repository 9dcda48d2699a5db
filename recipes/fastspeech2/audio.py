"""Read and write sound files."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
import soxr

from oarlock.worker import Array, BadRecord

SUFFIXES = frozenset(
    (
        ".wav",
        ".flac",
        ".mp3",
        ".ogg",
        ".opus",
        ".aiff",
        ".aif",
        ".m4a",
        ".aac",
        ".wma",
        ".amr",
        ".webm",
    )
)
SHORTEST_SECONDS = 0.1

_AGAIN = "Export or record the clip again."
_CONTAINERS = "mov,aac,asf,amr,matroska,ogg,mp3,caf"  # no playlists, which would open other files
_PADDING_SECONDS = 0.2  # what an encoder adds or drops at the ends
_SILENT_PEAK = 1e-4
_UNKNOWN_SIZE = 0x7FFF0000  # recorders that stream write a size at least this large


def read(file: Path, longest_seconds: float = np.inf) -> tuple[Array, int]:
    """All the samples, as mono float32, and their rate."""
    try:
        with file.open("rb") as stream:
            try:
                channels, rate, header = _with_libsndfile(stream, longest_seconds)
            except soundfile.LibsndfileError as problem:
                cause = problem.error_string if file.stat().st_size else "The file is empty."
                channels, rate, header = *_with_ffmpeg(stream, longest_seconds, cause), ""
    except OSError as problem:
        message = f"the clip cannot be opened: {problem.strerror}"
        raise BadRecord("unreadable-audio", message, "Check the file's permissions.") from None
    _verify(channels, rate, header)
    samples = channels.mean(axis=1)
    return samples / max(1.0, float(np.abs(samples).max())), rate


def _with_libsndfile(stream: BinaryIO, longest: float) -> tuple[Array, int, str]:
    with soundfile.SoundFile(stream) as sound:
        _require_short(sound.frames / sound.samplerate, longest)
        return sound.read(dtype="float32", always_2d=True), sound.samplerate, sound.extra_info


def _with_ffmpeg(stream: BinaryIO, longest: float, cause: str) -> tuple[Array, int]:
    """For what phones and browsers record."""
    import av

    stream.seek(0)
    pieces, count = [], 0
    try:
        options = {"format_whitelist": _CONTAINERS}
        # Some recorders write their tags in GBK.
        with av.open(stream, "r", options=options, metadata_errors="replace") as container:
            track, to_float = container.streams.audio[0], av.AudioResampler("fltp")
            stated = float((track.duration or 0) * track.time_base)
            _require_short(stated, longest)
            for frame in container.decode(track):
                pieces += [one.to_ndarray().T for one in to_float.resample(frame)]
                count += frame.samples
                _require_short(count / frame.rate - _PADDING_SECONDS, longest)
            channels, rate = np.concatenate(pieces), frame.rate
            is_exact = "m4a" in container.format.name  # other containers estimate their length
    except (av.FFmpegError, IndexError, ValueError):
        fix = "Export it again as WAV, FLAC, MP3, OGG or M4A."
        raise BadRecord("unreadable-audio", f"the clip cannot be decoded\n{cause}", fix) from None
    if is_exact and count / rate < stated - _PADDING_SECONDS:
        message = f"the clip is cut short: it has {count / rate:.1f} of {stated:.1f} s"
        raise BadRecord("truncated-audio", message, _AGAIN)
    return channels, rate


def _require_short(seconds: float, longest: float) -> None:
    if seconds > longest:
        message = f"the clip lasts {seconds:.0f} s, over {longest:g} s"
        fix = (
            "Cut it at its pauses into sentences of 3 to 15 s, each with its own text, as "
            "Audacity's Label Sounds does; or raise task.max_seconds."
        )
        raise BadRecord("clip-too-long", message, fix)


def _verify(channels: Array, rate: int, header: str) -> None:
    fix = _AGAIN
    # libsndfile reads what is left of a cut WAV, and mentions the loss only here.
    sizes = re.search(r"data : (\d+) \(should be (\d+)\)", header)
    if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_SIZE:
        message = f"the clip is cut short: it has {sizes[2]} of {sizes[1]} bytes"
        raise BadRecord("truncated-audio", message, fix)
    if len(channels) < SHORTEST_SECONDS * rate:
        raise BadRecord("clip-too-short", f"the clip lasts {len(channels) / rate:.2f} s", fix)
    if not np.isfinite(channels).all():
        raise BadRecord("non-finite-audio", "the clip holds NaN or infinite samples", fix)
    if np.abs(channels.mean(axis=1)).max() < _SILENT_PEAK:
        raise BadRecord("silent-audio", "the clip is silent, or its channels cancel out", fix)


def read_at(file: Path, rate: int) -> Array:
    samples, own_rate = read(file)
    return samples if own_rate == rate else np.asarray(soxr.resample(samples, own_rate, rate))


def write(file: Path, pieces: Iterable[Array], rate: int) -> None:
    """Write a new 16-bit WAV, piece by piece. Raises FileExistsError rather than replace a file."""
    with file.open("xb") as stream:
        try:
            with soundfile.SoundFile(stream, "w", rate, 1, "PCM_16", format="WAV") as sound:
                for samples in pieces:
                    sound.write(samples / max(1.0, float(np.abs(samples).max()) / 0.99))
        except BaseException:
            stream.close()
            file.unlink()
            raise
