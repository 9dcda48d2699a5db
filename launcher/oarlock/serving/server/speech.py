"""Read a request to /v1/audio/speech, as OpenAI's clients write it."""

from dataclasses import dataclass

from oarlock.protocol.config import Recipe

from ..remote import Options
from . import audio, payloads
from .errors import BadValue

# Clients must name a voice, and many offer only these.
_OPENAI_VOICES = (
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
)
_WITHOUT_EFFECT = ("model", "instructions")


@dataclass(frozen=True)
class Speech:
    text: str
    form: audio.Format
    options: Options

    def with_default_voice(self) -> Options | None:
        """The options to try next, if the voice is one of OpenAI's and the model refuses it."""
        if str(self.options.get("voice")).lower() not in _OPENAI_VOICES:
            return None
        return {name: value for name, value in self.options.items() if name != "voice"}


def read(body: bytes, recipe: Recipe) -> Speech:
    given = {name: one for name, one in payloads.json_object(body).items() if one is not None}
    text = given.pop("input", None)
    if not (isinstance(text, str) and text.strip()):
        raise BadValue("input must be the text to speak.", "input")
    name = given.pop("response_format", "mp3")
    if not isinstance(name, str) or name not in audio.FORMATS:
        message = f"response_format must be one of {', '.join(audio.FORMATS)}."
        raise BadValue(message, "response_format")
    if given.pop("stream_format", "audio") != "audio":
        raise BadValue('This server has only the stream_format "audio".', "stream_format")
    if isinstance(given.get("voice"), dict):
        given["voice"] = given["voice"].get("id")
    unused = [*_WITHOUT_EFFECT]
    unused += ["voice"] * ("voice" not in recipe.predict_options)
    unused += ["speed"] * (given.get("speed") == 1)  # so a model with no such option takes it too
    params = {name: one for name, one in given.items() if name not in unused}
    return Speech(text, audio.FORMATS[name], payloads.options_of(params, recipe))
