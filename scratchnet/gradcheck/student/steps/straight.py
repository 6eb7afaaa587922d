"""A program that takes one step and has no loop, as a worked example on paper does.

The whole program is recorded. With no loop to hand anything on, a parameter is a value that has
something subtracted from it which it helped to compute, or whose gradient is named after it.
"""

import ast
import operator
import re
from collections import Counter
from typing import Any

import numpy as np

from scratchnet.gradcheck.student.loading import Enough, Loader
from scratchnet.gradcheck.student.recording.hooks import HOOKS, Listener
from scratchnet.gradcheck.student.recording.operations import is_real
from scratchnet.gradcheck.student.recording.replay import Stretch
from scratchnet.gradcheck.student.recording.rewriting import SITES
from scratchnet.gradcheck.student.recording.state import Held
from scratchnet.gradcheck.student.recording.tape import Moment, Tape
from scratchnet.gradcheck.student.steps.carried import MOST_GROUPS, Carried, Change
from scratchnet.gradcheck.student.steps.flow import PRODUCTS
from scratchnet.gradcheck.student.steps.measuring import Arrays, values_after
from scratchnet.gradcheck.student.steps.parameters import step_of
from scratchnet.gradcheck.student.steps.step import Step
from scratchnet.gradcheck.student.steps.training import Recorded

LIMIT = 30 * 2**20  # bytes of tape. A longer program is no worked example
MOST_MISSES = 20  # sums in a row at one place that move no weight. Each costs a pass over the tape
PREPARING = 200  # operations


class Straight:
    """Runs the program again each time, so it is the `Again` of its own step."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader

    def step(self) -> Step | None:
        listener = _AfterTheData()
        with self.loader.aside():
            self.loader.load(listener, as_main=True, tape=listener.tape)
            namespace = vars(self.loader.module)
        if (tape := listener.tape).is_full:
            return None
        tape.mark()
        updates = _updates(tape) or _named_gradients(tape, namespace)
        weights = [Carried(name, [change]) for name, change in updates.items()]
        given = {change.node for change in updates.values()}
        if not 0 < len(weights) <= 4 * MOST_GROUPS:
            return None
        return step_of(Stretch(tape, 0, len(tape), given), weights)

    def afters(self) -> Arrays:
        step = self.record(1)[0].step
        return {each.name: values_after(step, each) for each in step.parameters}

    def record(self, steps: int) -> list[Recorded]:
        step = self.step()
        return [Recorded(step, None, 1)] if step else []  # type: ignore[arg-type]


class _AfterTheData(Listener):
    """Begins a new tape once a few operations on large arrays, such as x / 255, have filled one."""

    def __init__(self) -> None:
        self.tape = Tape(LIMIT, self._when_full)

    def statement(self, node: ast.stmt | None) -> None:
        if HOOKS.tape is None:
            self.tape = Tape(LIMIT, self._when_full)
            HOOKS.record(self.tape)

    def _when_full(self) -> None:
        operations = self.tape.operations
        if len(operations) > PREPARING or any(each.kind == "dot" for each in operations):
            raise Enough
        HOOKS.record(None)


def short_tape() -> Tape:
    """One that ends the statement which fills it."""

    def end() -> None:
        raise Enough

    return Tape(LIMIT, end)


def _moved(stretch: Stretch) -> dict[int, int]:
    """Each value that is changed by what it helped to compute, with the node that changes it."""
    tape, found, misses = stretch.tape, dict[int, int](), Counter[int]()
    errors, biases = set[int](), []  # the last bias reaches its update with hardly a product
    for node, operation in enumerate(tape.operations):
        if operation.kind not in ("add", "sub") or len(found) > 8 * MOST_GROUPS:
            continue
        weight, change = operation.operands[:2]
        is_number = is_real(tape.operations[weight].value)
        if weight in found or not is_number or misses[operation.site] > MOST_MISSES:
            continue
        misses[operation.site] += 1
        if not found.keys().isdisjoint(stretch.ancestors([Moment(weight, weight)])):
            continue
        between = stretch.ancestors([tape.moment(change, node)]) & {*stretch.descendants([weight])}
        differences = {other for other in between if tape.operations[other].kind == "sub"}
        if differences and sum(tape.operations[n].kind in PRODUCTS for n in between) > 1:
            found[weight], misses[operation.site] = node, 0
            errors |= differences
        elif differences:
            biases.append((weight, node, differences))
    last = {weight: node for weight, node, own in reversed(biases) if own & errors}
    return found | {weight: node for weight, node in last.items() if weight not in found}


def _updates(tape: Tape) -> dict[str, Change]:
    stretch = Stretch(tape, 0, len(tape))
    found = _moved(stretch)
    first = {
        weight: node
        for weight, node in found.items()
        if stretch.ancestors([Moment(weight, weight)]) & found.keys() == {weight}
    }
    named: dict[str, Change] = {}
    for weight, node in first.items():
        site = SITES[tape.operations[node].site].node
        name = ast.unparse(getattr(site, "left", None) or getattr(site, "target", site))
        while name in named:
            name += "'"
        named[name] = _change(tape, name, weight, node)
    return named


def _named_gradients(tape: Tape, namespace: dict[str, Any]) -> dict[str, Change]:
    """dW1 or grad_W1 says which way W1 should move, so that update is added to the tape."""
    values = {name: value for name, value in namespace.items() if tape.node_of(value) is not None}
    pairs = {}
    for name, value in values.items():
        own = re.escape(name)
        spelling = rf"(?:d|d_|d\w{{1,8}}_?d_?|(?:grad|gradient|nabla)_?){own}|{own}_grad(?:ient)?"
        for other, gradient in values.items():
            is_named = is_real(value) and re.fullmatch(spelling, other, re.IGNORECASE)
            if is_named and is_real(gradient) and np.shape(gradient) == np.shape(value):
                pairs[name] = tape.operand(value), gradient
    stretch, found = Stretch(tape, 0, len(tape)), {}
    nodes = {node for node, _ in pairs.values()}
    for name, (node, gradient) in pairs.items():
        if stretch.ancestors([Moment(node, node)]) & nodes == {node}:
            site = tape.operations[tape.operand(gradient)].site
            tape.add(site, "sub", operator.sub, (values[name], gradient), values[name] - gradient)
            found[name] = _change(tape, name, node, len(tape) - 1)
    return found


def _change(tape: Tape, name: str, weight: int, update: int) -> Change:
    before, after = tape.operations[weight].value, tape.operations[update].value
    moment = Moment(weight if tape.operations[update].in_place else update, update)
    return Change(Held(name, None, None, before, after), weight, moment)
