"""Run a module whole, or only its head on features that were stored."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from PIL import Image

from oarlock.worker import Array, Computed, Keyed

from . import images


class Classifier:
    def __init__(self, model: Any, head: str = "") -> None:
        self.model = model
        self._head = dict(model.named_sublayers(include_self=True))[head]

    def logits(self, pictures: Iterable[Image.Image]) -> Any:
        """Given a generator, it holds only one picture at its full size."""
        inputs = [self.model.transforms(images.for_module(picture)) for picture in pictures]
        output = self.model(paddle.to_tensor(np.stack(inputs), "float32"))
        return (output[0] if isinstance(output, tuple) else output).reshape([len(inputs), -1])

    def features(self, picture: Image.Image) -> Array:
        """What the head is given. The features that modules return are often from before that."""
        seen = []
        hook = self._head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        self.model.eval()
        try:
            with paddle.no_grad():
                self.logits([picture])
        finally:
            hook.remove()
        return np.asarray(seen[0].numpy()[0])

    def head_logits(self, features: Sequence[Array]) -> Any:
        return self._head(paddle.to_tensor(np.stack(features))).reshape([len(features), -1])


def extract(file: Path, classifier: Keyed[Classifier]) -> Computed:
    """One image at a time, so that its features don't depend on its neighbours."""
    return Computed({}, {"features": classifier.value.features(images.read(file))})
