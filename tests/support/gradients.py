"""Hold a faster computation to Paddle's own, forward and backward."""

import numpy as np
import paddle
import pytest

from oarlock.worker.operators import onednn

needs_bfloat16 = pytest.mark.skipif(not onednn.has_bfloat16(), reason="this CPU has no bfloat16")


def tensor(*shape, seed=0):
    values = np.random.default_rng(seed).normal(1, 2, shape).astype("float32")
    return paddle.to_tensor(values, stop_gradient=False)


def randomise(model):
    """Biases of 0 and scales of 1 would hide mistakes."""
    generator = np.random.default_rng(0)
    for one in model.parameters():
        if not one.stop_gradient:
            one.set_value(one.numpy() + generator.normal(0, 0.1, one.shape).astype("float32"))


def with_gradients(output, tensors):
    weights = np.random.default_rng(1).normal(size=output.shape).astype("float32")
    (output * paddle.to_tensor(weights)).sum().backward()
    gradients = [None if one.grad is None else one.grad.numpy() for one in tensors]
    for one in tensors:
        one.clear_gradient(False)
    return [output.numpy(), *gradients]


def assert_alike(ours, theirs):
    assert [one is None for one in ours] == [one is None for one in theirs]
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if b is not None]
    largest = max(np.abs(b).max() for _, b in pairs)  # some gradients are zero but for rounding
    assert largest > 0
    for a, b in pairs:
        np.testing.assert_allclose(a, b, atol=1e-4 * np.abs(b).max() + 1e-6 * largest)


def assert_near(ours, theirs, share):
    """For bfloat16: each array differs, but by no more than this share of its length."""
    largest = max(map(np.linalg.norm, theirs))
    for a, b in zip(ours, theirs, strict=True):
        assert a.dtype == np.float32
        assert np.linalg.norm(a - b) <= share * (np.linalg.norm(b) + 0.01 * largest)
    assert np.abs(ours[0] - theirs[0]).max() > 1e-4 * np.abs(theirs[0]).max()
