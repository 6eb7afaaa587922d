"""Trying a plan while watching how far it gets, and mending the inputs until it runs."""

import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import numpy as np

from scratchnet.gradcheck.student.discovery.inputs import Choice, Key, Recipe
from scratchnet.gradcheck.student.discovery.names import LAYERS, SETTINGS, role, says
from scratchnet.gradcheck.student.discovery.plan import Path, Plan, Step, Store, run, walk
from scratchnet.gradcheck.student.discovery.survey import Namespace, is_own

# Work is counted, not timed, so that a busy machine finds the same as an idle one.
LINES_IN_A_RUN = 100_000  # a convolution in seven loops needs 30,000; more is a training loop
LINES_IN_A_SEARCH = 600_000
LINES_TO_START = 300  # what a run costs before its first line


class Exhausted(BaseException):
    """The search has done as much work as it may. No `except Exception` of a student's stops it."""


@dataclass
class Trial:
    """What happened in one run."""

    store: Store = field(default_factory=dict)
    error: BaseException | None = None
    slot: str = ""  # the last step that began
    lines: set[tuple[CodeType, int]] = field(default_factory=set)
    before: dict[str, dict[Path, Any]] = field(default_factory=dict)  # the arrays, at each step
    locals: dict[str, dict[str, Any]] = field(default_factory=dict)  # as each step returned

    def name(self, slot: str, value: Any) -> str:
        """What the student called a value that a step returned."""
        return next((k for k, v in reversed(self.locals.get(slot, {}).items()) if v is value), "")

    def progress(self) -> tuple[int, int]:
        """How many lines were reached, and how far into the last of them."""
        place, instruction = self.error and self.error.__traceback__, 0
        while place:
            instruction = place.tb_lasti if is_own(place.tb_frame.f_code) else instruction
            place = place.tb_next
        return len(self.lines), instruction


def held(store: Store) -> Iterator[tuple[Path, Any]]:
    """The floats in the inputs, the object and the global variables."""
    for root in "in", "self", "globals":
        for path, value in walk(store[root], (root,)):
            if path[:2] != ("in", "self"):
                yield path, value


def fingerprint(plan: Plan, upstream: Any = None) -> str:
    """The same for two plans that make the same calls on the same values."""

    def outline(value: Any) -> Any:
        if isinstance(value, dict | list | tuple):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return [(key, outline(item)) for key, item in items]
        if isinstance(value, np.ndarray):
            return value.shape, value.flat[:32].tobytes()
        return value if isinstance(value, int | float | str | None) else id(value)

    used = {path[:2] for step in plan.steps for path in [*step.args, *step.kwargs.values()]}
    given = {k: v for k, v in plan.inputs.items() if ("in", k) in used or k == "self"}
    variables = [variable.name for variable in plan.variables]
    head = plan.head if upstream else ""
    return repr((plan.steps, outline([given, upstream]), variables, plan.outputs, plan.link, head))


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
    """Runs plans on one namespace, within one allowance of work."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.allowance = LINES_IN_A_SEARCH
        self._trials: dict[str, Trial] = {}

    def spend(self, lines: int) -> None:
        self.allowance -= lines
        if self.allowance < 0:
            raise Exhausted

    def attempt(self, plan: Plan, upstream: Sequence[Any] | None = None) -> Trial:
        """Run a plan. Whatever the student's code raises is returned."""
        key = fingerprint(plan, upstream)
        if key not in self._trials:
            self._trials[key] = self._watched(plan, upstream and [dy.copy()[()] for dy in upstream])
        return self._trials[key]

    def _watched(self, plan: Plan, upstream: Sequence[Any] | None) -> Trial:
        trial, count, outer = Trial(), 0, sys.gettrace()

        def watch(step: Step, store: Store) -> None:
            trial.slot, trial.store = step.slot, store
            shared = {name: self.namespace[name] for name in plan.shared}
            trial.before[step.slot] = {p: np.array(v) for p, v in held(store | {"globals": shared})}

        def trace(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal count
            if event == "line":
                trial.lines.add((frame.f_code, frame.f_lineno))
                if (count := count + 1) > LINES_IN_A_RUN:
                    raise Exhausted
            elif event == "return":
                trial.locals[trial.slot] = dict(frame.f_locals)
            return trace if event != "call" or is_own(frame.f_code) else None

        sys.settrace(trace)
        try:
            run(plan, self.namespace, None, upstream, watch)
        except Exhausted:
            trial.error = TimeoutError("it runs for too long")
        except (Exception, SystemExit) as error:
            trial.error = error
        finally:
            sys.settrace(outer)
        arrays = trial.before.get(trial.slot, {}).values()
        self.spend(LINES_TO_START + count + sum(array.size for array in arrays) // 50)
        return trial


def climb(
    recipe: Recipe,
    attempt: Callable[[Recipe], Trial],
    options: Callable[[Key], list[Choice]],
    mend: bool,
) -> tuple[Recipe, Trial]:
    """Add what is asked for. To `mend`, also keep making the one change that gets furthest."""
    trial = attempt(recipe)
    while trial.error and not is_hopeless(trial.error):
        if grown := _grown(recipe, trial, options):
            recipe, trial = grown, attempt(grown)
            continue
        best = recipe, trial
        for other in _changes(recipe, trial, options) if mend else ():
            other, result = climb(other, attempt, options, mend=False)
            if not result.error:
                return other, result
            if result.progress() > best[1].progress():
                best = other, result
        if best[1] is trial:
            break
        recipe, trial = best
    return recipe, trial


def _grown(recipe: Recipe, trial: Trial, options: Callable[[Key], list[Choice]]) -> Recipe | None:
    """A dict gets the keys that the code asks for, and the object the attributes."""
    error, keys = trial.error, list[Key]()
    if isinstance(error, KeyError) and error.args and isinstance(error.args[0], str):
        keys = [(*key, error.args[0]) for key, c in recipe.choices.items() if c.kind == "dict"]
    elif isinstance(error, AttributeError) and error.obj is trial.store.get("self", trial):
        wanted = error.name and (says(error.name, LAYERS) or role(error.name) in SETTINGS)
        keys = [(f"self.{error.name}",)] if wanted else []
    key = next((key for key in keys if key not in recipe.choices and options(key)), None)
    return recipe.choosing(key, options(key)[0]) if key else None


def _changes(
    recipe: Recipe, trial: Trial, options: Callable[[Key], list[Choice]]
) -> Iterator[Recipe]:
    for key in reversed(recipe.choices):  # data comes first, and is the last thing to give up
        if recipe.choices[key].kind != "dict" or not any(k[:-1] == key for k in recipe.choices):
            yield from (recipe.choosing(key, c) for c in options(key) if c != recipe.choices[key])
    # Sizes that are written into the code show in NumPy's complaint.
    arrays = trial.before.get(trial.slot, {}).items()
    ours = {size for path, array in arrays if path[0] == "in" for size in array.shape}
    theirs = {size for path, array in arrays if path[0] != "in" for size in array.shape}
    for size in dict.fromkeys(map(int, re.findall(r"\b\d{1,4}\b", str(trial.error)))):
        for letter in "DMCN" if size > 1 and size not in ours - theirs else "":
            clashes = {other: 9 for other in "NDM" if recipe.sizes[other] == size}
            yield Recipe(recipe.choices, recipe.sizes | clashes | {letter: size})
