"""The checks that run in the caller's own process."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scratchnet.backend import to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_array, parameter_names
from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.matching import ABSENT
from scratchnet.gradcheck.pair import Function, Pair
from scratchnet.gradcheck.report import Report
from scratchnet.layers import Layer


def check_gradients(
    forward: Function,
    backward: Function | None,
    args: Sequence[Any],
    *,
    constants: Sequence[str | int] = (),
    strict: bool = False,
) -> Report:
    """Check `backward(dy, cache)` against the numerical derivative of `forward(*args)`.

    Every array of floats in `args`, also inside a list or a dict, must get a gradient. Integers,
    numbers, strings and None need none, and neither do the arguments whose names or positions are
    in `constants`. The positions of a CWNL are constants without being listed.

    For a function that returns (loss, grads), pass `backward=None`. `grads` is an array, a list or
    a dict, and the arguments that it leaves out are data.

    Right values with a questionable habit pass with a caution, or fail if `strict`.
    """
    name = getattr(forward, "__name__", "forward")
    if not callable(forward) or not (backward is None or callable(backward)):
        raise InputError("Expected two functions and their arguments: (forward, backward, args).")
    constants = [constants] if isinstance(constants, str) else constants
    pair = Pair(forward, backward, args, constants)
    return judge(name.removesuffix("_forward"), pair, strict=strict)


def check_layer(layer: Layer, inputs: Any, *, constants: Sequence[str | int] = ()) -> Report:
    """Check a layer's or a model's gradients, for its inputs and for each entry of `params`.

    `inputs` is an array, or a tuple or list of them. The work is done on a float64 copy, so the
    layer and its running statistics stay as they are.
    """
    if not isinstance(layer, Layer):
        raise InputError(
            f"Expected a layer, such as Dense(3, 2), got {layer!r}."
            " For a pair of functions, use check_gradients."
        )
    twin = copy.deepcopy(layer).astype("float64")
    state = {name: array.copy() for name, array in twin.state.items()}
    keys = list(twin.params)
    several = isinstance(inputs, tuple) or (isinstance(inputs, list) and all(map(is_array, inputs)))
    given = [_prepared(x, twin) for x in (inputs if several else (inputs,))]
    count = len(given)

    def load(params: Sequence[Any]) -> None:
        twin.params.update(zip(keys, params, strict=True))
        twin.state.update({name: array.copy() for name, array in state.items()})

    def forward(*args: Any) -> tuple[Any, Any]:
        load(args[count:])
        y, cache = twin.forward(*args[:count])
        return y, (args[count:], cache)

    def backward(dy: Any, cache: Any) -> tuple[Any, ...]:
        load(cache[0])
        result = twin.backward(dy, cache[1])
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise InputError("Expected the layer's backward to return (dx, grads), grads a dict.")
        dx, grads = result
        if unknown := [key for key in grads if key not in keys]:
            raise InputError(f"backward returned gradients for {unknown}, but params has {keys}.")
        dxs = list(dx) if isinstance(dx, tuple) else [dx]
        return *(dxs + [ABSENT] * count)[:count], *(grads.get(key, ABSENT) for key in keys)

    names = parameter_names(twin.forward, count)
    names = [f"input{k}" if name == f"arg{k}" else name for k, name in enumerate(names)]
    constants = [constants] if isinstance(constants, str) else constants
    pair = Pair(forward, backward, [*given, *twin.params.values()], constants, [*names, *keys])
    return judge(type(layer).__name__, pair)


def assert_gradients(report: Report) -> None:
    """For tests: raise AssertionError with the whole report unless its verdict is "pass"."""
    __tracebackhide__ = True
    if report.verdict != "pass":
        raise AssertionError(f"\n{report}")


def _prepared(value: Any, layer: Layer) -> Any:
    """An input in float64, on the layer's backend if it has one."""
    if isinstance(value, list):
        value = to_host(value)
    if not is_array(value):
        return value
    value = value.astype(np.float64) if value.dtype.kind == "f" else value
    return value if layer.dtype is None else to_backend(value, layer.backend)
