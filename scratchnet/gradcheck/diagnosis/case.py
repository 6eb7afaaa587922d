"""The evidence against one gradient, and the ways of testing an explanation against it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import permutations

import numpy as np

from scratchnet.gradcheck.numeric.entrywise import Jacobians
from scratchnet.gradcheck.numeric.projections import project
from scratchnet.gradcheck.numeric.subject import Subject, Variable
from scratchnet.gradcheck.words import gradient_name


class Case:
    """`claimed[j, i]` is backward's slope of output i in entry j of the array, `true` the real one.

    At a kink, `true` is the valid slope that is nearest to the claimed one.
    """

    def __init__(self, subject: Subject, variable: Variable, jacobians: Jacobians) -> None:
        self.subject, self.variable, self.jacobians = subject, variable, jacobians
        self.name, self.shape, part = variable.name, variable.shape, variable.part
        self.d = gradient_name(variable.name)
        self.point = jacobians.point
        self.x, self.y = self.point.x[part], self.point.y
        self.y_shape = subject.values[0].shape if len(subject.values) == 1 else self.y.shape
        self.claimed = jacobians.claimed[part]
        self.true = self.slopes_of(variable, self.claimed)
        self.wrong = jacobians.wrong[part]
        self.wrong_entries = np.asarray(self.wrong.any(axis=1))
        self.wrong_outputs = np.asarray(self.wrong.any(axis=0))
        self.tolerance = jacobians.tolerance[part]
        self.residual = np.where(self.wrong, self.true - self.claimed, 0)
        # Which outputs each entry really reaches, and which ones backward thinks it does.
        self.links = np.abs(self.true) > self.tolerance
        size = np.abs(self.claimed)
        faint = max(1e-4 * size.max(), 1e-10 * np.abs(self.true).max())
        self.claimed_links = (size > self.tolerance) | (self.wrong & (size > faint))

    def slopes_of(self, variable: Variable, near: np.ndarray) -> np.ndarray:
        low, high, _ = self.jacobians.slopes
        return np.clip(near, low[variable.part], high[variable.part])

    def fits(self, candidate: np.ndarray, scale: float | np.ndarray = 1.0) -> bool:
        """Whether backward's Jacobian is `candidate`, which is about `scale` times the true one."""
        allowed = 3 * self.tolerance * np.maximum(1, np.abs(scale)) + 1e-6 * np.abs(candidate)
        return bool((np.abs(self.claimed - candidate) <= allowed).all())

    @cached_property
    def precision(self) -> float:
        """The relative difference below which two arrays of slopes count as equal."""
        sizes = np.abs(self.true[self.links])
        blur = (
            (self.tolerance[self.links] / sizes)[sizes >= np.median(sizes)] if sizes.size else [0]
        )
        return float(np.clip(4 * np.median(blur), 1e-5, 1e-2))

    def close(self, a: np.ndarray, b: np.ndarray) -> bool:
        """Whether two arrays of slopes are equal, and not for being zero."""
        largest = np.abs(b).max(initial=0)
        return bool(largest > 0 and (np.abs(a - b) <= self.precision * largest).all())

    def among(self, values: np.ndarray, pool: np.ndarray) -> np.ndarray:
        """For each of `values`, whether it occurs in `pool`."""
        pool = np.sort(pool[np.isfinite(pool)], axis=None)
        if not pool.size:
            return np.zeros(values.shape, dtype=bool)
        after = np.clip(np.searchsorted(pool, values), 0, pool.size - 1)
        gap = np.minimum(np.abs(pool[after] - values), np.abs(pool[after - 1] - values))
        return gap <= self.precision * np.abs(values)

    def distinct(self, values: np.ndarray) -> np.ndarray:
        """The different numbers in `values`, sorted."""
        values = np.sort(values, axis=None)
        return values[np.diff(values, prepend=-np.inf) > 2 * self.precision * np.abs(values)]

    @cached_property
    def sharp(self) -> np.ndarray:
        """Where both slopes are known well enough to divide one by the other."""
        return (self.tolerance < self.precision / 2 * np.abs(self.true)) & self.claimed_links

    @cached_property
    def ratios(self) -> np.ndarray:
        """claimed / true, at the sharp places where they differ."""
        at = self.sharp & self.wrong
        return self.claimed[at] / self.true[at]

    @cached_property
    def same_links(self) -> bool:
        """Whether backward has its zeros where the truth has."""
        larger = np.maximum(np.abs(self.true), np.abs(self.claimed))
        plain = (larger > 1e3 * self.tolerance) & (larger > 1e-3 * larger.max())
        return not (plain & (self.links != self.claimed_links)).any()

    @cached_property
    def only_drops(self) -> bool:
        """Whether every slope of backward's is either right or zero."""
        return not (self.wrong & self.claimed_links).any()

    @cached_property
    def one_to_one(self) -> bool:
        """Whether each entry reaches one output at most, as in an activation or a loss."""
        return bool(((self.links | self.claimed_links).sum(axis=1) <= 1).all())

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The values of the other arguments, constants and numbers included."""
        arrays = {
            leaf.name: np.asarray(leaf.value, dtype=float)
            for leaf in self.subject.leaves
            if leaf.kind != "setting" and (leaf.kind != "integers" or leaf.value.ndim)
        }
        for variable in self.subject.variables:
            arrays[variable.name] = self.point.x[variable.part].reshape(variable.shape)
        del arrays[self.name]
        return arrays

    @cached_property
    def others(self) -> list[Variable]:
        """The other arrays that have a gradient."""
        return [other for other in self.subject.variables if other != self.variable]

    @cached_property
    def invented(self) -> np.ndarray:
        """Where backward has a slope and the function has none."""
        return self.wrong & ~self.links

    def with_values(self, values: np.ndarray | float, of: Variable | None = None) -> np.ndarray:
        """All the inputs, with `values` in the place of this array, or of another."""
        x = self.point.x.copy()
        x[(of or self.variable).part] = np.ravel(values)
        return x

    def gradient_at(self, x: np.ndarray) -> np.ndarray:
        """Backward's gradient at other inputs, for the subject's upstream. NaN if it refuses."""
        try:
            return self.subject.gradients(x, self.subject.dy[None])[0, self.variable.part]
        except Exception:
            return np.full(self.x.size, np.nan)

    def repaired_at(self, x: np.ndarray) -> bool:
        """Whether backward, given the inputs x, returns what it should have for the real ones."""
        return self.close(self.gradient_at(x), self.true @ self.subject.dy)

    def ratio_at(self, x: np.ndarray, within: float = 0.03) -> float:
        """claimed / true along a random direction at other inputs. NaN if that is not known."""
        try:
            projection = project(self.subject, self.subject.point(x), self.variable)[-1]
        except Exception:
            return np.nan
        if not projection.tolerance < within * abs(projection.numerical):
            return np.nan
        return projection.claimed / projection.numerical if projection.wrong else 1.0


def rearrangements(array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The transposes and flips of `array` that keep its shape, each with a description."""
    if array.ndim > 5:
        return
    for order in list(permutations(range(array.ndim)))[1:]:
        if array.transpose(order).shape == array.shape:
            words = "transposed" if array.ndim == 2 else f"with its axes in the order {order}"
            yield words, array.transpose(order)
    if array.ndim >= 2:
        yield "flipped along its last two axes", array[..., ::-1, ::-1]
    for axis in range(array.ndim):
        yield f"flipped along axis {axis}", np.flip(array, axis)
