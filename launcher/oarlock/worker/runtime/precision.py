"""The precision of a run's forward and backward passes. All else stays in float32."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import paddle

from oarlock.protocol.errors import UsageError
from oarlock.protocol.findings import error, warning
from oarlock.worker import operators
from oarlock.worker.operators import arrays, layers, onednn
from oarlock.worker.sdk.context import Context
from oarlock.worker.sdk.task import Layer

DECISION = "precision"

_FIRST_CARD_WITH_BFLOAT16 = (8, 0)


def choose(context: Context, model: Layer) -> str:
    """The precision that this model trains in here. Paddle would quietly go on in float32."""
    asked, is_cpu = context.config.train.precision, context.job.decisions.device == "cpu"
    precision = asked
    if asked == "auto":  # on a card, the quality of bfloat16 has not been measured
        is_better = is_cpu and not _obstacle_on_cpu(context, model)
        precision = context.decide(DECISION, lambda: "bfloat16" if is_better else "float32")
    if precision == "float32" or (precision == "float16" and not is_cpu):
        return precision
    if precision == "float16":
        obstacle = "A CPU has no float16."
    else:
        obstacle = _obstacle_on_cpu(context, model) if is_cpu else _obstacle_on_card()
    if not obstacle:
        return precision
    if asked == "auto":
        message = f"the run chose {precision}, and here it uses float32\n{obstacle}"
        fix = "For the same weights, use a machine and settings like the run's."
    elif is_cpu:
        message = f"train.precision={precision} has no effect, so the run uses float32\n{obstacle}"
        fix = "Leave it out, or use a GPU."
    else:
        message = f"train.precision={precision} cannot be used\n{obstacle}"
        raise UsageError(error("bad-value", message, "Use train.precision=float16."))
    context.report(warning("precision-unused", message, fix))
    return "float32"


def casting(context: Context, precision: str) -> AbstractContextManager[Any]:
    """Cast a forward pass and its loss."""
    if precision == "float32":
        return nullcontext()
    if context.job.decisions.device == "cpu":
        return arrays.bfloat16()
    manager: AbstractContextManager[Any] = paddle.amp.auto_cast(level="O1", dtype=precision)
    return manager


def _obstacle_on_cpu(context: Context, model: Layer) -> str:
    """Why bfloat16 cannot be used, if it cannot."""
    if not onednn.has_bfloat16():
        return "This processor, or this build of Paddle, has no bfloat16 instructions."
    if not operators.are_wanted(context):
        return "On a CPU, it needs compute.fast_operators=true."
    if not layers.has_fast_layers(model):
        return "On a CPU, it needs the fast operators, which this recipe does not use."
    return ""


def _obstacle_on_card() -> str:
    capability = tuple(paddle.device.cuda.get_device_capability())
    if capability >= _FIRST_CARD_WITH_BFLOAT16:
        return ""
    return "It needs a card of capability 8.0, and this one has {}.{}.".format(*capability)
