"""The losses that a backward pass may be the gradient of, when its author wrote none down.

Each takes outputs and targets of one shape, and adds up over all their entries. It is NaN where
a probability has lost the digits that its logarithm needs.
"""

from collections.abc import Callable

import numpy as np

SMALLEST = 1e-290  # a probability below this has underflowed
NEAREST_TO_ONE = 1e-7  # 1 - p has too few digits below this


def squared_error(y: np.ndarray, t: np.ndarray) -> float:
    return float(((y - t) ** 2).sum() / 2)


def absolute_error(y: np.ndarray, t: np.ndarray) -> float:
    return float(np.abs(y - t).sum())


def cross_entropy(y: np.ndarray, t: np.ndarray) -> float:
    return _minus_log(y, t, SMALLEST)


def binary_cross_entropy(y: np.ndarray, t: np.ndarray) -> float:
    return _minus_log(y, t, SMALLEST) + _minus_log(1 - y, 1 - t, NEAREST_TO_ONE)


def _minus_log(p: np.ndarray, weight: np.ndarray, smallest: float) -> float:
    p, weight = p[weight != 0], weight[weight != 0]
    return float(-(weight * np.log(p)).sum()) if (p > smallest).all() else np.nan


USUAL_LOSSES: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "squared error": squared_error,
    "cross-entropy": cross_entropy,
    "binary cross-entropy": binary_cross_entropy,
    "absolute error": absolute_error,
}
