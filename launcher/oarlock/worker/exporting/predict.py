"""Use this exported model. It needs only `pip install -r requirements.txt`.

    python predict.py INPUT... [--int8] [--set NAME=VALUE] [--output PATH]

prints one JSON object for each input. From Python, with this folder on `sys.path`:

    import predict
    model = predict.load()
    answers = list(model.predict(["INPUT"]))
"""

import argparse
import importlib
import json
import locale
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).resolve().parent
BATCH_SIZE = 64
# What editors and file managers leave among a folder's images, such as their thumbnails.
CLUTTER = (".", "~$", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


class Model:
    """The networks, with the recipe's own code for what comes before and after them."""

    def __init__(self, int8: bool, threads: int | None) -> None:
        if sys.platform == "win32":  # else C libraries cannot open a path with Chinese in it
            locale.setlocale(locale.LC_CTYPE, ".UTF8")
        export = json.loads((FOLDER / "export.json").read_bytes())
        if int8 and not export["int8"]:
            raise ValueError("this export has no 8-bit model: export the run again with --int8")
        files = {name: f"{name}.onnx" for name in export["networks"]}
        files |= export["int8"]["files"] if int8 else {}
        networks = {name: load_network(FOLDER / file, threads) for name, file in files.items()}
        if str(FOLDER) not in sys.path:
            sys.path.append(str(FOLDER))
        module, function = export["script"]["entry"].split(":")
        load_recipe = getattr(importlib.import_module(module), function)
        self.recipe = load_recipe(FOLDER, export["usage"], networks)
        self.options: dict[str, str] = export["script"]["options"]  # each with its description
        self.suffixes: list[str] = export["script"]["suffixes"]  # of its inputs, if they are files
        self.documents: list[str] = export["script"]["documents"]  # such as .wav, for its output

    def predict(
        self,
        inputs: Iterable[str | Path],
        options: Mapping[str, Any] | None = None,
        output: str | Path | None = None,
        batch_size: int = BATCH_SIZE,
    ) -> Iterator[dict[str, Any]]:
        """Yield one answer for each text or path. That of a bad input has an "error".

        Files that the model makes go to `output`. A wrong option raises ValueError.
        """
        settings = {name: str(value) for name, value in (options or {}).items()}
        if unknown := sorted(settings.keys() - self.options.keys()):
            known = ", ".join(self.options) or "none"
            raise ValueError(f"this model has no option {unknown[0]}. It has: {known}")
        texts: Iterator[str] = map(str, [inputs] if isinstance(inputs, str | Path) else inputs)
        if self.is_document(output):
            texts = iter(["\n\n".join(texts)])
        while batch := list(islice(texts, batch_size)):
            yield from self.recipe.predict(batch, settings, Path(output or ".").absolute())

    def is_document(self, output: str | Path | None) -> bool:
        """Whether `output` names one file to make of all the inputs, and not a folder."""
        path = Path(output or ".")
        return path.suffix.lower() in self.documents and not path.is_dir()


def load(int8: bool = False, threads: int | None = None) -> Model:
    """Load the model once, and use it for many inputs. By default it uses all cores."""
    return Model(int8, threads)


def load_network(file: Path, threads: int | None) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """Return a function from the network's inputs to its outputs, which are arrays by name."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")  # no overflow in 8 bits
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3  # else it warns of each optional input
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs), strict=True))


def read_inputs(words: Iterable[str], suffixes: list[str], is_document: bool) -> Iterator[str]:
    for word in words:
        if word == "-" and is_document:  # its paragraphs may be wrapped
            yield sys.stdin.buffer.read().decode("utf-8-sig")
        elif word == "-":
            lines = (line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer)
            yield from filter(str.strip, lines)
        elif suffixes and os.path.isdir(word):  # noqa: PTH112
            files = [one for one in files_in(Path(word), set()) if one.suffix.lower() in suffixes]
            if not files:
                raise ValueError(f"the folder {word} has no file that ends in {' '.join(suffixes)}")
            yield from map(str, files)
        else:
            yield word


def files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() not in seen:  # a link may lead back
        seen.add(folder.resolve())
        for entry in sorted(one for one in folder.iterdir() if not one.name.startswith(CLUTTER)):
            yield from files_in(entry, seen) if entry.is_dir() else [entry]


def main() -> int:
    parser = argparse.ArgumentParser(description="Print one JSON object for each input.")
    parser.add_argument(
        "inputs", nargs="+", metavar="INPUT", help="a text, a file or a folder; - is standard input"
    )
    parser.add_argument("--int8", action="store_true", help="use the 8-bit model")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--output", metavar="PATH", help="where the files go that the model makes")
    arguments = parser.parse_intermixed_args()
    options = dict(setting.partition("=")[::2] for setting in arguments.set)
    status = 0
    try:
        model = load(arguments.int8)
        inputs = read_inputs(arguments.inputs, model.suffixes, model.is_document(arguments.output))
        # A person or a program may wait for each answer before it gives the next line.
        size = 1 if "-" in arguments.inputs and not sys.stdin.buffer.seekable() else BATCH_SIZE
        for answer in model.predict(inputs, options, arguments.output, size):
            line = json.dumps(answer, ensure_ascii=False) + "\n"
            sys.stdout.buffer.write(line.encode("utf-8", "backslashreplace"))
            sys.stdout.buffer.flush()
            status = 3 if "error" in answer else status
    except UnicodeDecodeError:
        parser.error("standard input is not in UTF-8. Save it as UTF-8, or give it as INPUT.")
    except (ValueError, PermissionError) as problem:
        parser.error(str(problem))
    return status


if __name__ == "__main__":
    if sys.platform != "win32":
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # end quietly under `head`
    sys.exit(main())
