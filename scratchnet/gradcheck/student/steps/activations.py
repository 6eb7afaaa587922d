"""Finding the activations whose slope a backward pass leaves out, or takes from another.

In a replay, an activation a = f(z) becomes a + (the nudge of z): it keeps its value, and has a
slope of 1. If the step is the gradient of that network, it has skipped the true slope. Or it
becomes a sigmoid or tanh. If the step is then right, it was written for that.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.recording.replay import Changes
from scratchnet.gradcheck.student.recording.rewriting import SITES
from scratchnet.gradcheck.student.steps.carried import MOVING
from scratchnet.gradcheck.student.steps.measuring import Measurement
from scratchnet.gradcheck.student.steps.reading import Agreement, compare
from scratchnet.gradcheck.student.steps.step import Step

MOST_LAYERS = 4  # that are tried one by one. Each costs a measurement of the whole step
USUAL: dict[str, Callable[[Any], Any]] = {
    "a sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
}


class Activation(NamedTuple):
    given: int  # the node of its input
    result: int
    depth: int  # how many others come before it


def skipped_slopes(reading: Agreement) -> list[int]:
    """The sites of the fewest activations whose missing slopes explain the whole step."""
    return _right_with(reading, None)


def written_for(reading: Agreement) -> tuple[str, list[int]] | None:
    """A usual activation, and the sites of those in whose place it makes the whole step right."""
    found = ((name, _right_with(reading, function)) for name, function in USUAL.items())
    return next((both for both in found if both[1]), None)


def _right_with(reading: Agreement, function: Callable[[Any], Any] | None) -> list[int]:
    here, step = reading.measurement, reading.measurement.step
    if step.is_heavy:
        return []
    for chosen in _choices(_activations(step)):
        if not (changes := _replaced(here, chosen, function)):
            continue
        changes = {**here.allowance.changes, **changes}
        there = Measurement(step, here.allowance._replace(changes=changes), here.start)
        claims = there.claims(reading.claims.without_decay) if function else reading.claims
        if claims is None or reading.loss not in there.losses:
            continue
        found = compare(there, reading.loss, claims)
        # Any factor fits a single number, or a single output, so a part has to show the rate.
        is_telling = reading.right or len(found.right) > len(reading.ratios)
        if found.agrees and is_telling and set(found.right) >= set(reading.wrong):
            return _sites(step, chosen)
    return []


def _activations(step: Step) -> list[Activation]:
    """Each is the last value of a layer's shape that is computed from that layer's sum alone."""
    stretch, operations = step.stretch, step.stretch.operations
    after_outputs = stretch.descendants(step.errors)
    origins, results, depths = dict[int, int](), dict[int, int](), defaultdict[int, int](int)
    for node in sorted((step.forward & step.updating).difference(after_outputs)):
        reads = [other for other in stretch.reads(node) if step.flow.parameters_in(other)]
        sources = {origins.get(other, other) for other in reads}
        is_moved = operations[node].kind in MOVING
        is_a_part = is_moved and sources <= set(reads)  # z[j] is a sum in its own right
        if len(sources) != 1 or is_a_part or not all(map(step.flow.is_weighted, sources)):
            depths[node] = max((depths[z] + (z in results) for z in sources), default=0)
            continue
        origins[node] = z = sources.pop()
        if not is_moved and np.shape(operations[node].value) == np.shape(operations[z].value):
            results[z] = node
    return [Activation(z, a, depths[z]) for z, a in results.items()]


def _choices(activations: list[Activation]) -> Iterator[list[Activation]]:
    """Each layer alone from the last one back, then all but the last, and then all."""
    depths = sorted({each.depth for each in activations})
    choices = [(depth,) for depth in reversed(depths[-MOST_LAYERS:])]
    for chosen in filter(None, dict.fromkeys([*choices, tuple(depths[:-1]), tuple(depths)])):
        yield [each for each in activations if each.depth in chosen]


def _replaced(
    here: Measurement, chosen: list[Activation], function: Callable[[Any], Any] | None
) -> Changes:
    """By `function`, or else by a slope of 1. Empty if one of them is that function already."""
    stretch, changes = here.step.stretch, dict[int, Any]()
    moments = [stretch.moment_of(node) for each in chosen for node in (each.given, each.result)]
    values = here.replay.varied(moments, [])({})
    for each, z, a in zip(chosen, values[::2], values[1::2], strict=True):
        if function and np.allclose(function(z), a):
            return {}
        passage = _Passage(z, a, function)
        changes |= {each.given: passage.enter, each.result: passage.leave}
    return changes


class _Passage:
    """Hands an activation's input on to its result."""

    def __init__(self, given: Any, result: Any, function: Callable[[Any], Any] | None) -> None:
        self.given, self.result, self.function, self.nudge = given, result, function, 0.0

    def enter(self, given: Any) -> Any:
        self.nudge = given - self.given
        return given

    def leave(self, _: Any) -> Any:
        return self.function(self.given + self.nudge) if self.function else self.result + self.nudge


def _sites(step: Step, chosen: list[Activation]) -> list[int]:
    """Where the forward pass applies them, which says more than a helper's `return` does."""
    sites = {each.result: step.stretch.operations[each.result].site for each in chosen}
    for site, moment in reversed(step.stretch.computed()):
        if moment.time in sites and not isinstance(SITES[site].statement, ast.Return):
            sites[moment.time] = site
    return sorted(set(sites.values()))
