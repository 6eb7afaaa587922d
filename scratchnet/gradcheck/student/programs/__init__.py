"""Checking a program by watching it train. No names and no calling convention are needed.

At the head of each loop, the iteration that is about to run is replayed in a copy of the process.
If it changes some numbers, it is replayed again with each of them nudged, which gives the true
derivative of everything that it computes. If it turns out to be a training step, it is judged, and
the loop is ended. This all happens in the student's process.

    variables   find and change the numbers that the program holds
    replay      run one iteration again
    losses      what it may be minimising
    step        find its parameters, and measure the true slopes
    agreement   compare those with what the step does
    verdict     the report
"""

import os
import time
from collections import Counter
from dataclasses import replace
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn

from scratchnet.gradcheck.report import Report, not_checked
from scratchnet.gradcheck.student.loading import Loader, Patience
from scratchnet.gradcheck.student.programs import replay as replays
from scratchnet.gradcheck.student.programs.inline import has_inline_backward
from scratchnet.gradcheck.student.programs.replay import Plan, Replay, Result, Resume, Stretch
from scratchnet.gradcheck.student.programs.step import NotMeasured, by_name, by_update, measure
from scratchnet.gradcheck.student.programs.variables import roots_of
from scratchnet.gradcheck.student.programs.verdict import judge_step
from scratchnet.gradcheck.student.source import place
from scratchnet.gradcheck.student.tracing import TRACER

TRIES = 2  # a loop that was no training step this often is not looked at again
QUICK = 0.3  # seconds of CPU. A program that takes longer is not replayed from its first line


class Watched(NamedTuple):
    """A report on a training step, and the sites that the step goes through."""

    report: Report
    sites: frozenset[int]


class Watcher(Patience):
    """Listens while a program runs, checks each new training step, and notes the calls."""

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self.loader = loader
        self.steps: list[Watched] = []
        self.calls: dict[CodeType, dict[str, Any]] = {}  # the arguments of each one's first call
        self.entries: Counter[int] = Counter()
        self.misses: Counter[int] = Counter()
        self.training: set[int] = set()

    def call(self, frame: FrameType) -> None:
        if frame.f_code not in self.calls:
            self.calls[frame.f_code] = dict(frame.f_locals)

    def loop(self, site: int, iteration: int, frame: FrameType) -> bool:
        if iteration == 0 and not self.ending:
            self.entries[site] += 1
            if self.misses[site] < TRIES and self.inspect_loop(site, frame):
                # This iteration runs, so that its calls are noted. Then the training is over.
                self.running.add(site)
                self.training.add(site)
                self.end_loops()
                self.deadline += replays.LONGEST
                return False
        return super().loop(site, iteration, frame)

    def inspect_loop(self, site: int, frame: FrameType) -> bool:
        """Whether the iteration that is about to begin is a training step."""
        spent = time.process_time()
        replay = replays.forked(site) if hasattr(os, "fork") else self.from_the_top(site)
        try:
            with TRACER.heard_by(None):
                found = self.inspect(replay, site)
        except Resume as resumed:  # this is the copy
            TRACER.listener = resumed.stretch
            resumed.stretch.begin(roots_of(frame))
            return False
        self.misses[site] += not found
        self.deadline += time.process_time() - spent
        return found

    def inspect(self, replay: Replay, site: int | None) -> bool:
        first = replay(Plan())
        sites = frozenset(first.visited)
        if not first.complete or any(sites <= step.sites for step in self.steps):
            return first.complete and site in self.training
        name, where = "program", {}
        if site is not None:
            loop = TRACER.sites[site]
            where = place(loop.label, loop.node.lineno)
            name = getattr(loop.scope, "name", "training loop")
        inline = site is None and any(map(has_inline_backward, self.loader.trees.values()))
        for moves in [by_update, by_name] if inline else [by_update]:
            try:
                step = measure(replay, first, moves, whole=site is None)
                report = judge_step(step, name) if step else None
            except NotMeasured as reason:
                report = not_checked(name, str(reason))
                report.diagnosis = [replace(report.diagnosis[0], **where)]
            if report is not None:
                self.steps.append(Watched(report, sites))
                return True
        return False

    def from_the_top(self, site: int | None) -> Replay:
        """Replays that run the file anew: for a whole program, and on systems with no fork."""

        def finish(result: Result) -> NoReturn:
            TRACER.listener = None
            raise Finished(result)

        def replay(plan: Plan) -> Result:
            stretch = Stretch(plan, site, finish)
            try:
                with self.loader.aside():
                    self.loader.load(stretch if site is None else Approach(self, stretch), True)
                    stretch.statement(vars(self.loader.module))
                    stretch.end()
            except Finished as finished:
                return finished.args[0]
            finally:
                TRACER.replace()

        return replay


class Finished(BaseException):
    """Ends a replay from the top. Its argument is the `Result`."""


class Approach(Patience):
    """Runs a program as the watcher did, up to the loop that it is at now."""

    def __init__(self, watcher: Watcher, stretch: Stretch) -> None:
        super().__init__()
        self.training, self.stretch = watcher.training, stretch
        self.entries_left = watcher.entries[stretch.site or 0]

    def loop(self, site: int, iteration: int, frame: FrameType) -> bool:
        self.entries_left -= site == self.stretch.site and iteration == 0
        if not self.entries_left:
            TRACER.listener = self.stretch
            self.stretch.begin(roots_of(frame))
        elif site in self.training and iteration:
            self.end_loops()
        return super().loop(site, iteration, frame)


def watch(loader: Loader) -> Watcher:
    """Run the file as a program. If no loop trains, the file as a whole may be one step."""
    watcher, start = Watcher(loader), time.process_time()
    loader.load(watcher, as_main=True)
    if not watcher.steps and time.process_time() - start < QUICK:
        watcher.inspect(watcher.from_the_top(None), None)
    return watcher
