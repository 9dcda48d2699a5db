"""Run the frozen backbone on each image: in ONNX Runtime on a CPU, and in batches on a GPU."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import zip_longest
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import (
    Array,
    BadRecord,
    Computed,
    Context,
    Entry,
    Field,
    Keyed,
    Network,
    compiled,
    operators,
)

from ..pixels import images
from .classifier import Classifier
from .loading import ImageLoader

_WORTH_COMPILING = 100  # images; it takes about two seconds
_LARGEST_BATCH = 32
_BATCH_VALUES = _LARGEST_BATCH * 3 * 224 * 224  # larger inputs go in smaller batches

_Result = TypeVar("_Result")


class NotCompiled(Exception):
    """Compiling failed, so Paddle computes the features, which then need another cache key."""


class _Headless(paddle.nn.Layer):  # type: ignore[misc]
    def __init__(self, model: Any, head: str) -> None:
        super().__init__()
        owner, _, name = head.rpartition(".")
        layers = dict(model.named_sublayers(include_self=True))
        layers[owner].add_sublayer(name, paddle.nn.Identity())
        self.model = model
        self.eval()

    def forward(self, pixels: Any) -> Any:
        output = self.model(pixels)
        return paddle.flatten(output[0] if isinstance(output, tuple) else output)


class Backbone:
    """An image's features depend neither on its neighbours nor on the thread that makes them."""

    def __init__(
        self,
        classifier: Classifier,
        loader: ImageLoader,
        twin: Callable[[], Any],
        files: Sequence[Path],
        context: Context,
    ) -> None:
        """`twin` builds the same model again, since a static graph spoils the one it is made of."""
        self._classifier, self._loader, self._twin = classifier, loader, twin
        self._files, self._context = list(dict.fromkeys(files)), context
        self.is_compiled = operators.are_wanted(context) and len(files) >= _WORTH_COMPILING
        self.is_batched = context.job.decisions.device == "gpu"
        self._engine: Callable[[Path], Array] | None = None

    def features(self, file: Path) -> Array:
        self._engine = self._engine or self._new_engine()
        return self._engine(file)

    def close(self) -> None:
        self._engine = None

    def _new_engine(self) -> Callable[[Path], Array]:
        classifier, loader, context = self._classifier, self._loader, self._context
        pixels = classifier.pixels(map(Image.fromarray, images.patterns()))[0]
        if not self.is_compiled:
            size = _BATCH_VALUES // pixels.size if self.is_batched else 1
            shape = (min(max(1, size), _LARGEST_BATCH), *pixels.shape)
            return _Batched(classifier, loader, shape, self._files, context).features
        expected = classifier.features_of(pixels)
        network = Network(
            _Headless(self._twin(), classifier.head_name),
            inputs={"pixels": Field("float32", (1, *pixels.shape))},
            outputs={"features": Field("float32", (expected.size,))},
            cases={"a pattern": {"pixels": pixels[None]}},
            name="backbone",
            reference=lambda _: [expected.ravel()],
        )
        if (run := compiled(network, context)) is None:
            self.is_compiled = False
            raise NotCompiled

        ahead = 2 * context.job.decisions.threads
        loading = _loading(loader, self._files, 2 * ahead, context)

        def features_of(one: Array) -> Array:
            return np.reshape(run({"pixels": one[None]})["features"], expected.shape)

        def start(file: Path) -> Future[Array]:
            """ONNX Runtime takes an image in each thread."""
            one = loader.finish(loading.result(file))
            if one.shape == pixels.shape:
                return context.thread_pool.submit(features_of, one)
            other_size: Future[Array] = Future()
            other_size.set_result(classifier.features_of(one))
            return other_size

        return _LookAhead(start, self._files, ahead).result


class _Batched:
    """Runs Paddle on batches of one shape.

    A kernel's rounding may depend on the batch's shape and on the row, so an image's row follows
    from its content. Rows that no image takes are zeros.
    """

    def __init__(
        self,
        classifier: Classifier,
        loader: ImageLoader,
        shape: tuple[int, ...],
        files: Sequence[Path],
        context: Context,
    ) -> None:
        self._classifier, self._shape, self._digest = (
            classifier,
            shape,
            context.checked_files.digest,
        )
        by_row: dict[int, list[Path]] = defaultdict(list)
        for file in files:
            by_row[self._row(file)].append(file)
        batches = [list(filter(None, some)) for some in zip_longest(*by_row.values())]
        self._batch_of = {file: batch for batch in batches for file in batch}
        self._loader = loader
        self._loading = _loading(loader, list(self._batch_of), 2 * shape[0], context)
        self._done: dict[Path, Array] = {}

    def features(self, file: Path) -> Array:
        if file not in self._done:
            self._compute(self._batch_of.get(file, [file]), file)
        return self._done.pop(file)

    def _row(self, file: Path) -> int:
        return int(self._digest(file), 16) % self._shape[0]

    def _compute(self, files: Sequence[Path], wanted: Path) -> None:
        batch, rows = np.zeros(self._shape, np.float32), {}
        for file in files:
            try:
                pixels = self._loader.finish(self._loading.result(file))
            except BadRecord:
                if file == wanted:
                    raise
                continue  # it is raised again in its turn
            if pixels.shape == self._shape[1:]:
                rows[file] = self._row(file)
                batch[rows[file]] = pixels
            else:
                self._done[file] = self._classifier.features_of(pixels)
        if rows:
            features = self._classifier.features_of_batch(batch)
            self._done |= {file: features[row] for file, row in rows.items()}


class _LookAhead(Generic[_Result]):
    """Starts work on the files that follow the one that is asked for.

    `Context.map_ahead` does not fit: cached files are never asked for, so the order has gaps.
    """

    def __init__(
        self, start: Callable[[Path], Future[_Result]], files: Sequence[Path], ahead: int
    ) -> None:
        self._start, self._ahead = start, ahead
        self._files, self._places = files, {file: place for place, file in enumerate(files)}
        self._started: dict[Path, Future[_Result]] = {}

    def result(self, file: Path) -> _Result:
        own, place = self._started.pop(file, None) or self._start(file), self._places.get(file, 0)
        started, self._started = self._started, {}
        for later in self._files[place + 1 : place + 1 + self._ahead]:
            with suppress(BadRecord):  # it is raised again in its turn
                self._started[later] = started.get(later) or self._start(later)
        return own.result()


def _loading(
    loader: ImageLoader, files: Sequence[Path], ahead: int, context: Context
) -> _LookAhead[Array | Image.Image]:
    return _LookAhead(lambda file: context.thread_pool.submit(loader.begin, file), files, ahead)


def stored_features(file: Path, backbone: Keyed[Backbone], context: Context) -> Entry:
    try:
        keyed = Keyed(
            [backbone.key, backbone.value.is_compiled, backbone.value.is_batched], backbone.value
        )
        return context.cache.compute(_extract, file, keyed)
    except NotCompiled:
        return stored_features(file, backbone, context)


def _extract(file: Path, backbone: Keyed[Backbone]) -> Computed:
    return Computed({}, {"features": backbone.value.features(file)})
