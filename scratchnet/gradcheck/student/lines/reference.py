"""The values that a reference works out on its way, for a student's to be compared with.

They are recorded in the checker's process, where several threads may be marking at once. So the
reference reports to hooks that are on in one thread only.
"""

import threading
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.recording.hooks import Hooks
from scratchnet.gradcheck.student.recording.live import rewriting
from scratchnet.gradcheck.student.recording.operations import is_real
from scratchnet.gradcheck.student.recording.rewriting import NAME, SITES
from scratchnet.gradcheck.student.recording.tape import Tape
from scratchnet.gradcheck.watching import PLUMBING, watch

MOST_VALUES, MOST_ENTRIES = 2000, 10_000  # more would cost time, and show nothing new


class Landmarks(NamedTuple):
    named: list[np.ndarray]  # what a statement worked out
    passing: list[np.ndarray]  # what a part of one did


class _OneThreadsHooks(Hooks, threading.local):
    pass


_HOOKS, _ONE_AT_A_TIME = _OneThreadsHooks(), threading.Lock()


def landmarks_of(run: Callable[[], Any]) -> Landmarks:
    """The values of one call of a reference."""
    codes: set[CodeType] = set()
    named, tape = [], Tape()

    def enlist(frame: FrameType) -> None:
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] not in PLUMBING and ".gradcheck" not in module:
            codes.add(frame.f_code)
            frame.f_builtins[NAME] = _HOOKS

    def note(site: int, value: Any) -> Any:
        if SITES[site].hook != "argument" and _is_small(value):
            named.append(np.array(value, float))
        return value

    with _ONE_AT_A_TIME:
        watch(run, on_call=enlist)
        with rewriting(codes), _HOOKS.heard_by(None, tape), _HOOKS.inspecting(note):
            run()
    passing = [np.array(each.value, float) for each in tape.operations if _is_small(each.value)]
    return Landmarks(_distinct(named), _distinct(passing))


def _is_small(value: Any) -> bool:
    return is_real(value) and 0 < np.size(value) <= MOST_ENTRIES


def _distinct(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return list({(array.shape, array.tobytes()): array for array in arrays}.values())[:MOST_VALUES]
