"""Hold a faster computation to Paddle's own, forward and backward."""

import numpy as np
import paddle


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
