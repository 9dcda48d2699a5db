"""Check the options of `predict --set`, and make the speaker that they ask for."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from ..text.faults import BadInput
from ..text.lexicon import Lexicon
from .speaker import Speaker, SpeechModel

_LOWEST, _HIGHEST = 0.5, 2.0
_DECIMAL = r"[0-9]+\.?[0-9]*|\.[0-9]+"
_EXAMPLES = {"speed": "a fifth faster", "pitch": "about three semitones higher"}


def speaker(
    model: SpeechModel, options: Mapping[str, str], read_lexicon: Callable[[str], Lexicon]
) -> Speaker:
    """Raises `BadInput`. The caller's lexicon is read each time, as it may change."""
    if file := options.get("lexicon"):
        model = replace(model, lexicon=Lexicon(model.lexicon.entries | read_lexicon(file).entries))
    row = _voice_row(model, options.get("voice"))
    return Speaker(model, row, _factor("speed", options), _factor("pitch", options))


def plain_name(name: str) -> str:
    """Fit for a file name, and for an id map, which splits at spaces."""
    return re.sub(r"[^\w-]+", "_", name)[:60].strip("_") or "voice"


def _voice_row(model: SpeechModel, wanted: str | None) -> int | None:
    rows = {name: row for row, name in enumerate(model.speakers)} | model.voices
    for name in (wanted, plain_name(wanted)) if wanted else model.voices:
        if name in rows:
            return rows[name]
    fix = f"It was tuned on: {', '.join(model.voices)}."
    raise BadInput("unknown-voice", f'the model has no voice "{wanted}"', fix)


def _factor(name: str, options: Mapping[str, str]) -> float:
    """Of the speed or the pitch. "+2" is refused, since it may mean semitones."""
    given = options.get(name, "1").strip()
    if _is_factor(given):
        return float(given)
    meant = given.replace(",", ".").removesuffix("x")
    if share := re.fullmatch(f"([-+]?)({_DECIMAL}) ?%", meant):
        meant = f"{bool(share[1]) + float(share[1] + share[2]) / 100:g}"
    fix = f"1 is the voice's own, and {name}=1.2 is {_EXAMPLES[name]}."
    message = f'{name} must be a factor from {_LOWEST:g} to {_HIGHEST:g}, not "{given}"'
    raise BadInput("bad-option", message, f"Write {name}={meant}" if _is_factor(meant) else fix)


def _is_factor(text: str) -> bool:
    return bool(re.fullmatch(_DECIMAL, text)) and _LOWEST <= float(text) <= _HIGHEST
