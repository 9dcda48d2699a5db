"""From an image file to a module's input, in the same way for training and for prediction."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import Array, Context

from ..pixels import augmentation, images, steps
from . import preprocessing
from .classifier import Classifier

Reader = Callable[[Path, int | None], Image.Image]


class ImageLoader:
    """Any thread may `begin` an image. Only the main one may `finish` it.

    A module's `transforms` may use Paddle or the global random state. So threads follow its plain
    steps where it has such, and otherwise leave it to `finish`.
    """

    def __init__(self, classifier: Classifier, context: Context, read: Reader) -> None:
        self._classifier, self._context, self._read = classifier, context, read
        self._steps = _fixed_steps(classifier)
        self.side: int | None = None  # the shorter one, to which large images are scaled down
        if needed := preprocessing.side_needed(self._steps):
            kept = augmentation.least_side_kept(context.config.task)
            self.side = max(images.USUAL_SIDE, math.ceil(needed / kept))

    def picture(self, file: Path) -> Image.Image:
        return self._read(file, self.side)

    def begin(self, file: Path, seed: int | None = None) -> Array | Image.Image:
        """With a seed, the image is augmented."""
        picture = self.picture(file)
        if seed is not None:
            settings = self._context.config.task
            picture = augmentation.augmented(picture, settings, random.Random(seed))
        return steps.apply(self._steps, picture) if self._steps else picture

    def finish(self, begun: Array | Image.Image) -> Array:
        return self._classifier.pixels([begun])[0] if isinstance(begun, Image.Image) else begun

    def each(self, files: Iterable[Path]) -> Iterator[Array]:
        """The inputs for these files, loaded ahead."""
        return map(self.finish, self._context.map_ahead(self.begin, files))


def _fixed_steps(classifier: Classifier) -> list[steps.Step]:
    """The module's steps, unless it has other code or draws random numbers."""
    _reseed()
    undisturbed = _draws()
    _reseed()
    found = preprocessing.steps_of(classifier, [Image.fromarray(one) for one in images.patterns()])
    return found if found and _draws() == undisturbed else []


def _reseed() -> None:
    for seed in (random.seed, np.random.seed, paddle.seed):
        seed(1)


def _draws() -> tuple[float, ...]:
    return random.random(), np.random.random(), float(paddle.rand([1]))
