"""A finished run's model, behind a worker in the run's own environment."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from oarlock import launch
from oarlock.common.observer import Observer
from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error
from oarlock.runs import consent
from oarlock.runs.result import Result
from oarlock.serving.feeds import Input, InputReader
from oarlock.serving.predictor import Predictor

from . import arguments
from .arguments import Consent, Overrides, PathLike, Progress, RunLike

# A text. For a recipe that reads files, a path or a file's bytes.
Item = str | os.PathLike[str] | bytes
Options = Mapping[str, str | float | os.PathLike[str] | None]


def load(run: RunLike = "last", *, yes: Consent = False, progress: Progress = True) -> "Model":
    """Raises `OarlockError` if the run has no model, or its environment cannot be built."""
    ask, observer = consent.once(arguments.asking(yes)), arguments.observer_of(progress)
    try:
        loaded = launch.load(arguments.name_of(run), ask=ask, observer=observer)
    finally:
        arguments.conclude(observer, progress)
    return Model(Predictor(loaded, observer), observer, ask, progress)


class Model:
    """`load` makes one. Its worker starts at the first input, and lives until `close`."""

    def __init__(
        self, predictor: Predictor, observer: Observer, yes: Consent, progress: Progress
    ) -> None:
        self.predictor, self.run_dir = predictor, predictor.loaded.run.root
        self._observer, self._ask, self._progress = observer, arguments.asking(yes), progress
        weakref.finalize(self, predictor.close)

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<oarlock.Model of {self.predictor.recipe.name} in {self.run_dir}>"

    def close(self) -> None:
        """Free the worker's memory. A later input starts another."""
        self.predictor.close()

    def predict(
        self,
        inputs: Item | Iterable[Item],
        *,
        output: PathLike = ".",
        options: Options | None = None,
    ) -> list[dict[str, Any]]:
        """One result for each input, in order. That of a bad input has an "error".

        Files, such as speech, go to the folder `output` and replace nothing. If it names a file,
        such as "article.mp3", all the inputs become that one file, with one result.
        """
        return list(self.stream(inputs, output=output, options=options))

    def stream(
        self,
        inputs: Item | Iterable[Item],
        *,
        output: PathLike = ".",
        options: Options | None = None,
    ) -> Iterator[dict[str, Any]]:
        """The same, holding only one batch at a time."""
        if isinstance(inputs, Mapping) or hasattr(inputs, "columns"):  # it would yield its keys
            fix = 'Give one of its columns, as in table["text"].'
            raise UsageError(error("bad-input", "the inputs are a table", fix))
        items = [inputs] if isinstance(inputs, str | os.PathLike | bytes) else inputs
        folder = arguments.path_of(output) or Path.cwd()
        given = {name: str(value) for name, value in (options or {}).items() if value is not None}
        try:
            feed = self._feed(items, self.predictor.reader(folder))
            for answer in self.predictor.stream(feed, folder, given):
                yield answer.prediction
        finally:
            arguments.conclude(self._observer, self._progress)

    def evaluate(self, data: PathLike, overrides: Overrides = ()) -> Result:
        """Score new data, in any layout that the recipe reads."""

        def work(observer: Observer) -> Result:
            given = arguments.overrides_of(overrides, {"data.path": data})
            return launch.evaluate(str(self.run_dir), given, ask=self._ask, observer=observer)

        return arguments.outcome(self._progress, work)

    def export(
        self,
        output: PathLike | None = None,
        *,
        formats: Sequence[str] = (),
        int8: bool = False,
        int8_tolerance: float | None = None,
    ) -> Result:
        """Write and verify an export. The result's `exports`, `script` and `int8` describe it."""

        def work(observer: Observer) -> Result:
            name, folder = str(self.run_dir), arguments.path_of(output)
            return launch.export(
                name,
                folder,
                formats=formats,
                int8=int8,
                int8_tolerance=int8_tolerance,
                ask=self._ask,
                observer=observer,
            )

        return arguments.outcome(self._progress, work)

    def _feed(self, items: Iterable[object], reader: InputReader) -> Iterator[Input]:
        recipe = self.predictor.recipe
        for item in items:
            if isinstance(item, str) or (recipe.predict_files and isinstance(item, os.PathLike)):
                yield from reader.arguments([os.fspath(item)])
            elif isinstance(item, os.PathLike):
                yield from filter(None, reader.source(str(Path(item).absolute())))
            elif isinstance(item, bytes) and recipe.predict_files:
                yield Input(f"{len(item)} bytes", item)
            else:  # such as the NaN that pandas makes of an empty cell
                kind = "a path or bytes" if recipe.predict_files else "text"
                message = f"the input is {type(item).__name__}, not {kind}"
                yield Input(repr(item)[:80], fault=error("bad-input", message, "Convert it."))
