"""Inputs, options and results as a caller over the network sees them: files are data URIs."""

import base64
import binascii
import mimetypes
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from oarlock.protocol.config import Recipe
from oarlock.protocol.errors import OarlockError, UsageError
from oarlock.protocol.findings import Finding, error

from .feeds import Input
from .predictor import Prediction, Predictor

# With this set, callers can send a file's content only, and not its path on this machine.
NO_PATHS = "OARLOCK_NO_PATHS"

Options = Mapping[str, str | bytes]  # an option that names a file holds the file's content

_SHOWN = 48
_LONGEST_PATH = 4096
_DATA_URI = "Send the file as data:TYPE;base64,CONTENT."


@dataclass(frozen=True)
class File:
    """A file that the model has made."""

    media_type: str
    content: bytes

    def data_uri(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.content).decode()}"


def input_of(value: object, recipe: Recipe, *, opens_paths: bool) -> Input:
    if not isinstance(value, str):
        return bad_input("", "the input is empty, or not a text")
    if not recipe.predict_files:
        return Input(value)
    heading = value.partition(",")[0]
    if not heading.startswith("data:"):
        if opens_paths and len(value) <= _LONGEST_PATH:
            return Input(value)
        return bad_input(value[:_SHOWN], f"the input is not a data URI. {_DATA_URI}")
    shown = f"{heading[:_SHOWN]},..."
    if (content := _content(value)) is None:
        return bad_input(shown, "the content is not base64")
    return Input(shown, content)


def bad_input(shown: str, message: str) -> Input:
    return Input(shown, fault=error("bad-input", message, ""))


def option_of(name: str, value: str, recipe: Recipe) -> str | bytes:
    """A file comes as its content. With a path, a caller could read our files in the errors."""
    if name not in recipe.paths:
        return value
    if not value.startswith("data:") or (content := _content(value)) is None:
        message = f"a served model opens no file by its path, and {name} is not a data URI"
        raise UsageError(error("bad-option", message, _DATA_URI))
    return content


def predict(predictor: Predictor, inputs: Iterable[Input], options: Options) -> list[Prediction]:
    """In the results, a `File` stands for each file that the model has made."""
    with TemporaryDirectory(prefix="oarlock-", ignore_cleanup_errors=True) as folder:
        written = {name: _written(value, Path(folder, name)) for name, value in options.items()}
        try:
            answers = predictor.stream(inputs, Path(folder), written)
            return [_with_files(answer.prediction, folder) for answer in answers]
        except OarlockError as problem:  # the caller knows a file only by its option's name
            problem.findings = tuple(
                replace(one, message=one.message.replace(folder + os.sep, ""))
                for one in problem.findings
            )
            raise


def with_data_uris(prediction: Prediction) -> Prediction:
    return {k: v.data_uri() if isinstance(v, File) else v for k, v in prediction.items()}


def is_caller_s_fault(problem: OarlockError) -> bool:
    return problem.exit_status in (2, 3)


def message_of(problem: OarlockError) -> str:
    return "\n".join(map(_described, problem.findings)).strip()


def _described(finding: Finding) -> str:
    line = f"line {finding.line}: " if finding.line else ""
    return f"[{finding.code}] {line}{finding.message}\n{finding.fix or ''}"


def _content(data_uri: str) -> bytes | None:
    try:
        return base64.b64decode("".join(data_uri.partition(",")[2].split()), validate=True)
    except (binascii.Error, ValueError):
        return None


def _written(value: str | bytes, file: Path) -> str:
    if isinstance(value, str):
        return value
    file.write_bytes(value)
    return str(file)


def _with_files(prediction: Prediction, folder: str) -> Prediction:
    def read(key: str, value: Any) -> Any:
        if key == "input" or not (isinstance(value, str) and value.startswith(folder + os.sep)):
            return value
        file = Path(value).resolve()
        if not (file.is_relative_to(Path(folder).resolve()) and file.is_file()):
            return value
        kind = (mimetypes.guess_type(file)[0] or "application/octet-stream").replace("/x-", "/")
        return File(kind, file.read_bytes())

    return {key: read(key, value) for key, value in prediction.items()}
