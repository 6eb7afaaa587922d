"""A made-up forward pass, and the true gradient of each of its lines, found by nudging.

No backward pass is written anywhere, so there is none to look up.
"""

import functools
import math
import random
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from scratchnet.course.practice.steps import LEVELS, Formula, Shape
from scratchnet.gradcheck.numeric.quick import quick_slope
from scratchnet.ops import softmax

INPUTS, VALUES = "xwvgs", "abcehkmpqr"  # with a d in front, none of these reads as another word
LENGTHS = 2, 3, 4, 5
CLOSE = 2e-4  # of the largest entry. Slopes to the left and right must agree this well too.
LARGEST, FAINTEST = 30, 0.02  # bounds on values and gradients, so that every line matters
MOST_ENTRIES = 60


class Line(NamedTuple):
    name: str
    step: Formula
    operands: tuple[str, ...]

    def spelt(self, text: str) -> str:
        return text.format(**dict(zip("ab", self.operands, strict=False)))

    def __str__(self) -> str:
        return f"{self.name} = {self.spelt(self.step.code)}"

    def run(self, values: dict[str, np.ndarray]) -> Any:
        return eval(_compiled(self.spelt(self.step.code)), {"np": np, "softmax": softmax}, values)


@dataclass
class ForwardPass:
    """Attributes:
    values: every input and every line's result, on the one example.
    parts: for each of those but y, the gradient that it gets from each line that uses it.
    """

    inputs: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    values: dict[str, np.ndarray] = field(default_factory=dict)
    dy: np.ndarray = field(default_factory=lambda: np.zeros(0))
    parts: dict[str, dict[Line, np.ndarray]] = field(default_factory=dict)

    @property
    def example(self) -> tuple[np.ndarray, ...]:
        return tuple(self.values[name].copy() for name in self.inputs)

    @property
    def backwards(self) -> list[str]:
        """Each name with a gradient to find, in an order in which they can be found."""
        return [line.name for line in self.lines[-2::-1]] + self.inputs

    def users(self, name: str) -> list[Line]:
        return [line for line in self.lines if name in line.operands]

    def gradient(self, name: str) -> Any:
        return sum(self.parts[name].values())


@functools.cache
def make_forward(level: int, seed: int) -> ForwardPass:
    rng = random.Random(f"{level} {seed}")  # NumPy's streams may change between its releases
    while True:
        forward = _draw(level, rng)
        if forward and _is_instructive(forward, level) and _measure(forward):
            return forward


def _draw(level: int, rng: random.Random) -> ForwardPass | None:
    forward, last = ForwardPass(), "x"
    _add_input(forward, tuple(rng.sample(LENGTHS[1:], 2)), rng)
    steps = [step for k in range(1, level + 1) for step in LEVELS[k].steps] + LEVELS[level].steps
    for name in [*VALUES[: LEVELS[level].lines - 1], "y"]:
        shape = forward.values[last].shape
        unused = [s for s in steps if all(s.code != line.step.code for line in forward.lines)]
        step = rng.choice([s for s in unused if s.axes in (0, len(shape))])
        other = _operand(forward, step.other(shape), last, rng) if step.other else None
        if step.other and not other:
            return None
        line = Line(name, step, (last, other) if other else (last,))
        value = forward.values[name] = line.run(forward.values)
        if np.abs(value).max() > LARGEST or value.size > MOST_ENTRIES or 1 in value.shape:
            return None
        forward.lines.append(line)
        last = name
    forward.dy = _numbers(forward.values["y"].shape, rng)
    return forward


def _operand(forward: ForwardPass, shape: Shape, last: str, rng: random.Random) -> str | None:
    """Mostly an earlier value, which makes a branch, and otherwise a new input."""
    fitting = [
        name
        for name, value in forward.values.items()
        if name != last and value.ndim == len(shape)
        if all(wanted in (0, length) for wanted, length in zip(shape, value.shape, strict=True))
    ]
    if fitting and rng.random() < 0.7:
        return rng.choice(fitting)
    if len(forward.inputs) == len(INPUTS):
        return None
    spare = [length for length in LENGTHS if length not in forward.values[last].shape]
    return _add_input(forward, tuple(length or rng.choice(spare) for length in shape), rng)


def _add_input(forward: ForwardPass, shape: Shape, rng: random.Random) -> str:
    forward.inputs.append(name := INPUTS[len(forward.inputs)])
    forward.values[name] = _numbers(shape, rng)
    return name


def _numbers(shape: Shape, rng: random.Random) -> np.ndarray:
    return np.reshape([3 * rng.random() - 1.5 for _ in range(math.prod(shape))], shape)


def _is_instructive(forward: ForwardPass, level: int) -> bool:
    """It has a branch, a change of shape, and at least two steps that are new at this level."""
    branches = any(len(forward.users(name)) > 1 for name in forward.values)
    shapes = {value.shape for value in forward.values.values()}
    new = sum(line.step in LEVELS[level].steps for line in forward.lines)
    return branches and len(shapes) > 1 and new >= 2


def _measure(forward: ForwardPass) -> bool:
    """Fill in `parts`. False if one is nearly zero, or if the example lies on a kink."""
    here = (forward.values["y"] * forward.dy).sum()
    for name in forward.backwards:
        forward.parts[name] = {}
        for line in forward.users(name):
            part, error = quick_slope(functools.partial(_nudged_losses, forward, name, line), here)
            forward.parts[name][line], size = part, np.abs(part).max()
            if size < FAINTEST or error.max() > CLOSE * size / 2:
                return False
        if np.abs(forward.gradient(name)).max() < FAINTEST:
            return False
    return True


def _nudged_losses(forward: ForwardPass, name: str, user: Line, nudge: float) -> np.ndarray:
    """The loss for a nudge to each entry of a value, as one line sees it and no other."""
    losses = np.empty(forward.values[name].shape)
    for index in np.ndindex(losses.shape):
        values, moved = dict(forward.values), forward.values[name].copy()
        moved[index] += nudge
        values[user.name] = user.run(values | {name: moved})
        for line in forward.lines[forward.lines.index(user) + 1 :]:
            values[line.name] = line.run(values)
        losses[index] = (values["y"] * forward.dy).sum()
    return losses


@functools.cache
def _compiled(code: str) -> Any:
    return compile(code, "<practice>", "eval")
