"""Finding the calls behind a suspect value.

A function that gives a right value for one call and a suspect one for another may be right itself.
It may have been handed the wrong gradient or the wrong array, and then the call is the mistake.
"""

import sys
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from types import FrameType
from typing import Any

import numpy as np

from scratchnet.gradcheck.numeric.quick import agrees
from scratchnet.gradcheck.student.lines.departure import CLOSE, Value
from scratchnet.gradcheck.student.recording.hooks import HOOKS, is_rewritten
from scratchnet.gradcheck.student.recording.operations import is_real
from scratchnet.gradcheck.student.recording.rewriting import SITES

MOST_STACKS = 5_000  # for one site. A loop over single numbers may pass it millions of times

Stack = list[tuple[FrameType, int]]  # the student's frames with their lines, the innermost first


def callers(suspect: Sequence[Value], run: Callable[[], Any]) -> list[int]:
    """The sites of the calls that lead to these values, and not to all others of their sites."""
    stacks, leading = defaultdict[int, list[Stack]](list), list[tuple[int, Stack]]()

    def note(site: int, value: Any) -> Any:
        arrays = [each.array for each in suspect if each.site == site]
        if arrays and len(stacks[site]) < MOST_STACKS:
            frames = traceback.walk_stack(sys._getframe())
            stacks[site].append([both for both in frames if is_rewritten(both[0].f_code)])
            if not is_real(value) or any(agrees(np.asarray(value), a, CLOSE) for a in arrays):
                leading.append((site, stacks[site][-1]))
        return value

    with suppress(Exception), HOOKS.inspecting(note):
        if suspect:
            run()
    shared = {site: _frames_of_all(each) for site, each in stacks.items()}
    lines = {
        (frame.f_code.co_filename, line)
        for site, stack in leading
        for (inner, _), (frame, line) in pairwise(stack)
        if inner not in shared[site]
    }
    return [site for line in sorted(lines) for site in _site_at(*line)]


def _frames_of_all(stacks: list[Stack]) -> set[FrameType]:
    """Of a single call, these are all but the function's own."""
    frames = [{frame for frame, _ in stack} for stack in stacks]
    return set.intersection(*frames) if len(stacks) > 1 else frames[0] - {stacks[0][0][0]}


def _site_at(label: str, line: int) -> list[int]:
    """The outermost call on a line, if that was rewritten."""
    return [
        number
        for number, site in enumerate(SITES)
        if site.hook == "callee" and site.label == label
        if site.node.lineno <= line <= site.node.end_lineno
    ][-1:]
