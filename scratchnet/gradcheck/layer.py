"""Checking one of the library's layers: its gradients, and then its evaluation mode."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from scratchnet.backend import backend_of, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import flat, is_array, parameter_names, walk
from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.matching import ABSENT
from scratchnet.gradcheck.numeric.quick import agrees
from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.randomness import seeded
from scratchnet.gradcheck.report import Argument, Finding, Report
from scratchnet.gradcheck.words import listed
from scratchnet.layers import Layer
from scratchnet.layers.modes import evaluating

SAME = 1e-4  # of the largest output: a layer may compute in float32, and in another order
ASK = "Ask `self.training` in forward."


def judge_layer(
    layer: Layer, inputs: Sequence[Any], constants: Sequence[str | int], strict: bool
) -> Report:
    """The report on a float64 copy of `layer`."""
    name, twin = type(layer).__name__, copy.deepcopy(layer).astype("float64")
    if twin.dtype is not None:
        inputs = [to_backend(x, twin.backend) if is_array(x) else x for x in inputs]
    report = judge(name, _as_pair(twin, inputs, constants, evaluate=False), strict=strict)
    if report:
        with seeded(), np.errstate(all="ignore"):
            trained = _flat(twin.forward(*_copies(inputs))[0])  # this also moves its statistics
            evaluated = _check_evaluation(twin, inputs, report, strict)
        if report and not agrees(evaluated, trained, SAME):
            second = judge(name, _as_pair(twin, inputs, constants, evaluate=True), strict=strict)
            report = report if second else replace(second, inputs="a pass inside evaluating()")
    frozen = [key for key in layer.params if key not in layer.trainable]
    report.arguments += [Argument(key, "skipped", "frozen") for key in frozen]
    return report


def _as_pair(
    layer: Layer, inputs: Sequence[Any], constants: Sequence[str | int], evaluate: bool
) -> Pair:
    """The layer as a function of its inputs and its parameters, from the state it has now."""
    layer = copy.deepcopy(layer)
    state = {name: array.copy() for name, array in layer.state.items()}
    keys, count = list(layer.trainable), len(inputs)

    def load(params: Sequence[Any]) -> None:
        layer.params.update(zip(keys, params, strict=True))
        layer.state.update({name: array.copy() for name, array in state.items()})

    def forward(*args: Any) -> tuple[Any, Any]:
        load(args[count:])
        with evaluating() if evaluate else nullcontext():
            y, cache = layer.forward(*args[:count])
        return y, (args[count:], cache)

    def backward(dy: Any, cache: Any) -> tuple[Any, ...]:
        load(cache[0])
        with evaluating() if evaluate else nullcontext():
            result = layer.backward(dy, cache[1])
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise InputError("Expected the layer's backward to return (dx, grads), grads a dict.")
        dx, grads = result
        if unknown := [key for key in grads if key not in layer.params]:
            raise InputError(f"backward returned gradients for {unknown}, but params has {keys}.")
        dxs = list(dx) if isinstance(dx, tuple) else [dx]
        return *(dxs + [ABSENT] * count)[:count], *(grads.get(key, ABSENT) for key in keys)

    names = parameter_names(layer.forward, count)
    names = [f"input{k}" if name == f"arg{k}" else name for k, name in enumerate(names)]
    args, upstream = [*inputs, *layer.trainable.values()], parameter_names(layer.backward, 1)[0]
    return Pair(forward, backward, args, constants, [*names, *keys], upstream=upstream)


def _check_evaluation(
    layer: Layer, inputs: Sequence[Any], report: Report, strict: bool
) -> np.ndarray:
    """Add what is wrong with evaluation mode to `report`, and return the output in that mode."""
    before = _contents(layer)
    y = _evaluate(layer, inputs)
    mistake = habit = ""
    if changed := [name for name, now in _contents(layer).items() if now != before.get(name)]:
        mistake = f"forward changes {listed(changed)} inside evaluating(), as in `predict`. {ASK}"
    elif not agrees(_evaluate(layer, inputs), y, SAME):
        habit = f"the output is random inside evaluating(), and so is that of `predict`. {ASK}"
    elif not agrees(_flat(layer.infer(*_copies(inputs))), y, SAME):
        mistake = "`infer` and `predict` give other values than forward does inside evaluating()."
    elif _mixes_cases(layer, inputs, y):
        habit = (
            "an example's output depends on the other examples inside evaluating(), so that of"
            f" `predict` depends on their order. {ASK}"
        )
    if mistake or (habit and strict):
        report.verdict = "fail"
        message = f"The gradients are right, but {mistake or habit}"
        report.diagnosis.append(Finding("state", message))
    elif habit:
        report.cautions.append(Finding("mode_ignored", habit[0].upper() + habit[1:]))
    return y


def _mixes_cases(layer: Layer, inputs: Sequence[Any], y: np.ndarray) -> bool:
    """Whether the first case gets another output among copies of itself."""
    count, *other_counts = {len(x) if is_array(x) and x.ndim else 0 for x in inputs} or {0}
    if other_counts or count < 2 or y.size % count:
        return False
    copies = [to_backend(to_host(x)[[0] * count], backend_of(x)) for x in inputs]
    first = slice(y.size // count)
    return not agrees(_evaluate(layer, copies)[first], y[first], SAME)


def _evaluate(layer: Layer, inputs: Sequence[Any]) -> np.ndarray:
    with evaluating():
        return _flat(layer.forward(*_copies(inputs))[0])


def _contents(layer: Layer) -> dict[str, bytes]:
    return {name: to_host(a).tobytes() for name, a in {**layer.params, **layer.state}.items()}


def _copies(inputs: Sequence[Any]) -> list[Any]:
    return [x.copy() if is_array(x) else x for x in inputs]


def _flat(output: Any) -> np.ndarray:
    return flat([array for _, array in walk(output)])
