"""Mistakes that can be wrapped around any backward pass. Each spoils the first gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

Backward = Callable[[Any, Any], tuple[Any, ...]]


def after(change: Callable[[np.ndarray], Any]) -> Callable[[Backward], Backward]:
    def plant(backward: Backward) -> Backward:
        def wrong(dy: Any, cache: Any) -> tuple[Any, ...]:
            dx, *others = backward(dy, cache)
            return change(dx), *others

        return wrong

    return plant


def stale(backward: Backward) -> Backward:
    total = [0.0]

    def add(dx: np.ndarray) -> Any:
        total[0] = total[0] + dx
        return total[0]

    return after(add)(backward)


def ramp(dx: np.ndarray) -> np.ndarray:
    return np.linspace(0.5, 2, dx.shape[-1])


PLANTS: dict[str, Callable[[Backward], Backward]] = {
    "constant_factor": after(lambda dx: dx / len(dx)),
    "missing_factor": after(lambda dx: dx / ramp(dx)),
    "shape": after(lambda dx: dx.sum(axis=0)),
    "rearranged": after(lambda dx: dx.T.reshape(dx.shape)),
    "missing_term": after(lambda dx: dx * (np.arange(dx.size) % 3 > 0).reshape(dx.shape)),
    "ignores_dout": lambda backward: lambda dy, cache: backward(np.ones_like(dy), cache),
    "small_mismatch": after(lambda dx: dx * (1 + 1e-5 * ramp(dx))),
    "state": stale,
    "non_finite": after(lambda dx: dx * np.exp(500 * ramp(dx)) / np.exp(500 * ramp(dx))),
}
