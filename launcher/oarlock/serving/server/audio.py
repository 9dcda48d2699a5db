"""Give a result's sound in the format that the caller asks for."""

from io import BytesIO
from typing import NamedTuple

from werkzeug.datastructures import MIMEAccept
from werkzeug.http import parse_accept_header

from ..predictor import Prediction
from ..remote import File
from .payloads import JSON


class Format(NamedTuple):
    media_type: str
    container: str
    codec: str
    rate: int | None = None  # None keeps the sound's own, if the codec has it


FORMATS = {
    "wav": Format("audio/wav", "wav", "pcm_s16le"),
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame"),
    "opus": Format("audio/ogg", "ogg", "libopus"),
    "aac": Format("audio/aac", "adts", "aac"),
    "flac": Format("audio/flac", "flac", "flac"),
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le", 24_000),  # no header, so OpenAI's fixed rate
}

_BY_TYPE = {one.media_type: one for one in FORMATS.values()} | {
    "audio/x-wav": FORMATS["wav"],
    "audio/wave": FORMATS["wav"],
    "audio/mp3": FORMATS["mp3"],
    "audio/opus": FORMATS["opus"],
}
_BITS_A_SECOND = 80_000


def wanted(accept: str) -> tuple[Format | None, bool]:
    """The format that an Accept header prefers to JSON, and whether it allows JSON."""
    if "audio/" not in accept.lower():
        return None, True
    types = parse_accept_header(accept, MIMEAccept)
    return _BY_TYPE.get(types.best_match([JSON, *_BY_TYPE]) or ""), types.accept_json


def sound_in(prediction: Prediction) -> File | None:
    files = (one for one in prediction.values() if isinstance(one, File))
    return next((one for one in files if one.media_type.startswith("audio/")), None)


def encoded(sound: File, form: Format) -> bytes:
    if sound.media_type == form.media_type:
        return sound.content
    import av  # FFmpeg takes memory that a server without a voice does not need

    result = BytesIO()
    with (
        av.open(BytesIO(sound.content), "r") as source,
        av.open(result, "w", form.container) as target,
    ):
        own = source.streams.audio[0].rate
        rates = sorted(av.Codec(form.codec, "w").audio_rates or [own])
        rate = form.rate or next((one for one in rates if one >= own), rates[-1])
        stream = target.add_stream(form.codec, rate, layout="mono", bit_rate=_BITS_A_SECOND)
        assert isinstance(stream, av.AudioStream)
        for frame in source.decode(audio=0):
            target.mux(stream.encode(frame))
        target.mux(stream.encode(None))
    return result.getvalue()
