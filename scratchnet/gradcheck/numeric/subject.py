"""The function under test as the checker sees it: flat vectors in, flat vectors out."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.arguments import Leaf
from scratchnet.gradcheck.numeric.noise import Noise, measure_noise, sizes
from scratchnet.gradcheck.numeric.slopes import Point
from scratchnet.gradcheck.pair import Pair

AGREEMENT = 1e-7
"""A relative difference this small is never held against a gradient. Rounding one constant to
float32 causes as much."""


class Variable(NamedTuple):
    """A leaf that is differentiated, and the part of x that holds it."""

    index: int  # type: ignore[assignment]
    name: str
    shape: tuple[int, ...]
    part: slice

    @property
    def size(self) -> int:
        return self.part.stop - self.part.start


class Subject:
    """`pair` supplies the gradients, and `truth` the outputs that are differentiated.

    The two are the same unless there is a reference forward pass.
    """

    def __init__(
        self, pair: Pair, truth: Pair, leaves: Sequence[Leaf], active: Sequence[int], widen: bool
    ) -> None:
        self.pair, self.truth, self.leaves = pair, truth, leaves
        self.rng = np.random.default_rng(0)
        self.variables: list[Variable] = []
        start = 0
        for index in active:
            name, value = leaves[index].name, leaves[index].value
            self.variables.append(
                Variable(index, name, value.shape, slice(start, start + value.size))
            )
            start += value.size
        self.x = np.concatenate([leaves[k].value.ravel() for k in active], dtype=np.float64)
        pair.select(active, widen)
        truth.select(active, widen)
        self.values = truth.values(self.x)
        self.y = np.concatenate([value.ravel() for value in self.values], dtype=np.float64)
        self.dy = self.upstream()
        self.slack = 0.0
        self.seconds_per_call = 0.0
        self._noise: Noise | None = None

    def upstream(self) -> np.ndarray:
        """A random upstream gradient with both signs, and nowhere near 0 or 1."""
        size = self.y.size
        signs = self.rng.permutation(np.resize([-1.0, 1.0], size))
        return signs * self.rng.uniform(1.2, 2.8, size)

    def outputs(self, points: np.ndarray) -> np.ndarray:
        """points (B, n) -> (B, m)."""
        start = time.perf_counter()
        rows = self.truth.outputs(points, self.y.size)
        self.seconds_per_call = (time.perf_counter() - start) / len(points)
        return rows

    def gradients(self, x: np.ndarray, upstreams: np.ndarray) -> np.ndarray:
        """upstreams (B, m) -> (B, n), with NaN for a gradient that is missing or misshapen."""
        rows = np.full((len(upstreams), x.size), np.nan)
        for row, gradients in zip(rows, self.pair.gradients(x, upstreams), strict=True):
            for variable in self.variables:
                if fits(gradients[variable.index], variable.shape):
                    row[variable.part] = gradients[variable.index].ravel()
        return rows

    def point(self, x: np.ndarray | None = None) -> Point:
        """Ready to differentiate at x, by default at the given arguments."""
        if x is None and self._noise is not None:
            return Point(self.outputs, self.x, self.y, self._noise)
        coarse = any(v.dtype.kind == "f" and v.dtype.itemsize < 8 for v in self.values)
        if x is None:
            self._noise = measure_noise(self.outputs, self.x, self.y, self.rng, coarse)
            return self.point()
        y = self.outputs(x[None])[0]
        coarse = self.point().noise.coarse
        return Point(self.outputs, x, y, measure_noise(self.outputs, x, y, self.rng, coarse))

    def backward_noise(self, x: np.ndarray) -> np.ndarray:
        """(n,): the rounding error of the gradients themselves, for an upstream of about 1."""

        def gradient(points: np.ndarray) -> np.ndarray:
            return np.concatenate([self.gradients(point, self.dy[None]) for point in points])

        here = np.nan_to_num(gradient(x[None])[0], posinf=0, neginf=0)
        try:
            level = measure_noise(gradient, x, here, self.rng).level
        except Exception:  # the line left the function's domain
            level = np.zeros(x.size)
        for variable in self.variables:
            part = here[variable.part]
            rounded = np.array_equal(part, part.astype(np.float32))
            levels, largest = level[variable.part], np.abs(part).max()
            # A gradient that jumps, as at a kink, is not noisy.
            noise = levels[levels < 1e-5 * np.abs(here).max()].max(initial=0)
            level[variable.part] = 4 * noise + 1e-6 * rounded * largest
        return level

    def scales(self, x: np.ndarray) -> np.ndarray:
        """(n,): a power of two for each input, of which its first step is a small fraction."""
        scales = np.ones(x.size)
        for variable in self.variables:
            size = sizes(x[variable.part])
            scales[variable.part] = np.maximum(np.maximum(size, np.median(size)), 1)
        return 2.0 ** np.floor(np.log2(scales))

    def nudged(self, which: np.ndarray) -> np.ndarray | None:
        """x with the inputs in `which` moved off their kinks; None if the domain forbids it."""
        shift = np.zeros(self.x.size)
        for variable in self.variables:
            x = self.x[variable.part]
            size = np.maximum(sizes(x), np.median(sizes(x)))
            if np.isfinite(x).all() and np.ptp(x):  # values near 1e6 may differ by only 1
                size = np.minimum(size, 4 * np.ptp(x))
            if self.point().noise.coarse:  # the steps are long, so the kinks must be far away
                size = np.maximum(size, 1)
            shift[variable.part] = size * self.rng.uniform(0.01, 0.05, variable.size)
        for signs in self.rng.choice([-1, 1], self.x.size), 1, -1:
            x = self.x + which * signs * shift
            if np.isfinite(self.outputs(x[None])).all():
                return x
        return None

    def tied_direction(self, x: np.ndarray) -> np.ndarray:
        """A random direction along which equal inputs stay equal."""
        distinct, which = np.unique(x, return_inverse=True)
        draws = self.rng.uniform(0.5, 1.5, distinct.size) * self.rng.choice([-1, 1], distinct.size)
        return draws[which]


def fits(gradient: Any, shape: tuple[int, ...]) -> bool:
    """Whether backward returned an array of exactly this shape."""
    return isinstance(gradient, np.ndarray) and gradient.shape == shape
