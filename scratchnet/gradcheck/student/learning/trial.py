"""Letting a training loop run on, unrecorded, and then recording a few steps to look at.

The loop's body is run on the loop's own items, over and over if an outer loop repeats them. What
else that outer loop does, such as shuffling, is left out. The length of a trial is counted in
work and not in seconds, so that it is the same on every machine.
"""

import math
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import chain, cycle, islice
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.loading import Enough
from scratchnet.gradcheck.student.recording.hooks import HOOKS, Loop
from scratchnet.gradcheck.student.recording.replay import Replay
from scratchnet.gradcheck.student.recording.rewriting import SITES
from scratchnet.gradcheck.student.source import place
from scratchnet.gradcheck.student.steps.losses import Loss
from scratchnet.gradcheck.student.steps.marks import is_update
from scratchnet.gradcheck.student.steps.measuring import Arrays, errors_of
from scratchnet.gradcheck.student.steps.rerun import Rerun, Roots
from scratchnet.gradcheck.student.steps.step import Step
from scratchnet.gradcheck.student.steps.training import Recorded

WORK = 400_000_000  # entries that are read, which is some two seconds
WORK_OF_A_CALL = 200
CALLS_WITH_A_GAIN = 400_000  # since each then passes through a hook
PATIENCE = 10.0  # seconds of CPU, for a loop that does far more now and then than it did at first
LOOKED_AT, WORK_OF_A_LOOK = 8, 1_000_000  # steps that are recorded: fewer, if they are large
GUESSING = 0.25  # the squared error of giving the right class a probability of one half


class TooSlow(BaseException):
    """The clock has stopped a trial. The report says so, since a cause may then be missed."""


class Outcome(NamedTuple):
    """Some steps, and how many were taken before them."""

    steps: list[Step]
    taken: int
    outputs: np.ndarray
    targets: np.ndarray
    error: float  # 1 is that of always answering the targets' mean. NaN if it is not known


class Trial:
    """Attributes:
    planned: how many steps the program would take, or infinity if that is not known.
    longest, longest_with_a_gain: how many a trial may take.
    has_examples: whether each item is a step of an epoch, so that they may come in any order.
    overflowed_at: the line at which Python's own arithmetic has overflowed in a trial, if any.
    """

    def __init__(self, again: Rerun, taken: list[Any], loop: Loop, outer: Sequence[Loop]) -> None:
        self.again, self._each = again, again.iterations
        self.overflowed_at: dict[str, Any] = {}
        stretch = again.step.stretch
        work = stretch.tape.work(WORK_OF_A_CALL, stretch.start, stretch.end)
        self.longest = WORK // work
        self.longest_with_a_gain = CALLS_WITH_A_GAIN // (stretch.end - stretch.start)
        self._looked_at = min(max(WORK_OF_A_LOOK // work, 1), LOOKED_AT)
        self._items, length = list(taken), loop.length or math.inf
        if loop.items is not None:
            wanted = (self.longest + 1) * self._each
            self._items += islice(loop.items, wanted)
            if len(self._items) < len(taken) + wanted:
                length = len(self._items)
        self.has_examples = bool(outer) and self._each == 1 and len(self._items) > 2 * LOOKED_AT
        rounds = math.prod(each.length or math.inf for each in outer)
        self.planned = max(rounds * length - again.head.iteration, 0) / self._each

    def after(
        self, count: int, start: Arrays | None = None, gain: float = 1.0, shuffled: bool = False
    ) -> Outcome | None:
        """What the loop is doing after so many steps. None if it fails on the way.

        `start` has other starting values. A `gain` scales the errors, which is as if it scaled the
        rate of a plain or a momentum step.
        """
        deadline = time.process_time() + PATIENCE
        with suppress(Exception, SystemExit, Enough):
            self.again.reset(start)
            roots = list(self.again.head.state.roots)
            with self._errors_scaled(gain):
                for item in islice(self._from_the_head(shuffled), count * self._each):
                    roots = self._run(roots, item)
                    if time.process_time() > deadline:
                        raise TooSlow
            recorded = self.again.record_from(roots, self._sample(), self._looked_at)
            return outcome([each.step for each in recorded], count) if recorded else None
        return None

    def later_steps(self, count: int = 0, share: float = 1.0) -> list[Recorded]:
        """A few steps, or `count`, on items from all over this share of the loop's own.

        The last item comes first, and twice, since a first step may only be setting things up.
        """
        count, last = count or self._looked_at, int(share * (len(self._items) - 1))
        places = [last, *np.linspace(last, 0, count * self._each).astype(int)]
        with suppress(Exception, SystemExit, Enough):
            self.again.reset()
            roots, items = list(self.again.head.state.roots), (self._items[k] for k in places)
            return self.again.record_from(roots, items, count)
        return []

    def _run(self, roots: Roots, item: Any) -> Roots:
        try:
            return self.again.body.run(roots, item)
        except OverflowError as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            self.overflowed_at = place(last.filename, last.lineno or 1)
            raise

    def _errors_scaled(self, gain: float) -> AbstractContextManager[None]:
        """Scale the first value that a statement works out from the errors, on the way back."""
        if gain == 1:
            return nullcontext()
        step = self.again.step
        backward = step.updating.intersection(step.stretch.descendants(errors_of(step)))
        first = next(site for site, moment in step.stretch.computed() if moment.time in backward)
        if SITES[first].hook not in ("computed", "argument") or is_update(SITES[first].statement):
            raise LookupError("the errors cannot be scaled by themselves")
        return HOOKS.inspecting(lambda site, value: gain * value if site == first else value)

    def _from_the_head(self, shuffled: bool = False) -> Iterator[Any]:
        items = self._items
        if shuffled:
            items = [items[k] for k in np.random.default_rng(0).permutation(len(items))]
        return islice(cycle(items), self.again.head.iteration, None)

    def _sample(self) -> Iterator[Any]:
        """The items that every outcome is measured on. The first alone may all be of one class."""
        count = (self._looked_at + 2) * self._each
        if not self.has_examples:
            return islice(self._from_the_head(), count)
        first = self._items[self.again.head.iteration % len(self._items)]
        return islice(chain([first], self._from_the_head(shuffled=True)), count)


def outcome(steps: list[Step], count: int = 0) -> Outcome:
    losses = [(step, loss) for step in steps if (loss := comparison(step))]
    if not losses:
        return Outcome(steps, count, np.zeros(0), np.zeros(0), math.nan)
    pairs = [loss.compared(values_of(step, loss)) for step, loss in losses]
    y, t = (np.concatenate(side) for side in zip(*pairs, strict=True))
    guessing = GUESSING if losses[0][1].picked else t.var()
    error = float(np.mean((y - t) ** 2) / guessing) if guessing else math.nan
    return Outcome(steps, count, y, t, error)


def comparison(step: Step) -> Loss | None:
    """A loss that knows the step's outputs and targets."""
    return next((loss for loss in step.losses if loss.targets), None)


def values_of(step: Step, loss: Loss) -> list[Any]:
    return Replay(step.stretch, loss.outputs + loss.targets, {}).results
