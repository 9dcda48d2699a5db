"""Read and write sound files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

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
VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".3gp")  # read only where data.path names one
SHORTEST_SECONDS = 0.1
LONGEST_SECONDS = 3.05 * 3600  # of a recording that is to be cut

_AGAIN = "Export or record the clip again."
_NOT_FINITE = "the clip holds NaN or infinite samples"
# No playlists, which would open other files.
_CONTAINERS = "mov,aac,asf,amr,matroska,ogg,mp3,caf,wav,w64,flac,aiff"
_FRAMES_A_BLOCK = 256
_PADDING_SECONDS = 0.2  # what an encoder adds or drops at the ends
_SILENT_PEAK = 1e-4
_UNKNOWN_SIZE = 0x7FFF0000  # recorders that stream write a size at least this large


def read(file: Path, longest_seconds: float = np.inf) -> tuple[Array, int]:
    """All the samples, as mono float32, and their rate."""
    with _opened(file) as stream:
        try:
            channels, rate, header = _with_libsndfile(stream, longest_seconds)
        except soundfile.LibsndfileError as problem:
            cause = problem.error_string if file.stat().st_size else "The file is empty."
            channels, rate, header = *_with_ffmpeg(stream, longest_seconds, cause), ""
    _verify(channels, rate, header)
    samples = channels.mean(axis=1)
    return samples / max(1.0, float(np.abs(samples).max())), rate


def blocks(file: Path) -> Iterator[tuple[Array, int]]:
    """A long recording as mono float32, a part at a time, with its rate."""
    with _opened(file) as stream:
        decoded = _decoded(stream, LONGEST_SECONDS)
        while block := list(islice(decoded, _FRAMES_A_BLOCK)):
            samples = np.concatenate([channels.mean(axis=1) for channels, _ in block])
            if not np.isfinite(samples).all():
                raise BadRecord("non-finite-audio", _NOT_FINITE, _AGAIN)
            yield samples, block[0][1]


def lasts_over(file: Path, seconds: float) -> bool:
    """False if it cannot be read. One that states no exact length is decoded to tell."""
    try:
        with _opened(file) as stream:
            with suppress(soundfile.LibsndfileError), soundfile.SoundFile(stream) as sound:
                return bool(sound.frames > seconds * sound.samplerate)
            stream.seek(0)
            with _first_track(stream) as (container, track):
                if _states_exact_length(container) and (
                    stated := _stated_seconds(container, track)
                ):
                    return stated > seconds
            _with_ffmpeg(stream, seconds, "")
    except BadRecord as bad:
        return bad.code == "clip-too-long"
    return False


@contextmanager
def _opened(file: Path) -> Iterator[BinaryIO]:
    try:
        with file.open("rb") as stream:
            yield stream
    except OSError as problem:
        message = f"the clip cannot be opened: {problem.strerror}"
        raise BadRecord("unreadable-audio", message, "Check the file's permissions.") from None


def _with_libsndfile(stream: BinaryIO, longest: float) -> tuple[Array, int, str]:
    with soundfile.SoundFile(stream) as sound:
        _require_short(sound.frames / sound.samplerate, longest)
        return sound.read(dtype="float32", always_2d=True), sound.samplerate, sound.extra_info


def _with_ffmpeg(stream: BinaryIO, longest: float, cause: str) -> tuple[Array, int]:
    """For what phones and browsers record."""
    stream.seek(0)
    pieces, rates = zip(*_decoded(stream, longest, cause), strict=True)
    return np.concatenate(pieces), rates[-1]


def _decoded(stream: BinaryIO, longest: float, cause: str = "") -> Iterator[tuple[Array, int]]:
    """A few milliseconds of all channels at a time, with their rate."""
    import av

    count = 0
    with _first_track(stream, cause) as (container, track):
        stated = _stated_seconds(container, track)
        to_float = av.AudioResampler("fltp")
        _require_short(stated, longest)
        for frame in container.decode(track):
            count += frame.samples
            _require_short(count / frame.rate - _PADDING_SECONDS, longest)
            yield from ((one.to_ndarray().T, frame.rate) for one in to_float.resample(frame))
        if not count:
            raise ValueError("no sound")
        is_exact = _states_exact_length(container)
    if is_exact and count / frame.rate < stated - _PADDING_SECONDS:
        message = f"the clip is cut short: it has {count / frame.rate:.1f} of {stated:.1f} s"
        raise BadRecord("truncated-audio", message, _AGAIN)


def _stated_seconds(container: Any, track: Any) -> float:
    return float((track.duration or 0) * track.time_base or (container.duration or 0) / 1e6)


def _states_exact_length(container: Any) -> bool:
    return "m4a" in container.format.name  # other containers estimate it


@contextmanager
def _first_track(stream: BinaryIO, cause: str = "") -> Iterator[tuple[Any, Any]]:
    import av

    try:
        options = {"format_whitelist": _CONTAINERS}
        # Some recorders write their tags in GBK.
        with av.open(stream, "r", options=options, metadata_errors="replace") as container:
            yield container, container.streams.audio[0]
    except (av.FFmpegError, IndexError, ValueError):
        message = f"the clip cannot be decoded\n{cause}".strip()
        fix = "Export it again as WAV, FLAC, MP3, OGG or M4A."
        raise BadRecord("unreadable-audio", message, fix) from None


def _require_short(seconds: float, longest: float) -> None:
    if seconds > longest == LONGEST_SECONDS:
        message = f"the recording lasts {seconds / 3600:.1f} hours, and the limit is 3"
        fix = "Split it into shorter files, each with its own text, and give their folder."
        raise BadRecord("recording-too-long", message, fix)
    if seconds > longest:
        message = f"the clip lasts {seconds:.0f} s, over {longest:g} s"
        fix = (
            "To have it cut into sentences, take its line out of the table, and put its text in a "
            ".txt file of the same name beside it; or raise task.max_seconds."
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
        raise BadRecord("non-finite-audio", _NOT_FINITE, fix)
    if np.abs(channels.mean(axis=1)).max() < _SILENT_PEAK:
        raise BadRecord("silent-audio", "the clip is silent, or its channels cancel out", fix)


def read_at(file: Path, rate: int) -> Array:
    samples, own_rate = read(file)
    return samples if own_rate == rate else np.asarray(soxr.resample(samples, own_rate, rate))
