"""The training loop of both PyTorch baselines: bfloat16 autocast, clipping and fused AdamW."""

from benchmarks.upstream import record  # isort: skip

import random
import time
from collections.abc import Callable
from typing import Any

import torch

_CLIP_NORM, _WEIGHT_DECAY = 1.0, 0.01
_SPARE_HEAP_BYTES = 2**30


def train(model: Any, batches: list[Any], loss_of: Callable[[Any], Any]) -> None:
    settings = record.SETTINGS
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    trained = [one for one in model.parameters() if one.requires_grad]
    groups = [
        {"params": [one for one in trained if one.ndim > 1], "weight_decay": _WEIGHT_DECAY},
        {"params": [one for one in trained if one.ndim < 2], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=settings["lr"], fused=True)
    shuffler, cpu_seconds = random.Random(0), []
    record.begin()
    for epoch in range(settings["epochs"]):
        started = time.process_time()
        for step, batch in enumerate(shuffler.sample(batches, len(batches))):
            with torch.autocast("cpu", enabled=settings["precision"] == "bfloat16"):
                loss = loss_of(batch)
            loss.backward()
            _clip(trained)
            optimizer.step()
            optimizer.zero_grad()
            if epoch == step == 0:  # else the heap would still grow in the timed epochs
                torch.ones(_SPARE_HEAP_BYTES, dtype=torch.uint8)
            record.step_done()
        cpu_seconds.append(time.process_time() - started)
    if not loss.isfinite():
        raise FloatingPointError("the baseline's loss is not finite, so its time means nothing")
    record.note(cpu_seconds_an_epoch=cpu_seconds)
    record.finish()


def _clip(trained: list[Any]) -> None:
    """Faster than clip_grad_norm_, which also scales when there is no need."""
    # A convolution's gradient is channels last, which flatten() would copy.
    flat = [one.grad.as_strided([one.numel()], [1]) for one in trained]
    norm = torch.stack([torch.dot(one, one) for one in flat]).sum().sqrt()
    if norm > _CLIP_NORM:
        torch.nn.utils.clip_grads_with_norm_(trained, _CLIP_NORM, norm, foreach=True)
