"""Looking inside a call: how much work it is, whose methods run, and what a guard changes."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

LARGEST_GUARD = 1e-3  # a constant above this is part of the mathematics
PLUMBING = {"numpy", "cupy", *sys.stdlib_module_names}


class Trace(NamedTuple):
    result: Any
    lines: int  # of Python that ran. Unlike a time, this does not depend on the machine's load
    objects: dict[int, Any]  # each `self`, by its id, other than those of Python and NumPy


def traced(call: Callable[[], Any]) -> Trace:
    """Run `call`, and say what ran."""
    lines, objects = 0, {}

    def note(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal lines
        lines += 1
        if event == "call" and frame.f_code.co_varnames[:1] == ("self",):
            module, owner = str(frame.f_globals.get("__name__")), frame.f_locals.get("self")
            if module.partition(".")[0] not in PLUMBING and not module.startswith(__package__):
                objects[id(owner)] = owner
        return note

    before = sys.gettrace()
    sys.settrace(note)
    try:
        result = call()
    finally:
        sys.settrace(before)
    return Trace(result, lines, objects)


@contextmanager
def unguarded(guard: float | None) -> Iterator[None]:
    """In this thread, `np.log(p + guard)` and `np.log(np.clip(p, 1e-7, 1))` compute log(p)."""
    if guard is None:
        yield
        return
    log, clip, thread = np.log, np.clip, threading.get_ident()

    def plain_log(a: Any, *args: Any, **options: Any) -> Any:
        ours = threading.get_ident() == thread
        return log(np.subtract(a, guard) if ours else a, *args, **options)

    def plain_clip(a: Any, *args: Any, **options: Any) -> Any:
        low: Any = args[0] if args else options.get("a_min")
        ours = threading.get_ident() == thread and isinstance(low, float | np.floating)
        return a if ours and 0 < low <= LARGEST_GUARD else clip(a, *args, **options)

    vars(np).update(log=plain_log, clip=plain_clip)
    try:
        yield
    finally:
        vars(np).update(log=log, clip=clip)
