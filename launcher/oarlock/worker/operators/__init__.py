"""The arithmetic of some of Paddle's layers, several times faster on a CPU. It imports Paddle.

It runs on the oneDNN in Paddle's wheel, and in bfloat16 where the run has chosen that.
Values and gradients differ from Paddle's by rounding, and dropout draws other random numbers.
A model keeps its classes and its tensors, but can no longer be traced into a static graph.
"""

from oarlock.worker.sdk.context import Context

from . import onednn
from .attention import Span, attention
from .convolution import convolve, keeps_length
from .dense import ACTIVATIONS, activate, linears
from .dropout import rate_of
from .inference import FrozenEncoder
from .layers import replace_basic_layers, replace_image_layers
from .normalisation import normalise
from .transformer import encode

__all__ = [
    "ACTIVATIONS",
    "FrozenEncoder",
    "Span",
    "activate",
    "are_wanted",
    "attention",
    "convolve",
    "encode",
    "keeps_length",
    "linears",
    "normalise",
    "rate_of",
    "replace_basic_layers",
    "replace_image_layers",
]


def are_wanted(context: Context) -> bool:
    """Whether the run asks for the fast operators, and this Paddle and processor have them."""
    is_asked = context.job.decisions.device == "cpu" and context.config.compute.fast_operators
    return is_asked and onednn.is_available()
