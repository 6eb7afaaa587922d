"""Looking inside a call: what runs, how much work it is, and what a guard changes."""

import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, TypeVar

import numpy as np

LARGEST_GUARD = 1e-3  # a constant above this is part of the mathematics
PLUMBING = {"numpy", "cupy", *sys.stdlib_module_names}

Result = TypeVar("Result")


def watch(
    run: Callable[[], Result],
    *,
    on_call: Callable[[FrameType], object] | None = None,
    on_line: Callable[[FrameType], object] | None = None,
    on_return: Callable[[FrameType, Any], object] | None = None,
    only: Callable[[CodeType], bool] | None = None,
) -> Result:
    """Return `run()`, and report on the Python functions that run in this thread meanwhile.

        lines = []
        watch(train, on_line=lambda frame: lines.append(frame.f_lineno), only=is_the_students)

    `on_line` comes before its line runs. `on_return` is also given the result, which is None if
    the function raised. Code that `only` refuses is not reported, but what it calls may be.
    An exception from a callback is raised in the watched code, and ends the watching.
    An inner `watch` replaces an outer one, or a debugger, until it returns.
    """

    def entered(frame: FrameType, _event: str, _value: Any) -> Any:
        if only and not only(frame.f_code):
            return None
        if on_call:
            on_call(frame)
        frame.f_trace_lines = on_line is not None
        return inside

    def inside(frame: FrameType, event: str, value: Any) -> Any:
        if event == "line" and on_line:
            on_line(frame)
        elif event == "return" and on_return:
            on_return(frame, value)
        return inside

    before = sys.gettrace()
    sys.settrace(entered)
    try:
        return run()
    finally:
        sys.settrace(before)


def count_lines(run: Callable[[], object], only: Callable[[CodeType], bool] | None = None) -> int:
    """The lines of Python that `run` takes. Unlike a time, this ignores the machine's load."""
    counter = itertools.count()
    watch(run, on_line=lambda _: next(counter), only=only)
    return next(counter)


def with_owners(run: Callable[[], Result]) -> tuple[Result, dict[int, Any]]:
    """The result, and by id each object whose methods ran, other than Python's and NumPy's."""
    owners = {}

    def note(frame: FrameType) -> None:
        if frame.f_code.co_varnames[:1] == ("self",):
            module, owner = str(frame.f_globals.get("__name__")), frame.f_locals.get("self")
            if module.partition(".")[0] not in PLUMBING and not module.startswith(__package__):
                owners[id(owner)] = owner

    return watch(run, on_call=note), owners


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
