"""The evidence against one gradient, and the one test that every explanation must pass."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import combinations, islice, permutations
from typing import NamedTuple

import numpy as np

from scratchnet.gradcheck.numeric.entrywise import Jacobians
from scratchnet.gradcheck.numeric.projections import Projection, project
from scratchnet.gradcheck.numeric.subject import Subject, Varied

PRECISION = {False: 1e-6, True: 1e-3}  # how closely a guess must fit, in float64 and in float32
CLEARLY = 5.0  # a slope is evidence only if it is wrong by this many times what a guess may miss
MOST_LAYOUTS = 40  # ways to lay one array along the axes of a Jacobian

FORMULAS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "{0}": lambda a: a,
    "1 - {0}": lambda a: 1 - a,
    "1 - {0}**2": lambda a: 1 - a**2,
    "{0} * (1 - {0})": lambda a: a * (1 - a),
    "1 - tanh({0})**2": lambda a: 1 - np.tanh(a) ** 2,
    "sigmoid({0}) * (1 - sigmoid({0}))": lambda a: 0.25 / np.cosh(a / 2) ** 2,
}
"""What backward passes make of an array, rightly or wrongly."""


class Cause(NamedTuple):
    """A possible mistake, and the numbers that follow from it.

    Attributes:
        values: the Jacobian (n, m) that backward has if the guess is right, or its gradient (n,)
            for the subject's upstream gradient.
        fitted: how many numbers the rule took from backward's own in order to make `values`.
        mends: `values` is instead backward's gradient with the mistake undone, so the true one.
    """

    kind: str
    message: str
    values: np.ndarray
    fitted: float = 0
    mends: bool = False


class Quantity(NamedTuple):
    """An array of the function's, or a formula of one, laid along some axes of the Jacobian."""

    name: str
    axes: tuple[int, ...]
    values: np.ndarray  # a view with the shape of the array, followed by that of the output


class Case:
    """`claimed[j, i]` is backward's slope of output i in entry j of the array, `true` the real one.

    At a kink, `true` is the valid slope that is nearest to the claimed one.
    """

    def __init__(self, subject: Subject, variable: Varied, jacobians: Jacobians) -> None:
        self.subject, self.variable, self.jacobians = subject, variable, jacobians
        self.name, self.d, self.shape = variable.name, variable.gradient, variable.shape
        self.point, part = jacobians.point, variable.part
        self.x, self.y, self.dy = self.point.x[part], self.point.y, subject.dy
        self.y_shape = subject.values[0].shape if len(subject.values) == 1 else self.y.shape
        self.claimed, self.tolerance = jacobians.claimed[part], jacobians.tolerance[part]
        low, high = jacobians.slopes.low[part], jacobians.slopes.high[part]
        self.true, self.kink = np.clip(np.nan_to_num(self.claimed), low, high), high - low
        self.wrong = jacobians.wrong[part]
        self.precision = PRECISION[self.point.noise.coarse]
        # Which outputs each entry really reaches, and which ones backward thinks it does.
        self.links = np.abs(self.true) > self.tolerance
        self.claimed_links = np.abs(self.claimed) > self.tolerance * ~self.wrong
        self.claimed_links &= np.abs(self.claimed) > 1e-12 * np.abs(self.true).max()
        self.invented = self.wrong & ~self.links
        self.worst = int(np.argmax(self.wrong * np.abs(self.claimed - self.true)))

    @cached_property
    def allowed(self) -> np.ndarray:
        """By how much a guess may miss each slope. A factor scales the true slope's error too."""
        sharp = np.abs(self.true) > 10 * self.tolerance
        scale = np.fmax(1, np.abs(np.where(sharp, self.claimed / self.true, 1)))
        largest = np.abs(self.claimed[self.wrong]).max(initial=0)
        return 3 * scale * self.tolerance + self.precision * largest

    @cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """The arguments, apart from settings such as a stride, and then the outputs."""
        arrays = {
            leaf.name: np.asarray(leaf.value, dtype=float)
            for leaf in self.subject.leaves
            if leaf.kind != "setting" and (leaf.kind != "integers" or leaf.value.ndim)
        }
        for variable in self.subject.variables:
            arrays[variable.name] = self.point.x[variable.part].reshape(variable.shape)
        values = self.subject.values
        parts = np.split(self.y, np.cumsum([value.size for value in values]))
        for k, value in enumerate(values):
            arrays["output" if len(values) == 1 else f"output[{k}]"] = parts[k].reshape(value.shape)
        return arrays

    @cached_property
    def quantities(self) -> list[Quantity]:
        """What a factor or a term of the gradient might be."""
        arrays, found = dict(self.arrays), []
        if "output" in arrays:  # the input of a last activation
            arrays["arctanh(output)"] = np.arctanh(arrays["output"])
            arrays["logit(output)"] = np.log(arrays["output"] / (1 - arrays["output"]))
        for formula, compute in FORMULAS.items():
            for name, array in arrays.items():
                # With a single number, or with equal ones, a formula could fit by chance.
                if np.unique(array).size > 1 or (array.size == 1 and formula == "{0}"):
                    laid = islice(self._layouts(compute(array)), MOST_LAYOUTS)
                    found += [Quantity(formula.format(name), *layout) for layout in laid]
        return found

    def _layouts(self, array: np.ndarray) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        shape, array = self.shape + self.y_shape, array.squeeze()
        if array.size == self.y.size and len(self.y_shape) == 1 < array.ndim:
            array = array.ravel()
        for axes in permutations(range(len(shape)), array.ndim):
            if tuple(shape[k] for k in axes) == array.shape:
                lengths = [n if k in axes else 1 for k, n in enumerate(shape)]
                yield (
                    axes,
                    np.broadcast_to(array.transpose(np.argsort(axes)).reshape(lengths), shape),
                )

    def tensor(self, slopes: np.ndarray) -> np.ndarray:
        """A Jacobian with the axes of the array, followed by those of the output."""
        return slopes.reshape(self.shape + self.y_shape)

    def near(self, a: float | np.ndarray, b: float | np.ndarray) -> np.ndarray:
        """Whether two numbers are close enough for a guess to be worth testing."""
        return np.abs(a - b) <= np.sqrt(self.precision) * np.abs(b)

    def with_values(self, values: np.ndarray | float, of: Varied | None = None) -> np.ndarray:
        """All the inputs, with `values` in the place of this array, or of another."""
        x = self.point.x.copy()
        x[(of or self.variable).part] = np.ravel(values)
        return x

    def gradient_at(self, x: np.ndarray) -> np.ndarray:
        """Backward's gradient at other inputs. NaN if it refuses them."""
        try:
            return self.subject.gradients(x, self.dy[None])[0, self.variable.part]
        except Exception:
            return np.full(self.x.size, np.nan)

    def projection_at(self, x: np.ndarray | None) -> Projection | None:
        """Backward against the truth at other inputs, if that can be measured."""
        try:
            found = project(self.subject, self.subject.point(x), self.variable)[-1]
        except Exception:
            return None
        sharp = found.tolerance < 10 * np.sqrt(self.precision) * abs(found.numerical)
        return found if sharp and x is not None else None


def accept(case: Case, guess: Cause) -> bool:
    """Whether `guess` gives every number, and clearly more wrong ones than it was fitted to."""
    claimed, true, allowed = case.claimed, case.true, np.where(case.kink, np.inf, case.allowed)
    if guess.values.ndim == 1:
        claimed, true = claimed @ case.dy, true @ case.dy
        allowed = (case.allowed + case.kink) @ np.abs(case.dy)
    miss = np.abs(guess.values.reshape(true.shape) - (true if guess.mends else claimed))
    if not ((miss <= allowed) | np.isinf(allowed)).all():
        return False
    evidence = np.count_nonzero(
        ~(np.abs(claimed - true) <= CLEARLY * allowed) & np.isfinite(allowed)
    )
    return bool(evidence - guess.fitted >= max(1, guess.fitted / 3))


def least_squares(
    case: Case, parts: list[np.ndarray], target: np.ndarray, where: np.ndarray | bool = True
) -> np.ndarray:
    """The weights with which Jacobians add up to `target`, as nearly as they can."""
    trust = where * (case.kink == 0) / (case.allowed + np.finfo(float).tiny)
    columns = np.nan_to_num(np.stack([(part * trust).ravel() for part in parts], axis=1))
    return np.linalg.lstsq(columns, np.nan_to_num(target * trust).ravel(), rcond=None)[0]


def subsets(ndim: int) -> list[tuple[int, ...]]:
    """The sets of axes that one might sum over, the smallest first."""
    return [axes for k in range(min(ndim, 6)) for axes in combinations(range(ndim), k + 1)]
