"""A derivative from two calls, for choosing what to judge and for sifting guesses.

Nothing here gives a verdict. That takes `slopes`, which tries shorter and shorter steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from scratchnet.gradcheck.numeric.noise import DOUBLE

STEP = 1e-6  # rounding and curvature then both cost less than a millionth of a slope
OUR_STREAM = 271_828


def quick_slope(
    f: Callable[[float], Any], here: Any, step: float = STEP
) -> tuple[np.ndarray, np.ndarray]:
    """The slope of f at 0 and a bound on its error. `here` is f(0), a number or an array."""
    above, below = np.asarray(f(step)), np.asarray(f(-step))
    # The slopes to the left and to the right differ by the curvature, a kink or the noise.
    bend = np.abs(above + below - 2 * here)
    rounding = 8 * DOUBLE * np.abs(here)
    return (above - below) / (2 * step), (bend + rounding) / step


def agrees(claimed: Any, true: Any, closeness: float, error: Any = 0.0) -> bool:
    """Whether each claimed slope is the true one, within `error` and a share of the largest."""
    if np.shape(claimed) != np.shape(true):
        return False
    allowed = closeness * np.abs(np.asarray(true)).max(initial=0) + error
    return bool(np.all(np.abs(claimed - true) <= allowed))


def factor_between(claimed: np.ndarray, true: np.ndarray) -> float:
    """The number that brings `true` nearest to `claimed`, or NaN if `true` is zero."""
    size = float(np.vdot(true, true))
    return float(np.vdot(claimed, true)) / size if size else float("nan")


def direction(seed: int, shape: int | tuple[int, ...]) -> np.ndarray:
    """The same random direction every time, and never that of a user's own default_rng(seed)."""
    return np.random.default_rng([seed, OUR_STREAM]).standard_normal(shape)
