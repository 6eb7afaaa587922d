"""Running an answer once on each of its examples, with no derivatives, to see how it behaves.

These run in the student's process, by way of `trial.Trial`, except when the student is debugging.
"""

import traceback
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from scratchnet.course.practice import exercise_or_practice
from scratchnet.gradcheck.student import Problem
from scratchnet.gradcheck.watching import count_lines, watch

FILE = "<answer>"

Crash = tuple[int, str, str]
"""The answer's line, the name of the exception, and its message."""


def first_crash(name: str, code: str, on_overflow: Any = "ignore") -> Crash | None:
    try:
        functions = load(code)
        with np.errstate(all="ignore", over=on_overflow):
            for stage in exercise_or_practice(name).stages:
                for args in stage.examples(np.random.default_rng(0)):
                    perform(stage, functions, args)
    except SyntaxError as error:
        return error.lineno or 0, "SyntaxError", str(error.msg)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = next((frame.lineno or 0 for frame in frames[::-1] if frame.filename == FILE), 0)
        return line, type(error).__name__, str(error)
    return None


def lines_run(name: str, code: str, side: int) -> int:
    """How many of the answer's lines are run for an image with this side."""
    exercise, functions = exercise_or_practice(name), load(code)
    return count_lines(
        lambda: perform(exercise.stages[0], functions, exercise.example_of_side(side)),
        only=lambda running: running.co_filename == FILE,
    )


def gradients_named(code: str, args: tuple[Any, ...], dy: np.ndarray) -> dict[str, np.ndarray]:
    """The numerical variables that `backward` has set by the time that it returns or raises."""
    variables: dict[str, Any] = {}
    with suppress(Exception), np.errstate(all="ignore"):  # the check reports it
        functions = load(code)
        _, cache = functions["forward"](*args)
        watch(
            lambda: functions["backward"](dy, cache),
            on_return=lambda frame, _: variables.update(frame.f_locals),
            only=lambda running: running is functions["backward"].__code__,
        )
    numbers = {k: v for k, v in variables.items() if isinstance(v, np.ndarray | float | int)}
    return {k: np.asarray(v) for k, v in numbers.items() if np.asarray(v).dtype.kind in "biuf"}


def load(code: str, file: str = FILE) -> dict[str, Any]:
    namespace: dict[str, Any] = {"__name__": "answer"}
    exec(compile(code, file, "exec", dont_inherit=True), namespace)
    return namespace


def perform(stage: Problem, functions: dict[str, Any], args: tuple[Any, ...]) -> None:
    first, *others = (functions[name] for name in stage.functions)
    results = stage.call(first, *deepcopy(args))
    for backward in others:
        *outputs, cache = results
        rng = np.random.default_rng(0)
        backward(*(rng.standard_normal(np.shape(output)) for output in outputs), cache)
