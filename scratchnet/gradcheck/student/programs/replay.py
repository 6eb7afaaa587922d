"""Running one stretch of a program again, from other starting values.

A stretch is the first iteration of a loop, or the whole of a program that has none.
"""

import os
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from scratchnet.gradcheck.student import wire
from scratchnet.gradcheck.student.lines.recording import Change, Edit, Event, Recorder
from scratchnet.gradcheck.student.programs.losses import Key, Losses
from scratchnet.gradcheck.student.programs.variables import Slot, find_slots, numbers
from scratchnet.gradcheck.student.tracing import TRACER

LONGEST = (
    0.75  # seconds of CPU. A check takes some hundred replays, so a longer stretch is given up
)
SAMPLED = 64  # entries of each array that are watched for a second update


class Plan(NamedTuple):
    """With no `start`, a replay looks at everything, to find out what the stretch changes."""

    start: Mapping[str, np.ndarray] | None = None  # values to begin with, by name
    watch: Sequence[str] = ()  # the names to report on
    arrays: bool = False
    change: Change | Edit = None


class Result(NamedTuple):
    before: dict[str, np.ndarray]
    after: dict[str, np.ndarray]
    losses: dict[Key, float]
    values: dict[Event, Any]
    saturated: bool
    visited: list[int]  # sites
    aliases: dict[str, str]  # other names for an array, and the first name of each
    written: list[str]
    repeated: list[str]  # names that were changed more than once
    survivors: list[int]  # of the screened edits: those that run, and give a value of their own
    complete: bool


Replay = Callable[[Plan], Result]
UNFINISHED = Result({}, {}, {}, {}, False, [], {}, [], [], [], False)


class Stretch(Recorder):
    """Listens to one replay, and hands its `Result` to `finish`, which must not return."""

    def __init__(self, plan: Plan, site: int | None, finish: Callable[[Result], NoReturn]) -> None:
        super().__init__(plan.arrays, None if isinstance(plan.change, Edit) else plan.change)
        self.plan, self.site, self.finish = plan, site, finish
        self.losses = Losses()
        self.slots: dict[str, Slot] = {}
        self.objects: dict[str, Any] = {}
        self.before: dict[str, np.ndarray] = {}
        self.touched: set[int] = set()
        self.samples: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.stops: set[int] = set()  # loops at which a whole program ends
        self.looks: Counter[int] = Counter()
        self.deadline = time.process_time() + LONGEST * (1 if plan.start is None else 4)
        if isinstance(plan.change, Edit):
            TRACER.replace(plan.change.site, plan.change.expression)

    def begin(self, roots: Sequence[Any]) -> None:
        """Take charge of the numbers that exist now and did not before."""
        wanted = self.plan.start is None
        slots = find_slots(roots).items()
        new = {n: s for n, s in slots if n not in self.slots and (wanted or n in self.plan.watch)}
        self.slots |= new
        for name, value in (self.plan.start or {}).items():
            if name in new:
                new[name].set(value)
        for name, slot in new.items():
            self.objects[name] = slot.get()
            if (array := numbers(self.objects[name])) is not None:
                self.before[name] = array
        self.look()

    def statement(self, namespace: dict[str, Any]) -> None:
        if self.site is None:
            self.begin([namespace])

    def look(self) -> None:
        """Count how often each sampled entry has been seen to change."""
        for name in self.before if self.plan.start is None else ():
            now = numbers(self.slots[name].get()) if self.before[name].size < 10**6 else None
            if now is not None:
                now = now.ravel()[:: max(now.size // SAMPLED, 1) | 1]
                last, count = self.samples.get(name, (now, np.zeros(now.size)))
                same_shape = last.shape == now.shape
                self.samples[name] = now, count + (last != now) if same_shape else np.ones(now.size)

    def note(self, site: int, array: np.ndarray) -> None:
        super().note(site, array)
        self.losses.value(site, array)

    def written(self, site: int, target: Any) -> None:
        if isinstance(target, np.ndarray):
            self.touched.add(id(target))
        super().written(site, target)

    def subtraction(self, site: int, left: Any, right: Any) -> None:
        self.losses.subtraction(site, left, right)

    def loop(self, site: int, iteration: int, frame: FrameType) -> bool:
        if (site == self.site and iteration) or site in self.stops:
            self.end()
        if time.process_time() > self.deadline:
            self.finish(UNFINISHED)
        if iteration & (iteration - 1) == 0 and self.looks[site] < 24:  # 0, 1, 2, 4, 8, ...
            self.looks[site] += 1
            self.look()
        return False

    def loop_end(self, site: int) -> None:
        if site == self.site:
            # A file that cannot be saved or a missing package leaves the step itself whole.
            harmless = isinstance(sys.exc_info()[1], OSError | ImportError | None)
            self.end() if harmless else self.finish(UNFINISHED)

    def end(self) -> NoReturn:
        self.look()
        now = {name: self.slots[name].get() for name in self.before}
        after = {name: array for name in now if (array := numbers(now[name])) is not None}
        first_names: dict[int, str] = {}
        aliases = {}
        written = [name for name in after if self._was_written(name, now, after)]
        if self.plan.start is None and self.site is not None:
            after = {name: after[name] for name in written}
        for name in after:
            if isinstance(self.objects[name], np.ndarray | list):
                aliases[name] = first_names.setdefault(id(self.objects[name]), name)
        self.finish(
            Result(
                {name: self.before[name] for name in after},
                after,
                self.losses.totals(
                    {n: self.before[n] for n in self.plan.start or () if n in self.before}
                ),
                self.values(),
                self.losses.saturated,
                sorted(self.visited),
                {name: first for name, first in aliases.items() if name != first},
                written,
                [name for name, (_, count) in self.samples.items() if count.max() > 1],
                self.survivors(),
                True,
            )
        )

    def _was_written(self, name: str, now: dict[str, Any], after: dict[str, np.ndarray]) -> bool:
        """A parameter whose gradient came out as zero is written, though it does not change."""
        replaced = now[name] is not self.objects[name] or id(now[name]) in self.touched
        return replaced or not np.array_equal(after[name], self.before[name], equal_nan=True)


class Resume(BaseException):
    """Unwinds a forked copy of the process to the head of the loop, from where it goes on."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch = stretch


def forked(site: int) -> Replay:
    """Replays of the iteration that is about to begin. Whoever uses them must catch `Resume`."""

    def replay(plan: Plan) -> Result:
        state, positions = random.getstate(), _file_positions()
        reading, writing = os.pipe()

        def finish(result: Result) -> NoReturn:
            with suppress(Exception), open(writing, "wb") as pipe:
                pipe.write(wire.encode(list(result)))
            os._exit(0)

        if (child := os.fork()) == 0:
            random.setstate(state)  # Python seeds it afresh in a child
            raise Resume(Stretch(plan, site, finish))
        os.close(writing)
        with open(reading, "rb") as pipe:
            try:
                result = Result(*wire.read(pipe))
            except (EOFError, ValueError):
                result = UNFINISHED
        os.waitpid(child, 0)
        for descriptor, position in positions.items():  # the child shares them
            os.lseek(descriptor, position, os.SEEK_SET)
        return result

    return replay


def _file_positions() -> dict[int, int]:
    positions = {}
    for descriptor in range(3, 64):
        with suppress(OSError):
            positions[descriptor] = os.lseek(descriptor, 0, os.SEEK_CUR)
    return positions
