"""Calling a forward and backward pair. This is the only module that runs the code under test.

The rest of the checker sees a function from one flat vector x to one flat vector y. A `Pair`
reports what happened and judges nothing, so it can live in another process.
"""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np

from scratchnet.backend import backend_of, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck import arguments
from scratchnet.gradcheck.arguments import is_array, is_numeric
from scratchnet.gradcheck.randomness import Dice
from scratchnet.gradcheck.words import gradient_name

Function = Callable[..., Any]


class Call(NamedTuple):
    given: list[Any]  # the leaves that forward was given
    outputs: list[Any]
    result: tuple[Any, ...]  # as forward returned it: the outputs, then the cache


class Pair:
    """`forward`, `backward` and the arguments to try them on.

    With `backward=None`, `forward` is a loss that returns (loss, gradient), or just a reference.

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
        self._backward: Function = backward or _scale
        names = names or arguments.parameter_names(forward, len(args))
        self._upstream = upstream or arguments.parameter_names(self._backward, 1)[0]
        self._leaves = [
            leaf._replace(gradient=(gradient_names or {}).get(leaf.name, gradient_name(leaf.name)))
            for leaf in arguments.find_leaves(args, names, constants)
        ]
        self._originals = [value for arg in args for _, value in arguments.walk(arg)]
        self._active: dict[int, slice] = {}
        self._widen = False
        self._dice = Dice()

    def leaves(self) -> list[arguments.Leaf]:
        """The arguments, taken apart."""
        return self._leaves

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

    def outputs(self, points: np.ndarray, size: int) -> np.ndarray:
        """points (B, n) -> outputs (B, size), with NaN where forward refuses a point."""
        rows = np.full((len(points), size), np.nan)
        with self._running():
            for row, x in zip(rows, points, strict=True):
                with suppress(Exception):  # a step may have left the function's domain
                    row[:] = _flat(self._call(x).outputs).reshape(size)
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
            y, upstream = _flat(call.outputs), _shaped(dy, call.outputs)
            dy_before = _flat(upstream)
            seen["first"] = self._back(call, upstream)
            seen["backward changed"] = self._changed(call, x)
            seen["dy changed"] = not _same(_flat(upstream), dy_before)
            seen["y changed"] = not _same(_flat(call.outputs), y)
            seen["same cache"] = self._back(call, _shaped(dy, call.outputs))

            call = self._call(x)
            seen["fresh cache"] = self._back(call, _shaped(dy, call.outputs))

            call = self._call(x)
            with suppress(Exception):
                self._forward(*self._arranged(self._given(other)))
            seen["after another"] = self._back(call, _shaped(dy, call.outputs))
        return seen

    @contextmanager
    def _running(self) -> Iterator[None]:
        with self._dice.borrowed(), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield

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
            if self._widen if dtype.kind == "f" else index in self._active:
                dtype = np.float64
            if is_array(original):
                given.append(to_backend(value.astype(dtype), backend_of(original)))
            else:
                given.append(type(original)(value) if not self._widen else float(value))
        return given

    def _arranged(self, given: list[Any]) -> list[Any]:
        leaves = iter(given)
        return [arguments.rebuild(arg, leaves) for arg in self._args]

    def _changed(self, call: Call, x: np.ndarray) -> list[int]:
        pairs = enumerate(zip(call.given, self._given(x), strict=True))
        return [k for k, (now, before) in pairs if is_array(now) and not _same(now, before)]

    def _call(self, x: np.ndarray) -> Call:
        given = self._given(x)
        self._dice.rewind()
        result = self._forward(*self._arranged(given))
        if not isinstance(result, tuple | list) or len(result) < 2:
            raise InputError(
                f"Expected forward to return (output, cache), got {type(result).__name__}."
                " End it with: return out, cache"
            )
        several = len(result) == 2 and isinstance(result[0], tuple | list)
        outputs = list(result[0] if several else result[:-1])
        for output in outputs or [None]:
            if not is_numeric(output):
                raise InputError(
                    "Expected forward to return (output, cache), with an array or a number as"
                    f" the output, got {type(output).__name__}."
                )
        return Call(given, outputs, tuple(result))

    def _back(self, call: Call, upstream: list[Any]) -> list[Any]:
        several = len(call.result) == 2 and isinstance(call.result[0], tuple | list)
        dy = [tuple(upstream)] if several else upstream
        return arguments.match_gradients(self._backward(*dy, call.result[-1]), self._leaves)


def _scale(dy: Any, gradient: Any) -> Any:
    """The backward pass of a loss that has already worked out its gradient."""
    return dy * gradient if is_numeric(gradient) else gradient


def _flat(arrays: Sequence[Any]) -> np.ndarray:
    return np.concatenate([to_host(array).ravel() for array in arrays], dtype=np.float64)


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
