"""Numerical derivatives that know their own error.

No one step size suits every function, so the step is divided by 4 again and again. Any three
steps in a row give an extrapolation to step 0 (Richardson's), and how much the three disagree
gives its error. The descent ends when that disagreement is lost in the rounding noise.

The slopes to the left and to the right are kept apart. Where they differ there is a kink.
"""

from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.numeric.noise import Batched, Noise

LEVELS = 16
GOOD_ENOUGH = 1e-9


class Slopes(NamedTuple):
    """Each array is (directions, outputs). Away from kinks, low equals high."""

    low: np.ndarray
    high: np.ndarray
    error: np.ndarray

    @property
    def middle(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def kinked(self) -> np.ndarray:
        return self.low < self.high

    def distance(self, values: np.ndarray) -> np.ndarray:
        """How far `values` lie outside the range from low to high."""
        return np.maximum(0, np.maximum(self.low - values, values - self.high))

    def contradicts(self, other: "Slopes") -> np.ndarray:
        """Where the two measurements cannot both be true."""
        gap = np.maximum(self.low - other.high, other.low - self.high)
        return gap > self.error + other.error

    def where(self, mask: np.ndarray, other: "Slopes") -> "Slopes":
        """These slopes where `mask` holds, and the other ones elsewhere."""
        return Slopes(*(np.where(mask, a, b) for a, b in zip(self, other, strict=True)))

    def rows(self, index: np.ndarray) -> "Slopes":
        return Slopes(*(array[index] for array in self))

    def put(self, index: np.ndarray, other: "Slopes") -> None:
        for array, values in zip(self, other, strict=True):
            array[index] = values


class Point(NamedTuple):
    """A function, the place where it is differentiated, and what is known there."""

    f: Batched
    x: np.ndarray
    y: np.ndarray
    noise: Noise

    def slopes(self, directions: np.ndarray, first_steps: np.ndarray) -> Slopes:
        """The derivatives along each row of `directions`, from that row's first step down."""
        shape = len(directions), self.y.size
        best = Slopes(np.zeros(shape), np.zeros(shape), np.full(shape, np.inf))
        settled = np.zeros(shape, dtype=bool)
        rows = np.arange(len(directions))
        quotients: list[np.ndarray] = []  # for the last three steps: (left and right, rows, m)
        for level in range(LEVELS):
            h = first_steps[rows, None] / 4.0**level
            step = h * directions[rows]
            before, after = np.split(self.f(np.concatenate([self.x - step, self.x + step])), 2)
            quotients = [*quotients[-2:], np.stack([self.y - before, after - self.y]) / h]
            if len(quotients) < 3:
                continue
            size = np.fmax(np.abs(before), np.abs(after))
            rounding = 3 * (self.noise.level + self.noise.eps * size) / h
            new, old = _extrapolate(quotients, rounding), best.rows(rows)
            size = np.maximum(np.abs(new.low), np.abs(new.high))
            done = np.isfinite(new.error) & (new.error <= 2 * rounding + GOOD_ENOUGH * size)
            # Until the steps begin to agree, their spread says nothing about the truth.
            credible = done | (new.error < 0.05 * size)
            # A long step can be confidently wrong. If a shorter one contradicts it, it was.
            better = credible & ((new.error < old.error) | new.contradicts(old))
            best.put(rows, new.where(better & ~settled[rows], old))
            settled[rows] |= done
            going = ~settled[rows].all(axis=1)
            if not going.any():
                break
            rows, quotients = rows[going], [q[:, going] for q in quotients]
        # An output that has lost nearly all its digits has no slope that could be measured.
        best.error[:, self.noise.level > 1e-2 * max(np.abs(self.y).max(), 1)] = np.inf
        return best

    def confirmed(self, first: Slopes, directions: np.ndarray, first_steps: np.ndarray) -> Slopes:
        """Measure again with other steps, and widen the error to cover both results."""
        second = self.slopes(directions, 0.37 * first_steps)
        drift = np.maximum(first.distance(second.middle), second.distance(first.middle))
        keep_second = second.kinked & ~first.kinked
        both = second.where(keep_second, first)
        return both._replace(error=np.maximum(both.error, 2 * drift))


def _extrapolate(quotients: list[np.ndarray], rounding: np.ndarray) -> Slopes:
    """The slopes at step 0, from one-sided difference quotients at steps 16 h, 4 h and h."""
    q0, q1, q2 = quotients
    # A one-sided quotient is slope + a h + b h^2 + ...: remove the term in h, then that in h^2.
    early, late = (4 * q1 - q0) / 3, (4 * q2 - q1) / 3
    left, right = (16 * late - early) / 15
    left_error, right_error = np.abs(late - early)
    side_error = np.maximum(left_error, right_error)
    # In the mean of the two sides the odd powers cancel, so it converges much faster.
    c0, c1, c2 = q0.mean(axis=0), q1.mean(axis=0), q2.mean(axis=0)
    central_error = np.abs((16 * c2 - c1) - (16 * c1 - c0)) / 15

    jump, middle = np.abs(right - left), (left + right) / 2
    smooth = Slopes(middle, middle, np.minimum(2 * central_error, side_error) + jump / 2 + rounding)
    kink = Slopes(np.minimum(left, right), np.maximum(left, right), 2 * (side_error + rounding))
    result = kink.where(jump > left_error + right_error + 4 * rounding, smooth)

    # At the edge of the domain there is only one side, and beyond it none.
    for slope, error in (left, left_error), (right, right_error):
        result = result.where(
            np.isfinite(result.error), Slopes(slope, slope, 2 * (error + rounding))
        )
    nothing = np.zeros_like(rounding)
    return result.where(np.isfinite(result.error), Slopes(nothing, nothing, nothing + np.inf))
