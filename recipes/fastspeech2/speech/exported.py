"""What an export's predict.py runs: the files beside it, and its networks in ONNX Runtime."""

import codecs
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..text import lexicon
from ..text.lexicon import Lexicon
from ..text.phones import PhoneSet
from . import options, sound_files
from .prediction import SpeechPredictor
from .settings import Array, AudioSettings
from .speaker import ACOUSTIC, VOCODER, WORLD, Network, SpeechModel

Runner = Callable[[dict[str, Array]], dict[str, Array]]


class ExportedVoice(SpeechPredictor):
    def __init__(self, folder: Path, usage: Any, networks: Mapping[str, Runner]) -> None:
        super().__init__()
        in_order = {name: _in_order(run) for name, run in networks.items()}
        own_words = folder / lexicon.FILE
        self.model = SpeechModel(
            AudioSettings(**usage["audio"]),
            PhoneSet(_names(folder / "phone_id_map.txt")),
            read_lexicon(str(own_words)) if own_words.is_file() else Lexicon(),
            usage["voices"],
            _names(folder / "speaker_id_map.txt") if usage["has_speakers"] else [],
            in_order[ACOUSTIC],
            in_order.get(WORLD),
            in_order.get(VOCODER),
            usage["takes_noise"],
        )
        # This loads the dictionaries and the synthesiser, so that the first text does not wait.
        first = options.speaker(self.model, {}, read_lexicon)
        next(first.say(first.sentences("1")))

    def predict(
        self, texts: Sequence[str], settings: Mapping[str, str], output: Path
    ) -> Iterator[dict[str, Any]]:
        """Raises ValueError for a wrong option, or an output that cannot be written."""
        speaker = options.speaker(self.model, settings, read_lexicon)
        for text in texts:
            try:
                if sound_files.is_named(output):
                    output.parent.mkdir(parents=True, exist_ok=True)
                answer = self.speak(speaker, text, output)
            except OSError as problem:
                message = f"{problem.filename or output} cannot be written: {problem.strerror}"
                raise ValueError(f"{message}. Give --output another path.") from problem
            yield answer


def read_lexicon(name: str) -> Lexicon:
    """Unlike Oarlock, this guesses no encoding."""
    try:
        raw = Path(name).expanduser().read_bytes()
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8").replace("\ufeff", "")
    except OSError as problem:
        raise ValueError(f"the lexicon {name} cannot be read: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"the lexicon {name} is not in UTF-8. Save it as UTF-8.") from None
    words, faults = lexicon.parse(enumerate(text.splitlines(), start=1))
    if faults:
        raise ValueError("\n".join(f"{name}:{bad.line}: {bad}" for bad in faults))
    return words


def _names(id_map: Path) -> list[str]:
    """Oarlock writes them in the order of their ids."""
    return [line.rpartition(" ")[0] for line in id_map.read_text("utf-8").splitlines()]


def _in_order(run: Runner) -> Network:
    return lambda given: list(run(given).values())
