"""Measuring how much of a function's output is rounding error.

Along a short straight line a smooth function is nearly a polynomial, so its high differences
vanish, and what is left of them is noise (Moré and Wild, "Estimating computational noise", 2011).
Looking at the dtype would not do: a function may use float32 inside, or cancel most of its digits.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Batched = Callable[[np.ndarray], np.ndarray]
"""points (B, n) -> outputs (B, m)."""

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
POINTS, FEW_POINTS = 18, 6
TINY = 0.1  # below this, a line in proportion to an input is too short to move 1 + x in float32
FLOAT64_NOISE = 1e-9  # relative noise above this comes from fewer digits than float64 has
FLOAT64_SUMS = 1e-11  # of the largest output: more than float64's rounding errors add up to
FOR_FLOAT32, FOR_FLOAT16, FOR_STAIRS = 6e-6, 1e-3, 6e-3  # spacings, as fractions of the inputs
ZOOMS = 8  # each makes a line 8 times shorter, so that a kink ends up below float32's rounding
KINKS_FADE = 0.15  # roughness that falls below this share on a 32 times shorter line is not noise


class Noise(NamedTuple):
    level: np.ndarray  # (m,): the rounding error to expect in each output
    eps: float  # DOUBLE, or up to SINGLE for a function that computes in float32

    @property
    def coarse(self) -> bool:
        return self.eps > DOUBLE

    def with_stairs(self, height: float, y: np.ndarray) -> "Noise":
        """This noise, for a function that also has stairs of this height in any of its outputs."""
        eps = np.clip(height / np.abs(y).max(), 2 * DOUBLE, SINGLE)
        return Noise(np.maximum(self.level, height), max(self.eps, eps))


def measure_noise(
    f: Batched, x: np.ndarray, y: np.ndarray, rng: np.random.Generator, coarse: bool = False
) -> Noise:
    """The noise of f near x, where f(x) = y. Pass `coarse` if y is known to be float32."""
    direction = _direction(x, rng)
    fine = _line(f, x, 1e-12 * direction)
    level, moved = 2 * _peak(fine), np.ptp(fine, axis=0) > 0
    # Steps that short are invisible to float32. The longest ones are for float16.
    for spacing in 2e-7, FOR_FLOAT32, FOR_FLOAT16:
        if spacing == FOR_FLOAT16:
            if moved.any():
                break
            coarse = True
        values = _line(f, x, spacing * direction)
        peak, span, jitter = _peak(values), np.ptp(values, axis=0), _jitter(values)
        # A large network's many kinks look like noise too, and so do the wiggles of a long
        # recurrence. But those shrink with the steps.
        suspects = moved & (jitter > 100 * level)
        if suspects.any() and (x.size > 300 or jitter.max() > 1e-6 * np.abs(values).max()):
            closer = _peak(_line(f, x, spacing / 32 * direction))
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
        values = _line(f, x, FOR_FLOAT32 * outward)
        least = FLOAT64_NOISE * np.abs(values).max(axis=0)
        rough = _lasting_jitter(f, x, FOR_FLOAT32 * outward, values, least, closer=8)
        level, coarse = np.maximum(level, rough), bool(np.mean(rough > 0) > 0.3)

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


def float32_noise(f: Batched, x: np.ndarray, size: float, rng: np.random.Generator) -> float:
    """The largest rounding error near x, or 0 if float64 outputs of about `size` may have it."""
    step = FOR_FLOAT32 * _direction(x, rng) / np.minimum(sizes(x), 1)
    values = _line(f, x, step)
    least = FLOAT64_SUMS * max(size, np.abs(values).max())
    return float(_lasting_jitter(f, x, step, values, least, closer=32).max())


def stair_height(f: Batched, x: np.ndarray, rng: np.random.Generator) -> float:
    """The height of a jump of f near x, found by zooming in on the roughest part of a long line.

    A kink or a bend fades to nearly nothing on the way, and a jump keeps its height.
    """
    step = FOR_STAIRS * _direction(x, rng)
    start = x - POINTS / 2 * step
    for _ in range(ZOOMS):
        bends = np.abs(np.diff(_line(f, start, step), 2, axis=0)).max(axis=1)
        # The next line runs from the first to the last of the three points that bend the most.
        first, step = start + (bends.argmax() + 1) * step, 2 * step / (POINTS - 1)
        start = first - step
    return float(bends.max())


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


def _direction(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random one, in proportion to each input. Zeros go up, since 0 may be a domain's edge."""
    direction = sizes(x) * rng.uniform(0.7, 1.4, x.size) * rng.choice([-1, 1], x.size)
    return np.where(x == 0, np.abs(direction), direction)


def _line(f: Batched, x: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(POINTS, m): f after each of so many steps from x, with zeros for an output that fails."""
    counts = np.arange(1, POINTS + 1)[:, None]
    groups = np.array_split(counts, min(POINTS, 1 + x.size // 20_000))  # to bound memory
    values = np.concatenate([f(x + group * step) for group in groups])
    return np.where(np.isfinite(values).all(axis=0), values, 0.0)


def _lasting_jitter(
    f: Batched, x: np.ndarray, step: np.ndarray, values: np.ndarray, least: Any, closer: int
) -> np.ndarray:
    """(m,): the noise of a line's `values`, where it exceeds `least` and a shorter line has it."""
    jitter = _jitter(values)
    rough = jitter > least
    if rough.any():
        rough &= _peak(_line(f, x, step / closer)) > KINKS_FADE * jitter
    return 2 * jitter * rough


def _peak(values: np.ndarray) -> np.ndarray:
    return _roughness(values, 6).max(axis=0)


def _jitter(values: np.ndarray) -> np.ndarray:
    """The size of each column's high differences if they behave as noise does, and otherwise 0.

    Those of noise keep changing sign, and do not fade as the order rises. Medians are used so
    that one kink on the line does not count.
    """
    high, low = (np.median(_roughness(values, order), axis=0) for order in (6, 3))
    zigzags = np.mean(np.diff(np.diff(values, 6, axis=0) > 0, axis=0), axis=0) > 0.5
    noisy = zigzags & (high > 0.2 * low) & (high < 1e-3 * np.abs(values).max())
    return noisy * np.minimum(_peak(values), 8 * high)


def _roughness(values: np.ndarray, order: int) -> np.ndarray:
    """Differences of the given order, scaled so that pure noise keeps its size."""
    return np.abs(np.diff(values, order, axis=0)) / math.sqrt(math.comb(2 * order, order))
