"""Calling a forward and backward pair.

The rest of the checker sees a function from one flat vector x to one flat vector y. A `Pair`
reports what happened and judges nothing, so it can live in another process.
"""

import copy
import hashlib
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from scratchnet import fast, ops
from scratchnet.backend import backend_of, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck import arguments, matching
from scratchnet.gradcheck.arguments import flat, is_array, is_numeric
from scratchnet.gradcheck.numeric.depths import float32_depths
from scratchnet.gradcheck.randomness import Dice, seeded
from scratchnet.gradcheck.watching import count_lines, unguarded, with_owners
from scratchnet.gradcheck.words import gradient_name

Function = Callable[..., Any]

MOST_REMEMBERED = 100_000  # outputs of one call
CWNL_CACHES = ops.cwnl.CWNLCache, fast.cwnl.CWNLCache
CWNL_POSITIONS = 4, 5
"""p_in and p_out, among the arguments of the library's `cwnl_forward`. No gradient is owed them."""

_cpu_time = getattr(time, "thread_time", time.process_time)  # a browser's Python has no threads


class ForwardCall(NamedTuple):
    given: list[Any]  # the leaves that forward was given
    outputs: list[Any]
    result: tuple[Any, ...]  # as forward returned it: the outputs, then the cache


class Pair:
    """`forward`, `backward` and the arguments to try them on.

    With `backward=None`, `forward` is a loss that returns (loss, grads), or just a reference.

    Messages use the author's own words: `names` for the arguments, `upstream` for the upstream
    gradient, and `gradient_names`, by a leaf's name, for what backward returns.
    """

    def __init__(
        self,
        forward: Function,
        backward: Function | None,
        args: Sequence[Any],
        constants: Sequence[str | int] = (),
        names: Sequence[str] | None = None,
        *,
        upstream: str | None = None,
        gradient_names: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(args, tuple | list):
            args = (args,)
        if not args:
            raise InputError("Expected at least one argument to check, got none.")
        self._forward, self._args = forward, list(args)
        self._backward = backward
        names = names or arguments.parameter_names(forward, len(args))
        leaves = arguments.find_leaves(args, names, constants)
        own = gradient_names
        if own is None:  # otherwise `backward` is a wrapper, and its source is not the author's
            own = matching.returned_names(backward, leaves) if backward else {}
        self._leaves = [
            leaf._replace(gradient=own.get(leaf.name, gradient_name(leaf.name))) for leaf in leaves
        ]
        first = arguments.parameter_names(backward, 1)[0] if backward else "arg0"
        self._upstream = upstream or ("the upstream gradient" if first in ("arg0", "_") else first)
        self._originals = [value for arg in args for _, value in arguments.walk(arg)]
        self._active: dict[int, slice] = {}
        self._widen = False
        self._dice = Dice()
        self.memory: dict[Any, np.ndarray] | None = None  # of `outputs`, to share with a like pair

    def leaves(self) -> list[arguments.Leaf]:
        """The arguments, taken apart."""
        return self._leaves

    def on_a_gpu(self) -> bool:
        """Whether any argument is a CuPy array."""
        return any(backend_of(value) == "cupy" for value in self._originals)

    def upstream_name(self) -> str:
        """What backward calls its upstream gradient."""
        return self._upstream

    def select(self, indices: Sequence[int], widen: bool) -> None:
        """From now on, x holds these leaves. With `widen`, all floats are passed as float64."""
        self._active, self._widen, start = {}, widen, 0
        for index in indices:
            size = self._leaves[index].value.size
            self._active[index] = slice(start, start + size)
            start += size

    def find_generators(self) -> None:
        """Look harder for sources of randomness."""
        self._dice.find_generators()

    def values(self, x: np.ndarray) -> list[np.ndarray]:
        """The output arrays at x, in their own shapes and dtypes."""
        with self._running():
            return [to_host(output).copy() for output in self._call(x).outputs]

    def effort(self, x: np.ndarray) -> tuple[int, float]:
        """The lines of Python that one forward pass runs, and its seconds of CPU."""
        with self._running():
            start = _cpu_time()
            self._call(x)
            seconds = _cpu_time() - start
            return count_lines(lambda: self._call(x)), seconds

    def depths(self, x: np.ndarray) -> dict[str, float] | None:
        """How saturated each sigmoid, tanh and softmax is at x. None if no float32 is used."""
        with self._running():
            return float32_depths(lambda: self._call(x))

    def outputs(self, points: np.ndarray, size: int, guard: float | None = None) -> np.ndarray:
        """points (B, n) -> outputs (B, size), with NaN where forward refuses a point.

        With `guard`, that much is taken off the argument of every logarithm.
        """
        if self.memory is None or len(points) * size > MOST_REMEMBERED:
            return self._outputs(points, size, guard)
        key = (*self._active, self._widen, size, guard, hashlib.blake2b(points.tobytes()).digest())
        if key not in self.memory:
            self.memory[key] = self._outputs(points, size, guard)
        return self.memory[key].copy()

    def _outputs(self, points: np.ndarray, size: int, guard: float | None) -> np.ndarray:
        rows = np.full((len(points), size), np.nan)
        with self._running(), unguarded(guard):
            for row, x in zip(rows, points, strict=True):
                with suppress(Exception):  # a step may have left the function's domain
                    row[:] = flat(self._call(x).outputs).reshape(size)
        return rows

    def gradients(self, x: np.ndarray, upstreams: np.ndarray) -> list[list[Any]]:
        """For each row of `upstreams`, the gradient of each leaf, from a fresh forward pass."""
        with self._running():
            calls = (self._call(x) for _ in upstreams)
            return [
                self._back(call, _shaped(dy, call.outputs))
                for call, dy in zip(calls, upstreams, strict=True)
            ]

    def observe(self, x: np.ndarray, other: np.ndarray, dy: np.ndarray) -> dict[str, Any]:
        """Use the pair as a training loop might, and report what it does to its arrays."""
        with self._running():
            call = self._call(x)
            seen: dict[str, Any] = {"forward changed": self._changed(call, x)}
            y, upstream = flat(call.outputs), _shaped(dy, call.outputs)
            dy_before = flat(upstream)
            seen["first"] = self._back(call, upstream)
            seen["backward changed"] = self._changed(call, x)
            seen["dy changed"] = not _same(flat(upstream), dy_before)
            seen["y changed"] = not _same(flat(call.outputs), y)
            seen["same cache"] = self._back_again(call, dy)

            # Only a backward pass that draws random numbers notices this.
            call = self._call(x)
            self._dice.rewind()
            seen["other dice"] = self._back_again(call, dy)

            call, in_forward = with_owners(lambda: self._call(x))
            upstream = _shaped(dy, call.outputs)
            seen["fresh cache"], in_backward = with_owners(lambda: self._back(call, upstream))
            seen["one object"] = bool(in_forward.keys() & in_backward.keys())

            call = self._call(x)
            with suppress(Exception):
                self._forward(*self._arranged(self._given(other)))
            seen["after another"] = self._back_again(call, dy)
        return seen

    @contextmanager
    def _running(self) -> Iterator[None]:
        with seeded(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                yield
            finally:
                self._dice.rewind()  # the caller's own generators are then as they were

    def _given(self, x: np.ndarray) -> list[Any]:
        """New copies of all the leaves, so that no call can spoil the next."""
        given = []
        for index, (leaf, original) in enumerate(zip(self._leaves, self._originals, strict=True)):
            if leaf.kind == "setting":
                given.append(copy.copy(original) if type(original) in (list, dict) else original)
                continue
            value, dtype = leaf.value, leaf.value.dtype
            if index in self._active:
                value = x[self._active[index]].reshape(value.shape)
            floats = dtype.kind == "f"
            widened = self._widen if floats else index in self._active
            if is_array(original):
                value = value.astype(np.float64 if widened else dtype)
                given.append(to_backend(value, backend_of(original)))
            else:
                given.append(float(value) if widened else type(original)(value))
        return given

    def _arranged(self, given: list[Any]) -> list[Any]:
        leaves = iter(given)
        return [arguments.rebuild(arg, leaves) for arg in self._args]

    def _changed(self, call: ForwardCall, x: np.ndarray) -> list[int]:
        pairs = enumerate(zip(call.given, self._given(x), strict=True))
        return [k for k, (now, before) in pairs if is_array(now) and not _same(now, before)]

    def _call(self, x: np.ndarray) -> ForwardCall:
        given = self._given(x)
        self._dice.rewind()
        result = self._forward(*self._arranged(given))
        if not isinstance(result, tuple | list) or len(result) < 2:
            ending = "out, cache" if self._backward else "loss, grads"
            raise InputError(
                f"Expected forward to return ({ending}), got {type(result).__name__}."
                f" End it with: return {ending}"
            )
        if not self._backward and len(result) > 2 and getattr(result[0], "ndim", 0) == 0:
            result = result[0], result[1:]  # loss, dw, db
        several = len(result) == 2 and isinstance(result[0], tuple | list)
        outputs = list(result[0] if several else result[:-1])
        for output in outputs or [None]:
            if not is_numeric(output):
                raise InputError(
                    "Expected forward to return (output, cache), with an array or a number as"
                    f" the output, got {type(output).__name__}."
                )
        return ForwardCall(given, outputs, tuple(result))

    def _back(self, call: ForwardCall, upstream: list[Any]) -> list[Any]:
        cache = call.result[-1]
        if self._backward is None:  # a loss has already worked out its gradients
            found = matching.match_loss_gradients(cache, self._leaves)
            return [np.asarray(to_host(upstream[0]) * g) if is_array(g) else g for g in found]
        several = len(call.result) == 2 and isinstance(call.result[0], tuple | list)
        returned = self._backward(*([tuple(upstream)] if several else upstream), cache)
        optional = CWNL_POSITIONS if isinstance(cache, CWNL_CACHES) else ()
        return matching.match_gradients(returned, self._leaves, optional)

    def _back_again(self, call: ForwardCall, dy: np.ndarray) -> list[Any]:
        """For a use that backward may refuse, such as a second one after it has popped a stack."""
        try:
            return self._back(call, _shaped(dy, call.outputs))
        except Exception:
            return [None] * len(self._leaves)


def _shaped(dy: np.ndarray, outputs: Sequence[Any]) -> list[Any]:
    """A flat upstream gradient, cut up to match the outputs in shape, dtype and backend."""
    parts, start = [], 0
    for output in outputs:
        like = output if is_array(output) else np.asarray(output)
        dtype = like.dtype if like.dtype.kind == "f" else np.float64
        part = dy[start : start + like.size].reshape(like.shape).astype(dtype)
        parts.append(to_backend(part, backend_of(output)) if is_array(output) else part[()])
        start += like.size
    return parts


def _same(a: Any, b: Any) -> bool:
    a, b = to_host(a), to_host(b)
    return a.shape == b.shape and a.tobytes() == b.tobytes()
