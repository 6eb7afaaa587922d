"""Trying a routine while watching how far it gets."""

import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import items_of
from scratchnet.gradcheck.student.discovery.routine import Invocation, Routine, run
from scratchnet.gradcheck.student.discovery.store import Path, Store, held, original
from scratchnet.gradcheck.student.discovery.survey import Namespace, is_own
from scratchnet.gradcheck.watching import watch

# Work is counted, not timed, so that a busy machine finds the same as an idle one.
LINES_IN_A_RUN = 100_000  # a convolution in seven loops needs 30,000; more is a training loop
LINES_IN_A_SEARCH = 600_000
LINES_TO_START = 300  # what a run costs before its first line
ENTRIES_FOR_A_LINE = 50  # copying this many costs as much as a line


class Exhausted(BaseException):
    """The search has done as much work as it may. No `except Exception` of a student's stops it."""


@dataclass
class Trial:
    """What happened in one run."""

    store: Store = field(default_factory=dict)
    error: BaseException | None = None
    slot: str = ""  # the last step that began
    lines: Counter[tuple[CodeType, int]] = field(default_factory=Counter)
    before: dict[str, dict[Path, Any]] = field(default_factory=dict)  # the arrays, at each step
    locals: dict[str, dict[str, Any]] = field(default_factory=dict)  # as each step returned

    def name(self, path: Path) -> str:
        """What the student called a value that a step returned."""
        value, local = original(self.store, path), self.locals.get(path[0], {})
        return next((name for name in reversed(local) if local[name] is value), "")

    def progress(self) -> tuple[int, int]:
        """How many lines were reached, and how far into the last of them."""
        first = self.error and (self.error.__context__ or self.error)  # it may be a second try
        place, instruction = first and first.__traceback__, 0
        while place:
            instruction = place.tb_lasti if is_own(place.tb_frame.f_code) else instruction
            place = place.tb_next
        return len(self.lines), instruction


def fingerprint(routine: Routine, upstream: Any = None) -> str:
    """The same for two routines that make the same calls on the same values."""

    def outline(value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            return [(key, outline(item)) for key, item in items_of(value)]
        if isinstance(value, np.ndarray):
            return value.shape, value.flat[:32].tobytes()
        return value if isinstance(value, int | float | str | None) else id(value)

    used = {path[:2] for step in routine.steps for path in step.paths}
    given = {k: v for k, v in routine.inputs.items() if ("in", k) in used or k == "self"}
    values = outline([given, upstream, {v.name: v.value for v in routine.variables}])
    head = routine.head if upstream else ""
    return repr((routine.steps, values, routine.outputs, routine.link, head))


def is_hopeless(error: BaseException | None) -> bool:
    """Whether no other input can mend this."""
    return type(error) in (NameError, ImportError, TimeoutError) or is_unwritten(error)


def is_unwritten(error: BaseException | None) -> bool:
    """Whether this comes from a starter, and not from code that refuses an option."""
    if not isinstance(error, NotImplementedError):
        return False
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    return not any(isinstance(c, str) and c.isidentifier() for c in frame.f_code.co_consts)


class Bench:
    """Runs routines on one namespace, within one allowance of work."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.allowance = LINES_IN_A_SEARCH
        self._trials: dict[str, Trial] = {}

    def spend(self, lines: int) -> None:
        self.allowance -= lines
        if self.allowance < 0:
            raise Exhausted

    def attempt(self, routine: Routine, upstream: Sequence[Any] = ()) -> Trial:
        """Run a routine. Whatever the student's code raises is returned.

        A backward pass that takes an upstream gradient is left out if there is none.
        """
        key = fingerprint(routine, upstream)
        if key not in self._trials:
            skipped = routine.takes_upstream and not upstream
            copies = None if skipped else [dy.copy()[()] for dy in upstream]
            self._trials[key] = self._watched(routine, copies)
        return self._trials[key]

    def _watched(self, routine: Routine, upstream: Sequence[Any] | None) -> Trial:
        trial, count = Trial(), 0

        def before(step: Invocation, store: Store) -> None:
            trial.slot, trial.store = step.slot, store
            shared = {name: self.namespace[name] for name in routine.shared}
            arrays = held(store | {"globals": shared})
            trial.before[step.slot] = {path: np.array(value) for path, value in arrays.items()}

        def on_line(frame: FrameType) -> None:
            nonlocal count
            trial.lines[frame.f_code, frame.f_lineno] += 1
            count += 1
            if count > LINES_IN_A_RUN:
                raise Exhausted

        def on_return(frame: FrameType, _result: Any) -> None:
            trial.locals[trial.slot] = dict(frame.f_locals)

        try:
            watch(
                lambda: run(routine, self.namespace, None, upstream, before),
                on_line=on_line,
                on_return=on_return,
                only=is_own,
            )
        except Exhausted:
            trial.error = TimeoutError("it runs for too long")
        except (Exception, SystemExit) as error:
            trial.error = error
        entries = sum(array.size for array in trial.before.get(trial.slot, {}).values())
        self.spend(LINES_TO_START + count + entries // ENTRIES_FOR_A_LINE)
        return trial
