"""From a checkpoint to a model with a head, its tokenizer and its starting weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oarlock.protocol.errors import Refused
from oarlock.protocol.findings import Finding
from oarlock.worker.sdk.context import Context
from oarlock.worker.weights.tensors import Tensors

from .checkpoint import Checkpoint
from .network import create_model, fit_weights
from .tokenizer import create_tokenizer

if TYPE_CHECKING:
    from .inference import Inference
    from .packing import Packed


@dataclass(frozen=True)
class Pretrained:
    model: Any  # its weights are zeros until `load_weights(model, weights)`
    tokenizer: Any
    weights: Tensors


def load(
    checkpoint: Checkpoint,
    architecture: str,
    labels: Sequence[str],
    report: Callable[[Finding], None],
) -> Pretrained:
    """Check a checkpoint against a PaddleNLP class, such as "ErnieForTokenClassification".

    Raises `Refused` with the faults of the vocabulary and of the tensors together.
    """
    faults: list[Finding] = []
    try:
        tokenizer = create_tokenizer(checkpoint, report)
    except Refused as refusal:
        faults += refusal.findings
    try:
        model = create_model(checkpoint, architecture, labels)
        weights = fit_weights(checkpoint, model, labels, report)
    except Refused as refusal:
        faults += refusal.findings
    if faults:
        raise Refused(*faults)
    return Pretrained(model, tokenizer, weights)


def packed_if_wanted(model: Any, context: Context) -> "Packed | None":
    """Put the fast operators into `model`, if the run asks for them and the processor has them."""
    from oarlock.worker import operators

    from .packing import Packed

    return Packed(model) if operators.are_wanted(context) else None


def inference_if_wanted(model: Any, context: Context) -> "Inference | None":
    """As `packed_if_wanted`, for a model that only predicts. Load its weights first."""
    from oarlock.worker import operators

    from .inference import Inference

    is_known = model.config.hidden_act in operators.ACTIVATIONS
    return Inference(model) if is_known and operators.are_wanted(context) else None
