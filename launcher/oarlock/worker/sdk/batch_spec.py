"""What a recipe declares of its batch. Paddle checks little: a wrong index reads stray memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from oarlock.worker.weights.tensors import Array, Tensors

FIX = "Correct or remove the record. If nothing is wrong with it, the fault is in the recipe."


class BadBatch(Exception):
    """The loop finds the record by trying each alone. Elsewhere only the recipe can name it."""

    record = "a record"


@dataclass(frozen=True)
class Field:
    dtype: str
    dimensions: tuple[str | int, ...]  # a name stands for the same size in every field
    at_least: int | None = None
    below: int | None = None
    ignored: int | None = None  # a value outside the range that is allowed, such as -100


@dataclass(frozen=True)
class BatchSpec:
    fields: Mapping[str, Field]
    longest: Mapping[str, int] = field(default_factory=dict)  # by dimension
    # By what they say in words. Each gives the actual value and the expected one.
    relations: Mapping[str, Callable[[Tensors], tuple[int, int]]] = field(default_factory=dict)

    def hold(self, batch: Mapping[str, Any]) -> tuple[Tensors, list[str]]:
        """The batch in the declared types, and a line on each cast. Raises `BadBatch`."""
        if batch.keys() != self.fields.keys():
            raise BadBatch(f"the batch has the fields {list(batch)}, not {list(self.fields)}")
        held, casts = {}, []
        sizes: dict[str, int] = {}
        for name, declared in self.fields.items():
            try:
                given = np.asarray(batch[name])
            except ValueError:
                raise BadBatch(f"{name} has rows of different lengths") from None
            self._hold_shape(name, given, sizes)
            held[name] = _cast(name, given, declared.dtype)
            _hold_range(name, held[name], declared)
            if given.dtype != declared.dtype and isinstance(batch[name], np.ndarray):
                casts.append(f"{name} is cast from {given.dtype} to {declared.dtype}, without loss")
        for relation, measure in self.relations.items():
            actual, expected = measure(held)
            if actual != expected:
                raise BadBatch(f"{relation}: expected {expected}, but it is {actual}")
        return held, casts

    def _hold_shape(self, name: str, values: Array, sizes: dict[str, int]) -> None:
        dimensions = self.fields[name].dimensions
        named = [one for one in zip(dimensions, values.shape, strict=False) if one[0] not in sizes]
        known = dict(sizes)
        sizes |= {dimension: size for dimension, size in named if isinstance(dimension, str)}
        if list(values.shape) != [sizes.get(str(one), one) for one in dimensions]:
            shape = ", ".join(f"{d}={known[d]}" if d in known else str(d) for d in dimensions)
            raise BadBatch(f"{name} must have the shape [{shape}], but has {list(values.shape)}")
        for dimension, size in named:
            if size > self.longest.get(str(dimension), size):
                limit = self.longest[str(dimension)]
                raise BadBatch(f"{name} may have {limit} {dimension} at most, but has {size}")


def _cast(name: str, values: Array, dtype: str) -> Array:
    if values.dtype == dtype:
        return values
    if values.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            cast = values.astype(dtype)
        if np.array_equal(cast, values, equal_nan=True):
            return cast
    raise BadBatch(f"{name} must be {dtype}, but is {values.dtype}, and a cast would change it")


def _hold_range(name: str, values: Array, declared: Field) -> None:
    if declared.at_least is None and declared.below is None:
        return
    low = -np.inf if declared.at_least is None else declared.at_least
    high = np.inf if declared.below is None else declared.below
    outside = values[((values < low) | (values >= high)) & (values != declared.ignored)]
    if outside.size:
        allowed = f"at least {low}" if declared.below is None else f"from {low} to {high - 1}"
        raise BadBatch(f"{name} must be {allowed}, but holds {outside[0]}")
