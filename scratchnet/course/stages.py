"""Checking an answer to an exercise, one stage after another, up to the first that is wrong."""

import os
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from scratchnet.course.catalogue import Exercise
from scratchnet.gradcheck.pair import Function
from scratchnet.gradcheck.report import Finding, Report
from scratchnet.gradcheck.student import (
    FileReport,
    Limits,
    Problem,
    StudentError,
    StudentProcess,
    check_problem,
)
from scratchnet.gradcheck.student.answers import failure
from scratchnet.gradcheck.student.files import run_file
from scratchnet.gradcheck.student.problem import Examples
from scratchnet.gradcheck.student.values import CLOSE, describe, distance

HOOK = Path(__file__).with_name("hook.py")


@dataclass(frozen=True)
class Values:
    """A stage in which the results of one function are compared with those of the solution.

    Attributes:
        solution: the right function. The student's has the same name.
        examples: gives a list of argument tuples, simplest first.
        returns: what the feedback calls each result.
        call: `call(function, *example)` gives the results. It runs beside the function, in the
            student's process, so it can pass what cannot be sent there, such as another function.
        inputs: what the feedback calls each part of an example.
        mistakes: wrong functions that students often write, each under what to say about it.
        in_place: the function may change its arguments, as an optimiser's step may.
        convention: said when the answer is wrong in some other way.
        forbidden: library functions that the answer may not call, besides that of its own name.
    """

    solution: Function
    examples: Examples
    returns: Sequence[str]
    call: Function
    inputs: Sequence[str]
    mistakes: Mapping[str, Function]
    in_place: bool
    convention: str
    forbidden: Sequence[str]

    @property
    def name(self) -> str:
        return self.solution.__name__

    @property
    def functions(self) -> tuple[str, ...]:
        return (self.name,)


Stage: TypeAlias = Problem | Values


def check_exercise(
    exercise: Exercise, path: str | os.PathLike[str], limits: Limits | None = None
) -> FileReport:
    """Run the file in a process of its own. Every report but the last is a pass."""

    def work(process: StudentProcess) -> list[Report]:
        reports = []
        for number, stage in enumerate(exercise.stages):
            if isinstance(stage, Problem):
                reports.append(_check_gradients(process, stage))
            else:
                reports.append(_check_values(process, stage, [exercise.name, number]))
            if not reports[-1]:
                break
        return reports

    if not os.path.lexists(path):
        message = (
            f"{exercise.file} is not there. To add it:\nscratchnet learn reset {exercise.name}"
        )
        return FileReport(str(path), [failure(exercise.name, StudentError(message, "missing"))])
    return run_file(path, limits, [exercise.name], work)


def _check_gradients(process: StudentProcess, stage: Problem) -> Report:
    report = check_problem(process, stage)
    # An exercise decides which arguments need a gradient, so a student cannot declare constants.
    report.diagnosis = [
        Finding(f.kind, re.sub(r" If \S+ is data that needs none.*", "", f.message))
        for f in report.diagnosis
    ]
    return report


def _check_values(process: StudentProcess, stage: Values, address: list[Any]) -> Report:
    inputs = ""
    try:
        process.renew()
        process.require(stage.name)
        process.request("load", str(HOOK))
        for args in stage.examples(np.random.default_rng(0)):
            inputs = _summary(stage.inputs, args)
            request = ["_course_probe", [*address, args], False]
            yours, changed, complaint = process.request("call", *request)
            called = process.request("library_calls", "call", request)
            if borrowed := [name for name in (stage.name, *stage.forbidden) if name in called]:
                message = f"This answer calls scratchnet's {borrowed[0]}. Write your own."
                raise StudentError(message, "missing")
            if finding := _fault(stage, args, yours, changed, complaint):
                return Report(stage.name, "fail", diagnosis=[finding], inputs=inputs)
    except StudentError as error:
        report = failure(stage.name, error)
        if error.verdict == "error":
            report.inputs = inputs
            if stage.convention:
                report.diagnosis.append(Finding("convention", stage.convention))
        return report
    except (TypeError, ValueError, LookupError) as error:
        message = f"The checker could not use what the code gave it ({error!r})."
        return failure(stage.name, StudentError(message[:500]))
    return Report(stage.name, "pass")


def _fault(
    stage: Values, args: tuple[Any, ...], yours: Any, changed: bool, complaint: str
) -> Finding | None:
    if complaint:
        return Finding("wrong_value", str(complaint)[:500])
    expected = stage.call(stage.solution, *deepcopy(args))
    with np.errstate(all="ignore"):
        if distance(yours, expected) > CLOSE:
            what = _difference(stage.returns, yours, expected)
            return Finding("wrong_value", f"{what} {_advice(stage, args, yours)}".strip())
    if changed and not stage.in_place:
        message = f"{stage.name} changes an array that it is given, which its caller still needs."
        return Finding("state", f"{message} Look for +=, -= or x[...] =, and work on a copy.")
    return None


def _difference(names: Sequence[str], yours: Any, expected: Any) -> str:
    if yours is None:
        return f"The function returns None. Is there a `return`? Expected: {', '.join(names)}."
    if len(names) == 1:
        yours, expected = [yours], [expected]
    elif not isinstance(yours, tuple | list) or len(yours) != len(names):
        return describe(f"the result ({', '.join(names)})", yours, expected)
    k = next(k for k in range(len(names)) if distance(yours[k], expected[k]) > CLOSE)
    text = describe(names[k], yours[k], expected[k])
    return f"T{text[1:]}" if text.startswith("the ") else text


def _advice(stage: Values, args: tuple[Any, ...], yours: Any) -> str:
    for message, wrong in stage.mistakes.items():
        if distance(yours, stage.call(wrong, *deepcopy(args))) <= CLOSE:
            return message
    return stage.convention


def _summary(names: Sequence[str], args: tuple[Any, ...]) -> str:
    """ "x (5, 4), stride=2"."""
    parts = []
    for name, arg in zip(names, args, strict=False):
        if isinstance(arg, np.ndarray):
            dtype = " float32" if arg.dtype == np.float32 else ""
            parts.append(f"{name} {arg.shape}{dtype}")
        elif len(text := f"{arg:.6g}" if isinstance(arg, float) else repr(arg)) < 40:
            parts.append(f"{name}={text}")
    return ", ".join(parts)
