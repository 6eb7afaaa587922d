"""Measuring how much of a function's output is rounding error.

Along a short straight line a smooth function is nearly a polynomial, so its high differences
vanish, and what is left of them is noise (Moré and Wild, "Estimating computational noise", 2011).
Looking at the dtype would not do: a function may use float32 inside, or cancel most of its digits.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Batched = Callable[[np.ndarray], np.ndarray]
"""points (B, n) -> outputs (B, m)."""

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
POINTS, FEW_POINTS = 18, 6
TINY = 0.1  # below this, a line in proportion to an input is too short to move 1 + x in float32
FLOAT64_NOISE = 1e-9  # relative noise above this comes from fewer digits than float64 has
KINKS_FADE = 0.15  # roughness that falls below this share on a 32 times shorter line is not noise


class Noise(NamedTuple):
    level: np.ndarray  # (m,): the rounding error to expect in each output
    eps: float  # DOUBLE, or SINGLE for a function with no more digits than float32 has

    @property
    def coarse(self) -> bool:
        return self.eps > DOUBLE


def measure_noise(
    f: Batched, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, coarse: bool = False
) -> Noise:
    """The noise of f near x, where f(x) = y. Pass `coarse` if y is known to be float32."""
    direction = sizes(x) * rng.uniform(0.7, 1.4, x.size) * rng.choice([-1, 1], x.size)
    direction = np.where(x == 0, np.abs(direction), direction)

    def line(spacing: float, direction: np.ndarray = direction) -> np.ndarray:
        steps = spacing * np.arange(1, POINTS + 1)[:, None]
        groups = np.array_split(steps, min(POINTS, 1 + x.size // 20_000))  # to bound memory
        values = np.concatenate([f(x + group * direction) for group in groups])
        return np.where(np.isfinite(values).all(axis=0), values, 0.0)

    fine = line(1e-12)
    level, moved = 2 * _roughness(fine, 6).max(axis=0), np.ptp(fine, axis=0) > 0
    # Steps that short are invisible to float32. The longest ones are for float16.
    for spacing in 2e-7, 6e-6, 1e-3:
        if spacing == 1e-3:
            if moved.any():
                break
            coarse = True
        values = line(spacing)
        peak, span = _roughness(values, 6).max(axis=0), np.ptp(values, axis=0)
        jitter = _jitter(values)
        # A large network's many kinks look like noise too, and so do the wiggles of a long
        # recurrence. But those shrink with the steps.
        suspects = moved & (jitter > 100 * level)
        if suspects.any() and (x.size > 300 or jitter.max() > 1e-6 * np.abs(values).max()):
            closer = _roughness(line(spacing / 32), 6).max(axis=0)
            persists = (closer > KINKS_FADE * peak)[suspects].any()
            jitter = jitter if persists else np.zeros_like(jitter)
        rough = 2 * np.where(moved, jitter, peak)
        level, moved = np.maximum(level, rough), moved | (span > 0)
        if span.any():
            natural = np.abs(y) + span / (POINTS * spacing)
            coarse = coarse or bool(np.mean((rough > FLOAT64_NOISE * natural)[span > 0]) > 0.3)

    # The steps that measure a slope are as long for a tiny input as for one of size 1. What float32
    # makes of those must be measured along a line of that length.
    if not coarse and (sizes(x) < TINY).any():
        outward = np.where(x < 0, -1, 1) * np.abs(direction) / sizes(x) * (sizes(x) < TINY)
        values = line(6e-6, outward)
        jitter, size = _jitter(values), np.abs(values).max(axis=0)
        rough = jitter > FLOAT64_NOISE * size
        if rough.any():
            closer = _roughness(line(6e-6 / 8, outward), 6).max(axis=0)
            rough &= closer > KINKS_FADE * jitter
            level, coarse = np.maximum(level, 2 * jitter * rough), bool(rough.mean() > 0.3)

    # Where float32 rounds a term that hardly moves, its stairs are too wide for any line to show.
    # If other outputs show that it is at work, expect its error everywhere.
    rough = level > FLOAT64_NOISE * np.maximum(np.abs(y), 1)
    if not coarse and rough.any():
        level = np.maximum(level, min(np.median(level[rough]), SINGLE))

    # An output that is small or at rest here may be what is left after larger numbers cancelled.
    eps = SINGLE if coarse else DOUBLE
    at_rest = max(eps, float(np.median(level[level > 0]))) if level.any() else eps
    level = np.where(level > 0, level, at_rest)
    return Noise(np.maximum(level, eps * min(1.0, np.abs(y).max())), eps)


def smooth_noise(f: Batched, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Noise:
    """The same from a few calls, for an f that is known to have no kinks and to use float64."""
    direction = sizes(x) * rng.uniform(-1, 1, x.size)
    values = np.concatenate([f(x[None] + k * 1e-11 * direction) for k in range(1, FEW_POINTS + 1)])
    level = 4 * _roughness(np.nan_to_num(np.vstack([y, values])), 3).max(axis=0)
    return Noise(np.maximum(level, DOUBLE * min(1.0, np.abs(y).max())), DOUBLE)


def sizes(x: np.ndarray) -> np.ndarray:
    """|x|, with a typical size in the place of zeros and infinities."""
    usable = np.isfinite(x) & (x != 0)
    return np.where(usable, np.abs(x), np.median(np.abs(x[usable])) if usable.any() else 1.0)


def _jitter(values: np.ndarray) -> np.ndarray:
    """The size of each column's high differences if they behave as noise does, and otherwise 0.

    Those of noise keep changing sign, and do not fade as the order rises. Medians are used so
    that one kink on the line does not count.
    """
    high, low = (np.median(_roughness(values, order), axis=0) for order in (6, 3))
    zigzags = np.mean(np.diff(np.diff(values, 6, axis=0) > 0, axis=0), axis=0) > 0.5
    noisy = zigzags & (high > 0.2 * low) & (high < 1e-3 * np.abs(values).max())
    return noisy * np.minimum(_roughness(values, 6).max(axis=0), 8 * high)


def _roughness(values: np.ndarray, order: int) -> np.ndarray:
    """Differences of the given order, scaled so that pure noise keeps its size."""
    return np.abs(np.diff(values, order, axis=0)) / math.sqrt(math.comb(2 * order, order))
