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

import ast
import gc
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple, NoReturn

from scratchnet.gradcheck.report import Report, not_checked
from scratchnet.gradcheck.student.clock import processor_time
from scratchnet.gradcheck.student.discovery import Call, Found
from scratchnet.gradcheck.student.inline import (
    has_transposed_product,
    inline_backward_passes,
    transposed_product,
)
from scratchnet.gradcheck.student.loading import Loader, Patience
from scratchnet.gradcheck.student.programs import replay as replays
from scratchnet.gradcheck.student.programs.replay import Plan, Replay, Result, Resume, Stretch
from scratchnet.gradcheck.student.programs.step import (
    NotMeasured,
    by_name,
    by_update,
    may_train,
    measure,
)
from scratchnet.gradcheck.student.programs.variables import roots_of
from scratchnet.gradcheck.student.programs.verdict import judge_step
from scratchnet.gradcheck.student.source import place
from scratchnet.gradcheck.student.tracing import TRACER

TRIES = 2  # a loop that was no training step this often is not looked at again
BUDGET = 12.0  # seconds of CPU, after which later loops are not judged
QUICK = 0.3  # seconds of CPU. A program that takes longer is not replayed from its first line


class Watched(NamedTuple):
    """A report on a training step, and the sites that the step goes through."""

    report: Report
    sites: frozenset[int]


class Watcher(Patience):
    """Listens while a program runs, checks each new training step, and notes the calls."""

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self.loader, self.start = loader, processor_time()
        self.steps: list[Watched] = []
        self.calls: dict[CodeType, dict[str, Any]] = {}  # the arguments of each one's first call
        self.entries: Counter[int] = Counter()
        self.misses: Counter[int] = Counter()
        self.training: set[int] = set()
        self.slow: set[int] = set()

    def call(self, frame: FrameType) -> None:
        if frame.f_code not in self.calls:
            self.calls[frame.f_code] = dict(frame.f_locals)

    def loop(self, site: int, iteration: int, frame: FrameType) -> bool:
        # A first iteration often draws or tests as well, so a slow one gets a second chance.
        again = iteration == 1 and site in self.slow
        if (iteration == 0 or again) and not self.ending:
            self.entries[site] += 1
            found = self.misses[site] < TRIES and self.inspect_loop(site, frame)
            if found:
                self.slow.clear()
                # This iteration runs, so that its calls are noted. Then the training is over.
                self.running.add(site)
                self.training.add(site)
                self.end_loops()
                self.deadline += replays.LONGEST
                return False
        if iteration:
            self.slow.discard(site)
        return super().loop(site, iteration, frame)

    def end_loops(self) -> None:
        super().end_loops()
        self.ending -= self.slow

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
        start = time.process_time()
        first = replay(Plan())
        sites = frozenset(first.visited)
        if not first.complete and site is not None and hasattr(os, "fork"):
            self.slow = self.slow & self.running or {site}  # the outermost alone
        if not first.complete or (site is None and time.process_time() - start > QUICK):
            return False
        if any(sites <= step.sites for step in self.steps):
            return site in self.training
        name, where = "program", {}
        if site is not None:
            loop = TRACER.sites[site]
            where = place(loop.label, loop.node.lineno)
            name = getattr(loop.scope, "name", "training loop")
        if processor_time() - self.start > BUDGET:
            if site is None or not may_train(replay, first):
                return site in self.training
            because = f"the loops before it took over {BUDGET:g} s to check"
            return self._note(
                not_checked(name, because, "a file with this loop alone"), sites, where
            )
        inline = site is None and any(isinstance(s, ast.Module) for _, s, _ in self.unseen())
        for moves in [by_update, by_name] if inline else [by_update]:
            try:
                step = measure(replay, first, moves, whole=site is None)
                report = (
                    judge_step(step, name, processor_time() - self.start < BUDGET / 3)
                    if step
                    else None
                )
            except NotMeasured as reason:
                return self._note(not_checked(name, str(reason)), sites, where)
            if report is not None:
                self.steps.append(Watched(report, sites))
                return True
        return False

    def _note(self, unchecked: Report, sites: frozenset[int], where: dict[str, Any]) -> bool:
        unchecked.diagnosis = [replace(unchecked.diagnosis[0], **where)]
        self.steps.append(Watched(unchecked, sites))
        return True

    def noted_calls(self) -> list[Call]:
        """The first call of each of the student's functions, as examples of its arguments."""
        calls = []
        for function in gc.get_referrers(*self.calls) if self.calls else ():
            if isinstance(function, FunctionType) and function.__code__ in self.calls:
                code, given = function.__code__, self.calls[function.__code__]
                args = tuple(given[name] for name in code.co_varnames[: code.co_argcount])
                builds = code.co_name == "__init__"
                calls.append(
                    Call(type(args[0]), args[1:], {}) if builds else Call(function, args, {})
                )
        return calls

    def has_checked(self, function: FunctionType) -> bool:
        """Whether a step that got a verdict went through this function."""
        judged = (step for step in self.steps if step.report.verdict != "inconclusive")
        sites = (TRACER.sites[site] for step in judged for site in step.sites)
        return any(_is_code_of(function.__code__, site.label, site.scope) for site in sites)

    def is_the_step(self, function: FunctionType) -> bool:
        """Whether it holds a checked step's loop or update, so that a call of it adds nothing."""
        loops = (TRACER.sites[site] for site in self.training)
        if any(_is_code_of(function.__code__, loop.label, loop.scope) for loop in loops):
            return self.has_checked(function)
        tree = self.loader.trees.get(function.__code__.co_filename, ast.Module([], []))
        label, passes = function.__code__.co_filename, inline_backward_passes(tree)
        inline = any(_is_code_of(function.__code__, label, scope) for scope, _ in passes)
        return inline and function.__code__.co_name != "backward" and self.has_checked(function)

    def unseen(self) -> Iterator[tuple[str, ast.AST, ast.stmt]]:
        """The inline backward passes that no step went through, each with its first such line."""
        seen = {TRACER.sites[site].statement for step in self.steps for site in step.sites}
        for label in (piece.label for piece in self.loader.pieces if not piece.module):
            for scope, statements in inline_backward_passes(self.loader.trees[label]):
                if seen.isdisjoint(statements):
                    yield label, scope, statements[0]

    def left_out(self, found: Sequence[Found]) -> list[Report]:
        """A report on all that looks like a backward pass, and is in no step and not in `found`."""
        codes = [f.__code__ for each in found for f in each.functions]
        codes += [code for each in found for code in each.reached]
        places: list[tuple[str, ast.AST, ast.stmt]] = [
            (label, scope, statement)
            for label, scope, statement in self.unseen()
            if not any(_is_code_of(code, label, scope) for code in codes)
        ]
        if not (places or found or self.steps):
            trees = [(piece.label, self.loader.trees[piece.label]) for piece in self.loader.pieces]
            marks = [(label, tree, transposed_product(tree)) for label, tree in trees]
            places.extend([(label, tree, mark) for label, tree, mark in marks if mark][:1])
        reports = [self._not_run(*each) for each in places]
        # A block with a syntax error may be the training loop. If nothing else is there, it is.
        alone = not (reports or found or self.steps)
        for error, text in self.loader.unreadable:
            if not re.search(r"def \w*ward", text) and (alone or has_transposed_product(text)):
                reports.append(Report("program", "error", diagnosis=[error]))
        return reports

    def _not_run(self, label: str, scope: ast.AST, statement: ast.stmt) -> Report:
        name = getattr(scope, "name", "program" if isinstance(scope, ast.Module) else "loop")
        where = place(label, statement.lineno)
        causes = [finding for finding, _ in self.loader.failures]
        first, last = getattr(scope, "lineno", 1), getattr(scope, "end_lineno", 0)
        for cause in causes:
            inside = cause.cell == where["cell"] and first <= (cause.line or 0) <= last
            if inside and cause.exception in ("ValueError", "IndexError") and cause is causes[0]:
                return Report(name, "error", diagnosis=[cause])
        if causes:
            because = (
                f"the program does not get that far ({causes[0].location}: {causes[0].message})"
            )
            report = not_checked(name, because, "what that line needs, or a little made-up data")
        else:
            because = "this looks like a backward pass, but no training step was seen to use it"
            report = not_checked(name, because, "a loop that trains with it on a little data")
        report.diagnosis = [replace(report.diagnosis[0], **where)]
        return report

    def from_the_top(self, site: int | None) -> Replay:
        """Replays that run the file anew: for a whole program, and on systems with no fork."""

        def finish(result: Result) -> NoReturn:
            TRACER.listener = None
            raise Finished(result)

        def replay(plan: Plan) -> Result:
            stretch = Stretch(plan, site, finish)
            stretch.stops = self.training if site is None else set()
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


def _is_code_of(code: CodeType, label: str, scope: ast.AST) -> bool:
    if not isinstance(scope, ast.FunctionDef) or code.co_filename != label:
        return False
    return code.co_firstlineno == min([scope.lineno, *(d.lineno for d in scope.decorator_list)])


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
    watcher = Watcher(loader)
    loader.load(watcher, as_main=True)
    straight = any(isinstance(scope, ast.Module) for _, scope, _ in watcher.unseen())
    if straight or not (watcher.steps or watcher.cut):
        watcher.inspect(watcher.from_the_top(None), None)
    return watcher
