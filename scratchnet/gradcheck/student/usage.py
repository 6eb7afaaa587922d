"""How an answer got its gradients, judged from what ran: by hand, or by some other means."""

import sys
from collections import Counter
from collections.abc import Callable
from types import CodeType, FrameType

import numpy as np

from scratchnet.gradcheck.arguments import flat
from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.watching import watch

AUTOGRAD = {
    *("torch", "jax", "tensorflow", "keras", "mxnet", "paddle", "mlx", "chainer", "theano"),
    *("pytensor", "autograd", "tinygrad", "micrograd", "mygrad", "sympy", "casadi"),
}
NUMERICAL = (
    *("numdifftools", "scipy.differentiate", "scipy.optimize._numdiff"),
    *("scratchnet.gradcheck.numeric", "scratchnet.gradcheck.checks"),
)
LIBRARY = tuple(f"scratchnet.{part}" for part in ("ops", "fast", "layers", "optim", "models"))
COURSE = "scratchnet.course"
NOT_THE_STUDENTS = {*sys.stdlib_module_names, *AUTOGRAD, "numpy", "cupy", "scipy", "scratchnet"}

NUDGE = 5e-3
"""Arguments that differ by less than this fraction are one point moved by a difference's step."""

DIFFERENCE_NOISE = (3e-13, 1e-8)
"""A formula rounds at 1e-16 of the largest slope. Dividing by a small step raises that to this."""


class Usage:
    """Watches one call, in the student's process."""

    def __init__(self) -> None:
        self.library: set[str] = set()
        self.autograd: set[str] = set()
        self.numerical: set[str] = set()
        self._last: dict[CodeType, np.ndarray] = {}
        self._calls: Counter[CodeType] = Counter()
        self._nudged: Counter[CodeType] = Counter()

    def of(self, run: Callable[[], object]) -> dict[str, list[str]]:
        """The library's functions that ran, the autograd packages, and what was differenced."""
        watch(run, on_call=self._record)
        # A helper that is called for each entry gets two close numbers now and then, by chance.
        self.numerical |= {f.co_name for f, n in self._nudged.items() if 3 * n >= self._calls[f]}
        return {kind: sorted(getattr(self, kind)) for kind in ("library", "autograd", "numerical")}

    def _record(self, frame: FrameType) -> None:
        module, code = str(frame.f_globals.get("__name__")), frame.f_code
        package = module.partition(".")[0]
        if package in AUTOGRAD:
            self.autograd.add(package)
        elif module.startswith(NUMERICAL):
            self.numerical.add(package)
        elif code.co_name.startswith("<"):
            pass
        elif module.startswith((*LIBRARY, COURSE)):
            self.library.add(code.co_qualname)
            self._compare(frame)
        elif package not in NOT_THE_STUDENTS or module == "__main__":
            self._compare(frame)

    def _compare(self, frame: FrameType) -> None:
        """Count a call whose floats are nearly, but not quite, those of the call before."""
        code, given = frame.f_code, frame.f_locals
        parts = [given.get(name) for name in code.co_varnames[: code.co_argcount]]
        arrays = [p for p in parts if isinstance(p, np.ndarray) and p.dtype.kind in "fc"]
        if not arrays:
            return
        now = np.concatenate([np.asarray(array).ravel() for array in arrays])
        last, self._last[code] = self._last.get(code), now
        self._calls[code] += 1
        if last is not None and last.shape == now.shape and now.size > 1:
            gap = np.abs(now - last).max()
            if 0 < gap < NUDGE * min(np.abs(now).max(), 10):
                self._nudged[code] += 1


def rounds_like_a_difference(pair: Pair, places: list[int], outputs: int) -> bool:
    """Whether the gradients of the leaves at `places` are as noisy as finite differences.

    This shows a difference that is written inline, and so calls nothing that could be watched.
    """
    rng, leaves = np.random.default_rng(0), pair.leaves()
    x = flat([leaves[k].value for k in places])
    step, dy = 1e-9 * x * rng.uniform(-1, 1, x.size), rng.uniform(1, 2, (1, outputs))
    pair.select(places, True)
    before, here, after = (pair.gradients(x + side * step, dy)[0] for side in (-1, 0, 1))
    if not all(isinstance(g[k], np.ndarray) for g in (before, here, after) for k in places):
        return False
    y = pair.outputs(np.array([x - step, x, x + step]), outputs)
    low, high = DIFFERENCE_NOISE
    if not np.abs(y[0] - 2 * y[1] + y[2]).max() <= low / 100 * np.abs(y).max():
        return False  # the forward pass is noisy itself
    largest = max(np.abs(here[k]).max() for k in places)
    noise = [np.median(np.abs(before[k] - 2.0 * here[k] + after[k])) for k in places]
    return any(low * largest < level < high * largest for level in noise)
