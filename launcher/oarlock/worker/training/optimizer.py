"""AdamW for one phase, with its state keyed by parameter name."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import paddle
from paddle.utils import unique_name

from oarlock.worker.operators import arrays
from oarlock.worker.operators.adam import Adam
from oarlock.worker.weights.tensors import Array, Tensors

from .phases import PlannedPhase
from .stepping import Stepper

_BETAS = {"beta1_pow_acc": 0.9, "beta2_pow_acc": 0.999}
_MOMENTS = ("moment1", "moment2")
_SLOTS = (*_MOMENTS, *_BETAS)
_EPSILON = 1e-8


class PhaseOptimizer:
    def __init__(self, stepper: Stepper[Any], moments: Mapping[str, Array]) -> None:
        """For the phase that `stepper` has entered."""
        trained, train = stepper.trained(), stepper.context.config.train
        scales = stepper.task.input_scales.items()
        self._scaled = [(trained[name], scale) for name, scale in scales if name in trained]
        self._clip_norm = train.clip_norm or math.inf
        self._of_frozen = {k: v for k, v in moments.items() if k.rpartition("/")[0] not in trained}
        state = {
            f"{name}/{slot}": moments.get(f"{name}/{slot}", _initial(slot, parameter))
            for name, parameter in trained.items()
            for slot in _SLOTS
        }
        kind = _FastAdam if stepper.is_fast else _PaddleAdam
        self._adam = kind(trained, stepper.phase, float(train.weight_decay), state)

    def step(self, rate: float, gradient_norm: float) -> None:
        clipping = self._clip_norm / gradient_norm if gradient_norm > self._clip_norm else 1.0
        # Adam and its decay see the weights that inputs of the usual size would need.
        with paddle.no_grad():
            for parameter, scale in self._scaled:
                parameter.scale_(scale)
            self._adam.step(rate, clipping)
            for parameter, scale in self._scaled:
                parameter.scale_(1 / scale)

    def moments(self) -> Tensors:
        """The state of every parameter that has one, frozen ones included."""
        return self._of_frozen | self._adam.state()


def _initial(slot: str, parameter: Any) -> Array:
    if slot in _BETAS:
        return np.array([_BETAS[slot]], np.float32)
    return np.broadcast_to(np.float32(0), parameter.shape)  # it takes no memory


class _PaddleAdam:
    """Paddle keys its state by generated names, which shift with each model that is built."""

    def __init__(
        self, trained: Mapping[str, Any], phase: PlannedPhase, decay: float, state: Tensors
    ) -> None:
        self._trained = list(trained.values())
        for name, parameter in trained.items():
            parameter.optimize_attr["learning_rate"] = phase.rate_multiple(name)
        matrices = {one.name for one in self._trained if one.ndim > 1}
        self._adam = paddle.optimizer.AdamW(
            learning_rate=0.0,  # set at each step
            parameters=self._trained,
            weight_decay=decay,
            apply_decay_param_fun=matrices.__contains__,
        )
        self._keys = {
            f"{parameter.name}_{slot}_0": f"{name}/{slot}"
            for name, parameter in trained.items()
            for slot in _SLOTS
        }
        state = self._before_any_step = {
            key: np.asarray(one, order="C") for key, one in state.items()
        }
        self._adam.set_state_dict({theirs: state[ours] for theirs, ours in self._keys.items()})

    def step(self, rate: float, clipping: float) -> None:
        # Paddle's clip_grad_norm_ takes three times as long, and scales when there is no need.
        for parameter in self._trained if clipping != 1 else ():
            if parameter.grad is not None:
                parameter.grad.scale_(clipping)
        self._adam.set_lr(rate)
        with unique_name.guard():  # state created in here gets the suffix "_0"
            self._adam.step()
        self._adam.clear_grad(set_to_zero=False)

    def state(self) -> Tensors:
        state = self._adam.state_dict()
        current = {ours: np.asarray(state[key]) for key, ours in self._keys.items() if key in state}
        return self._before_any_step | current


class _FastAdam:
    def __init__(
        self, trained: Mapping[str, Any], phase: PlannedPhase, decay: float, state: Tensors
    ) -> None:
        self._betas = np.array(list(_BETAS.values()), np.float32)
        self._adam = Adam(self._betas, _EPSILON)
        self._state: Tensors = {}
        self._updates: list[Any] = []
        for name, parameter in trained.items():
            powers = np.concatenate([np.ravel(state[f"{name}/{slot}"]) for slot in _BETAS])
            moments = [arrays.empty(parameter.shape) for _ in _MOMENTS]
            for slot, values in zip(_SLOTS, (*moments, powers[:1], powers[1:]), strict=True):
                values[...] = state[f"{name}/{slot}"]
                self._state[f"{name}/{slot}"] = values
            settings = phase.rate_multiple(name), decay if parameter.ndim > 1 else 0.0
            addresses = [one.ctypes.data for one in moments]
            self._updates.append((parameter, *addresses, moments[0].size, powers, *settings))

    def step(self, rate: float, clipping: float) -> None:
        for parameter, mean, square, size, powers, multiple, decay in self._updates:
            if (given := parameter.grad) is None:
                continue
            gradient = given if given.is_contiguous() else given.contiguous()
            addresses = parameter.data_ptr(), gradient.data_ptr(), mean, square
            self._adam.update(
                addresses, size, powers, rate=rate * multiple, decay=decay, gradient_scale=clipping
            )
            powers[:] *= self._betas
            parameter.clear_gradient(False)

    def state(self) -> Tensors:
        return {key: values.copy() for key, values in self._state.items()}
