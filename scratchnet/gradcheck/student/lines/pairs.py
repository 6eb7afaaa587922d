"""Naming the wrong line of a forward and backward pair that has failed its check."""

import ast
import builtins
import gc
import linecache
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.report import Finding, Report
from scratchnet.gradcheck.student.lines import blame
from scratchnet.gradcheck.student.lines.recording import (
    Change,
    Edit,
    Nudge,
    Outcome,
    Recorder,
    direction,
)
from scratchnet.gradcheck.student.tracing import NAME, TRACER, is_traced, traced

MOST_LINES = 30_000  # in one pass. The search takes some hundred passes
STEP, AGREEMENT = 1e-6, 1e-4  # for sifting edits. The one that is left gets the full check


def located(report: Report, pair: Pair) -> Report:
    """The report on a pair in this process, with the line of its first mistake."""
    if report.verdict == "fail" and report.diagnosis:
        verdicts = {argument.name: argument.verdict for argument in report.arguments}
        report.diagnosis[0] = locate(report.diagnosis[0], pair, verdicts)
    return report


def locate(finding: Finding, pair: Pair, verdicts: Mapping[str, str]) -> Finding:
    """`finding` with its line, if that can be found. `verdicts` are those of the pair's leaves.

    An edit is offered only if the pair then passes its whole check, and agrees at other inputs too.
    """
    if pair.on_a_gpu():  # its values could be neither recorded nor nudged
        return finding
    leaves = pair.leaves()
    active = [k for k, leaf in enumerate(leaves) if verdicts.get(leaf.name) in ("pass", "fail")]
    try:
        here = Probe(pair, active)
        functions, cost = _functions_that_run(here.gradients)
    except Exception:  # not every function takes float64
        return finding
    if cost > MOST_LINES or not functions:
        return finding
    # On a kink or a tie the probe's slopes say nothing, and only the whole check can.
    agreeing = here.agreeing()
    wanted = agreeing | {name for name in here.slopes if verdicts[name] == "fail"}
    if wanted == agreeing:
        return finding  # the values are right, and the fault is in how they are handled
    elsewhere = Probe(pair, active, here.x * (1 + 0.2 * direction(1, here.x.shape).clip(-2, 2)))
    finite = {name for name in wanted if np.isfinite(elsewhere.slopes[name])}

    def experiment(change: Change) -> Outcome:
        with TRACER.heard_by(Recorder(False, change if isinstance(change, Nudge) else None)):
            loss = here.loss(here.x)
        with TRACER.heard_by(seen := Recorder(change is None, change)), suppress(Exception):
            return Outcome(loss, here.gradients(), seen.values(), [*seen.visited], seen.survivors())
        return Outcome(loss, {}, {}, [], seen.survivors())

    def mends(edit: Edit) -> bool:
        TRACER.replace(edit.site, edit.expression)
        try:
            if not (here.agreeing() >= wanted and here.loss(here.x) == here.value):
                return False
            if not elsewhere.agreeing() >= finite:
                return False
            # It must not pass by giving fewer gradients, or by a habit that is only tolerated.
            pair.select([], False)
            report = judge("", pair, explain=False)
            passed = sum(argument.verdict == "pass" for argument in report.arguments)
            excused = any(caution.kind in ("scaled", "clipped") for caution in report.cautions)
            return bool(report) and passed >= len(active) and not excused
        except Exception:
            return False
        finally:
            TRACER.replace()
            pair.select(active, True)

    with _tracing(functions), np.errstate(all="ignore"):
        return blame(finding, experiment, verdicts, mends)


class Probe:
    """A quick test of a pair at one point: one upstream gradient, one direction for each array."""

    def __init__(self, pair: Pair, active: list[int], x: np.ndarray | None = None) -> None:
        pair.select(active, True)
        self.pair, self.leaves = pair, {k: pair.leaves()[k] for k in active}
        parts = [np.ravel(leaf.value) for leaf in self.leaves.values()]
        self.x = np.concatenate(parts, dtype=np.float64) if x is None else x
        given = np.concatenate(parts, dtype=np.float64)
        self.dy = direction(0, (1, sum(value.size for value in pair.values(given))))
        self.dy = self.dy if self.dy.size > 1 else np.ones((1, 1))  # a loss's own gradients
        self.value, self.along, self.slopes = self.loss(self.x), {}, {}
        start = 0
        for leaf, part in zip(self.leaves.values(), parts, strict=True):
            self.along[leaf.name], step = direction(start + 2, part.shape), np.zeros(self.x.size)
            step[start : start + part.size] = STEP * self.along[leaf.name]
            self.slopes[leaf.name] = (
                (self.loss(self.x + step) - self.loss(self.x - step)) / STEP / 2
            )
            start += part.size

    def loss(self, x: np.ndarray) -> float:
        return float(self.pair.outputs(x[None], self.dy.size)[0] @ self.dy[0])

    def gradients(self) -> dict[str, Any]:
        found = self.pair.gradients(self.x, self.dy)[0]
        return {leaf.name: found[k] for k, leaf in self.leaves.items()}

    def agreeing(self) -> set[str]:
        """The names of the arrays whose gradient has the right shape, and the measured slope."""
        found = self.gradients()
        return {
            name
            for name, shape in ((leaf.name, np.shape(leaf.value)) for leaf in self.leaves.values())
            if isinstance(gradient := found[name], np.ndarray)
            and gradient.shape in (shape, np.squeeze(np.empty(shape)).shape)
            and abs(gradient.ravel() @ self.along[name] - self.slopes[name])
            <= AGREEMENT * np.linalg.norm(gradient) + 1e-8
        }


def _functions_that_run(run: Callable[[], object]) -> tuple[set[CodeType], int]:
    """The code that is neither installed nor the checker's, and how many of its lines ran."""
    installed = tuple({*sysconfig.get_paths().values(), str(Path(__file__).parents[3]), "<frozen"})
    codes, lines = set(), 300  # the checker's own share of a call

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        if frame.f_code.co_filename.startswith(installed):
            return None
        codes.add(frame.f_code)
        lines += event == "line"
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        run()
    finally:
        sys.settrace(earlier)
    return {code for code in codes if linecache.getlines(code.co_filename)}, lines


@contextmanager
def _tracing(codes: set[CodeType]) -> Iterator[None]:
    """Have these functions report their values. Those that the loader ran do so already."""
    plain = [code for code in codes if not is_traced(code)]
    functions = (
        [f for f in gc.get_referrers(*plain) if isinstance(f, FunctionType)] if plain else []
    )
    originals = {function: function.__code__ for function in functions}
    sites = len(TRACER.sites)
    twins = {label: _traced_codes(label) for label in {code.co_filename for code in plain}}
    try:
        for function, code in originals.items():
            twin = twins[code.co_filename].get((code.co_qualname, code.co_firstlineno))
            if twin and twin.co_freevars == code.co_freevars:
                setattr(builtins, NAME, TRACER)
                function.__code__ = twin
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code
        vars(builtins).pop(NAME, None)
        del TRACER.sites[sites:]


def _traced_codes(label: str) -> dict[tuple[str, int], CodeType]:
    """The traced twin of every function in a file or a cell, by its name and first line."""
    try:
        tree = ast.parse("".join(linecache.getlines(label)))
        waiting = [compile(traced(node, tree, label), label, "exec") for node in tree.body]
    except SyntaxError:
        return {}
    found = {}
    while waiting:
        code = waiting.pop()
        found[code.co_qualname, code.co_firstlineno] = code
        waiting += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found
