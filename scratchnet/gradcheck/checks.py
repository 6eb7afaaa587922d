"""The checks that run in the caller's own process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scratchnet.backend import to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_array
from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.layer import judge_layer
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


def check_layer(
    layer: Any, inputs: Any, *, constants: Sequence[str | int] = (), strict: bool = False
) -> Report:
    """Check a layer's or a model's gradients, for its inputs and for each trainable parameter.

    `inputs` is an array, or a tuple or list of them. The work is done on a float64 copy, so the
    layer and its running statistics stay as they are. Evaluation mode is checked too.
    """
    if not isinstance(layer, Layer):
        raise InputError(
            f"Expected a layer, such as Dense(3, 2), got {layer!r}."
            " For a pair of functions, use check_gradients."
        )
    several = isinstance(inputs, tuple) or (isinstance(inputs, list) and all(map(is_array, inputs)))
    given = [_in_float64(x) for x in (inputs if several else (inputs,))]
    constants = [constants] if isinstance(constants, str) else constants
    return judge_layer(layer, given, constants, strict)


def assert_gradients(report: Report) -> None:
    """For tests: raise AssertionError with the whole report unless its verdict is "pass"."""
    __tracebackhide__ = True
    if report.verdict != "pass":
        raise AssertionError(f"\n{report}")


def _in_float64(value: Any) -> Any:
    if isinstance(value, list):
        value = to_host(value)
    return value.astype(np.float64) if is_array(value) and value.dtype.kind == "f" else value
