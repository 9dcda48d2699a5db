"""For any classifier: find the classes that are rare in training, and make up for them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.protocol.findings import Finding, some_of, warning
from oarlock.worker.weights.tensors import Array

from .task import Tensor

_RARE_BELOW = 1 / 3  # of the largest class
_NAMED = 20


class ClassBalance:
    """The training labels' counts. `correct` is the recipe's setting task.balance_classes."""

    def __init__(self, classes: Sequence[str], labels: Iterable[str], *, correct: bool) -> None:
        found = Counter(labels)
        self.counts = {label: found[label] for label in classes}
        least = _RARE_BELOW * max(self.counts.values())
        self.rare = sorted((one for one in classes if found[one] < least), key=found.__getitem__)
        self._is_corrected = correct and bool(self.rare)

    def findings(self, unit: str) -> list[Finding]:
        if not self.rare:
            return []
        common = sorted(self.counts.keys() - set(self.rare), key=lambda c: (-self.counts[c], c))
        rare, others = (
            some_of([f"{label} {self.counts[label]:,}" for label in labels], _NAMED)
            for labels in (self.rare, common)
        )
        lines = [f"some classes have few training {unit}: {rare}", f"The others have: {others}."]
        if self._is_corrected:
            lines.append("Training makes up for it, so the model takes all as equally likely.")
            otherwise = "If they are as rare in real use, try task.balance_classes=false."
        else:
            lines.append("The model may seldom choose the rare ones.")
            otherwise = "task.balance_classes=true makes up for a part of it."
        fix = f"Add {unit} of the rare classes. {otherwise}"
        return [warning("class-imbalance", "\n".join(lines), fix)]

    @property
    def weights(self) -> Array:
        """What makes each class count alike. The mean over the training examples is 1."""
        if not self._is_corrected:
            return np.ones(len(self.counts), np.float32)
        counts = np.maximum(list(self.counts.values()), 1)
        return np.asarray(counts.mean() / counts, np.float32)

    def cross_entropy(self, logits: Tensor, ids: Array, smoothing: float = 0.0) -> Tensor:
        """A plain mean over the examples, so micro-batches add up with no `loss_count`.

        The weights shift the logits (logit adjustment), so a rare class must win by a margin.
        As factors of the loss they would do less: a model soon fits a few examples, and
        clipping takes the factor off again. Smoothing follows the classes' shares, or it would
        outweigh a rare class's own examples.
        """
        import paddle

        weights = self.weights
        targets = np.tile(smoothing / len(weights) / weights, (len(ids), 1))
        targets[np.arange(len(ids)), ids] += 1 - smoothing
        adjusted = logits.astype("float32") - paddle.to_tensor(np.log(weights))
        return paddle.nn.functional.cross_entropy(
            adjusted, paddle.to_tensor(targets), soft_label=True
        )
