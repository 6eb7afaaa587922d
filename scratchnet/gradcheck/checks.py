"""The checks that run in the caller's own process."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.backend import to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import is_array
from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.layer import judge_layer
from scratchnet.gradcheck.pair import Function, Pair
from scratchnet.gradcheck.report import Finding, Report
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
    report = judge(name.removesuffix("_forward"), pair, strict=strict)
    if report.verdict == "fail":
        from scratchnet.gradcheck.student.lines.pairs import located  # to keep the import light

        return located(report, pair)
    return report


def check_layer(
    layer: Any, inputs: Any, *, constants: Sequence[str | int] = (), strict: bool = False
) -> Report:
    """Check a layer's or a model's gradients, for its inputs and for each trainable parameter.

    `layer` is a `scratchnet.layers.Layer`, or any object with a forward and a backward method.
    `inputs` is an array, or a tuple or list of them. The work is done on a float64 copy, so the
    layer and its running statistics stay as they are. A `Layer`'s evaluation mode is checked too.
    """
    if inspect.isroutine(layer) or inspect.isclass(layer):
        raise InputError(
            f"Expected a layer, such as Dense(3, 2), got {layer!r}."
            " For a pair of functions, use check_gradients."
        )
    several = isinstance(inputs, tuple) or (isinstance(inputs, list) and all(map(is_array, inputs)))
    given = [_in_float64(x) for x in (inputs if several else (inputs,))]
    constants = [constants] if isinstance(constants, str) else constants
    return (judge_layer if isinstance(layer, Layer) else _judge_object)(
        layer, given, constants, strict
    )


def assert_gradients(report: Report) -> None:
    """For tests: raise AssertionError with the whole report unless its verdict is "pass"."""
    __tracebackhide__ = True
    if report.verdict != "pass":
        raise AssertionError(f"\n{report}")


def _judge_object(
    layer: Any, inputs: Sequence[Any], constants: Sequence[str | int], strict: bool
) -> Report:
    """The report on an object whose way of calling has to be found by trying."""
    from scratchnet.gradcheck.student.discovery import discover_object  # not for a light import

    found = discover_object(layer, inputs, constants)
    if found.error is not None and found.status == "error":
        raise found.error
    if found.status == "missing":
        return Report(found.name, "missing", diagnosis=[Finding("missing", found.reason)])
    if found.status == "ready":
        report = judge(found.name, found.pair(), strict=strict)
        scaled = [Finding("scaled", caution) for caution in found.cautions]
        if report and strict and scaled:
            report.verdict, report.diagnosis = "fail", [replace(scaled[0], kind="constant_factor")]
        else:
            report.cautions += scaled
        if found.certain or report.verdict != "fail":
            return report
    return Report(found.name, "inconclusive", diagnosis=[Finding("not_checked", found.reason)])


def _in_float64(value: Any) -> Any:
    if isinstance(value, list):
        value = to_host(value)
    return value.astype(np.float64) if is_array(value) and value.dtype.kind == "f" else value
