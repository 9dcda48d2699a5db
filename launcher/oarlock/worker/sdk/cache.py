"""Results of preparing one example, stored under a digest of all that they were made from."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from threading import get_ident
from typing import Any, Generic, ParamSpec, TypeVar

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file

from oarlock.protocol.errors import OarlockError
from oarlock.protocol.explanations import PREPARED_DATA_LOST
from oarlock.protocol.files import json_sha256
from oarlock.protocol.findings import error
from oarlock.worker.runtime.checked_files import CheckedFiles, changed
from oarlock.worker.weights.tensors import Tensors, write_safetensors

from .examples import BadRecord

Arguments = ParamSpec("Arguments")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Computed:
    """What a cached function returns: small facts as JSON, and arrays that stay on disk."""

    facts: dict[str, Any]
    arrays: Tensors = field(default_factory=dict)


@dataclass(frozen=True)
class Entry:
    file: Path
    facts: dict[str, Any]

    def arrays(self) -> Tensors:
        try:
            return dict(load_file(self.file))
        except (OSError, SafetensorError):
            if _stored(self.file) is None:
                raise _lost(self.file) from None
            raise


@dataclass(frozen=True)
class Keyed(Generic[Value]):
    """An argument, such as a tokenizer, that counts by a key: a digest of all it was made from."""

    key: Any
    value: Value


class NotCached(Exception):
    """Raised instead of computing, while the cache is `read_only`."""


class Cache:
    def __init__(self, folder: Path, origin: list[str], files: CheckedFiles | None = None) -> None:
        self.read_only = False
        self._folder = folder
        self._origin = origin
        self._files = files or CheckedFiles()
        self._misses: Counter[int] = Counter()  # by thread

    @property
    def misses(self) -> int:
        """How many results the calling thread has had to compute."""
        return self._misses[get_ident()]

    def compute(
        self,
        function: Callable[Arguments, Computed],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Entry:
        """Call `function`, which must read nothing but its arguments, unless its result is stored.

        Every argument is part of the key. A `Path` counts by its content, so the result must not
        mention it. A `BadRecord` is a result too: it is stored, and raised again on a hit.
        """
        if hasattr(function, "__self__") or getattr(function, "__closure__", None):
            raise TypeError("a cached function must not hold state that the key cannot see")
        name = f"{function.__module__}.{function.__qualname__}"
        read: dict[Path, str] = {}
        key = json_sha256([self._origin, name, self._content([args, kwargs], read)])
        file = self._folder / key[:2] / f"{key}.safetensors"
        stored = _stored(file)
        if stored is None:
            if self.read_only:
                raise NotCached
            self._misses[get_ident()] += 1
            try:
                text, arrays = _outcome(lambda: function(*args, **kwargs))
            finally:  # the result, or the failure, may come from other content than the key's
                self._require_unchanged(read)
            try:
                write_safetensors(file, arrays, {"oarlock": text}, durable=False)
            except FileNotFoundError:
                raise _lost(file) from None
            stored = json.loads(text)  # a miss gives just what a hit will
        if "bad" in stored:
            raise BadRecord(*stored["bad"])
        return Entry(file, stored["facts"])

    def _require_unchanged(self, read: Mapping[Path, str]) -> None:
        self._files.verify()
        for file, digest in read.items():
            if not file.exists() or self._files.digest(file) != digest:
                raise changed(file)

    def _content(self, value: Any, read: dict[Path, str]) -> Any:
        if isinstance(value, Path):
            read[value] = self._files.digest(value)
            return {"file": read[value]}
        if isinstance(value, Entry):
            return {"entry": value.file.stem}
        if isinstance(value, Keyed):
            return {"keyed": value.key}
        if is_dataclass(value):
            return self._content(
                {one.name: getattr(value, one.name) for one in fields(value)}, read
            )
        if isinstance(value, Mapping):
            return {key: self._content(item, read) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._content(item, read) for item in value]
        return value


def _stored(file: Path) -> Any:
    try:
        with safe_open(file, "np") as stream:
            return json.loads(stream.metadata()["oarlock"])
    except (OSError, SafetensorError):  # absent, or cut short by a power failure
        return None


def _outcome(call: Callable[[], Computed]) -> tuple[str, Tensors]:
    try:
        computed = call()
    except BadRecord as bad:
        return json.dumps({"bad": [bad.code, bad.message, bad.fix]}), {}
    return json.dumps({"facts": computed.facts}), computed.arrays


def _lost(file: Path) -> OarlockError:
    """Only a new worker can make it again: a stage may need the base's untrained weights."""
    message = "prepared data was deleted or damaged while it was in use"
    fix = "Leave this folder alone during a run. `oarlock resume`, or the same command, refills it."
    return OarlockError(error(PREPARED_DATA_LOST, message, fix, file.parents[1]))
