"""What must happen before Paddle is imported, in any environment."""

import importlib
import os

from oarlock.protocol import system
from oarlock.protocol.job import Decisions
from oarlock.worker.sdk.context import Context

_DETERMINISTIC = {
    "FLAGS_cudnn_deterministic": "1",
    "FLAGS_cudnn_exhaustive_search": "0",  # it picks algorithms by their timing
    "FLAGS_cudnn_batchnorm_spatial_persistent": "0",
    "FLAGS_embedding_deterministic": "1",
    "FLAGS_use_autotune": "0",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "NCCL_ALGO": "Ring",  # one order of summing, whatever the size
}


def prepare() -> None:
    # Loaded after Paddle 2.6.2, zlib can crash the process in inflateReset2.
    importlib.import_module("zlib")
    # Strided views are copied element by element at their first use. Without them a
    # FastSpeech2 step takes a third less time, for the same values.
    os.environ["FLAGS_use_stride_kernel"] = "0"  # noqa: SIM112
    system.keep_freed_memory()
    system.use_utf8_paths()


def set_flags(decisions: Decisions, card: int) -> None:
    """Set the flags that Paddle reads on import. `card` counts among the visible ones."""
    if decisions.device == "gpu":
        os.environ["FLAGS_selected_gpus"] = str(card)  # noqa: SIM112
    if decisions.deterministic:
        os.environ.update(_DETERMINISTIC)


def take_card(context: Context) -> None:
    """Test the GPU before a model is loaded, so that its fault is not blamed on the base."""
    if context.job.decisions.device == "gpu":
        from . import device  # imports Paddle

        device.take(context)
