"""Run a module whole, or only its head on features that were stored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import Array

from ..pixels import images


class Classifier:
    def __init__(self, model: Any, head: str = "") -> None:
        self.model, self.head_name = model, head
        self._head = dict(model.named_sublayers(include_self=True))[head]

    @property
    def settings(self) -> dict[str, Any]:
        """Those of a module that was made from a repository. Other modules have none."""
        settings = getattr(self.model, "settings", None)
        is_ours = isinstance(settings, dict) and {"size", "crop", "mean", "std"} <= settings.keys()
        return dict(settings or {}) if is_ours else {}

    @property
    def is_transformer(self) -> bool:
        return "transformer" in self.settings

    @property
    def head_width(self) -> int:
        shape = self._head.weight.shape
        return int(shape[0] if len(shape) == 2 else shape[1])  # linear, or a convolution

    def pixels(self, pictures: Iterable[Image.Image]) -> list[Array]:
        """Transform pictures into inputs. Given a generator, it holds only one at full size."""
        transformed = (self.model.transforms(images.for_module(picture)) for picture in pictures)
        return [np.asarray(one, np.float32) for one in transformed]

    def logits(self, pictures: Iterable[Image.Image]) -> Any:
        return self.logits_of(np.stack(self.pixels(pictures)))

    def logits_of(self, pixels: Array) -> Any:
        output = self.model(paddle.to_tensor(pixels))
        return (output[0] if isinstance(output, tuple) else output).reshape([len(pixels), -1])

    def features(self, picture: Image.Image) -> Array:
        """Compute the head's input. What modules return as features is often from earlier."""
        return self.features_of(self.pixels([picture])[0])

    def features_of(self, pixels: Array) -> Array:
        return np.asarray(self.features_of_batch(pixels[None])[0])

    def features_of_batch(self, pixels: Array) -> Array:
        self.model.eval()
        with paddle.no_grad(), self.head_inputs() as seen:
            self.logits_of(pixels)
        return np.asarray(seen[0].numpy())

    @contextmanager
    def head_inputs(self) -> Iterator[list[Any]]:
        """Collect what the head is given in each forward pass."""
        seen: list[Any] = []
        hook = self._head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        try:
            yield seen
        finally:
            hook.remove()

    def head_logits(self, features: Sequence[Array] | Array) -> Any:
        return self._head(paddle.to_tensor(np.asarray(features))).reshape([len(features), -1])
