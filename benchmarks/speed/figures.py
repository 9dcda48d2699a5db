"""Repeat measurements in turn, and sum them up."""

import statistics
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

Value = TypeVar("Value")
Figures = dict[str, Any]

KERNELS = {"as_shipped": False, "with_mkl_setting": True}


def in_turn(rounds: int, **sides: Callable[[], Value]) -> dict[str, list[Value]]:
    """So that a machine whose speed drifts favours no side."""
    results: dict[str, list[Value]] = {name: [] for name in sides}
    for number in range(rounds):
        for name, measure in sides.items():
            print(f"round {number + 1} of {rounds}: {name}", file=sys.stderr, flush=True)
            results[name].append(measure())
    return results


def spread(values: Iterable[float]) -> dict[str, float]:
    ordered = sorted(values)
    figures = {"median": statistics.median(ordered), "least": ordered[0], "most": ordered[-1]}
    return {name: float(f"{value:.4g}") for name, value in figures.items()}


def ratio(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    return round(one["median"] / other["median"], 2)


def lines(figures: Mapping[str, Any], indent: str = "") -> Iterable[str]:
    for name, value in figures.items():
        if isinstance(value, dict) and "median" in value:
            yield f"{indent}{name}: {value['median']:g} ({value['least']:g} to {value['most']:g})"
        elif isinstance(value, dict):
            yield f"{indent}{name}"
            yield from lines(value, f"{indent}  ")
        else:
            yield f"{indent}{name}: {value}"
