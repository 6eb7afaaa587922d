"""Judging one of a student's answers, against a problem or on the student's own example."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, cast

import numpy as np

from scratchnet.gradcheck.judge import NO_INPUTS, judge, unchecked
from scratchnet.gradcheck.pair import Pair
from scratchnet.gradcheck.report import Finding, Report
from scratchnet.gradcheck.student import values
from scratchnet.gradcheck.student.problem import Problem, pair_names
from scratchnet.gradcheck.student.process import RemotePair, StudentError, StudentProcess

SEEDS = 3  # a mistake that one draw of an example happens to miss, the next may show


def check_problem(process: StudentProcess, problem: Problem) -> Report:
    """The report on the student's answer to `problem`. Whatever their code does, this returns."""

    def reports() -> Iterator[Report]:
        for name in problem.functions:
            if not (
                problem.forward_given and name.endswith("forward") and name in process.functions
            ):
                process.require(name)
        for args in problem.examples(np.random.default_rng(0)):
            check = _check_function if problem.form == "function" else _check_pair
            report = check(process, problem, args)
            report.inputs = _summary(process, problem.functions[0], args)
            yield report

    return _decide(process, problem.name or "forward", reports, problem.convention)


def check_example(process: StudentProcess, name: str, example: str, loss: bool = False) -> Report:
    """The report on a pair that is checked against its own forward pass, on its own `example`."""
    forward, backward = (name, None) if loss else pair_names(name)

    def reports() -> Iterator[Report]:
        for function in filter(None, [forward, backward]):
            process.require(function)
        takes = [parameter for parameter, _ in process.functions[forward].parameters]
        shared = [c for c in process.constants.get("CONSTANTS", []) if c in takes]
        constants = process.constants.get(f"{name.upper()}_CONSTANTS", shared)
        for seed in range(SEEDS):
            args = process.request("example", example, seed)
            fixed = range(1, len(takes)) if loss else constants
            pair = RemotePair(process, forward, backward, args, fixed)
            _refuse_library(process, pair, [backward or forward])
            report = judge(name or "forward", cast(Pair, pair))
            report.inputs = f"the file's own {example}"
            yield report
            if sum(np.size(leaf.value) for leaf in pair.leaves()) > 120 * (SEEDS - seed - 1):
                return  # a large example has had chances enough

    return _decide(process, name or "forward", reports, "")


def failure(name: str, error: StudentError) -> Report:
    """The report on code that could not run, or is not there."""
    return Report(name, error.verdict, diagnosis=[Finding(error.verdict, str(error))])


def _decide(
    process: StudentProcess, name: str, reports: Callable[[], Iterable[Report]], convention: str
) -> Report:
    """Go through the examples until a failure has been explained, and return the worst report."""
    seen: list[Report] = []
    try:
        process.renew()
        for report in reports():
            if report.verdict == "fail" and report.diagnosis[0].kind != "unknown":
                return report
            seen.append(report)
    except StudentError as error:
        seen.append(failure(name, error))
        if convention and error.verdict == "error" and "Error: " in str(error):
            seen[-1].diagnosis.append(Finding("convention", convention))
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        message = f"The checker could not use what the code gave it ({error!r})."
        seen.append(failure(name, StudentError(message[:500])))
    order = ["fail", "error", "missing", "inconclusive", "pass"]
    report = min(seen, key=lambda report: order.index(report.verdict))
    if report and len(seen) > 1:
        report.inputs += f", and {len(seen) - 1} more like it"
    return report


def _check_pair(process: StudentProcess, problem: Problem, args: tuple[Any, ...]) -> Report:
    name, forward = problem.name or "forward", problem.functions[0]
    backward = problem.functions[1] if problem.form == "pair" else None
    constants = problem.constants if backward else range(1, len(args))
    pair = RemotePair(process, forward, backward, args, constants)
    yours = pair.values(NO_INPUTS)
    truths = [Pair(f, None, args, constants) for f in [problem.reference, *problem.variants]]
    distances = [values.distance(yours, truth.values(NO_INPUTS)) for truth in truths]
    if min(distances) > values.CLOSE:
        what = values.describe("out" if backward else "loss", yours, truths[0].values(NO_INPUTS))
        message = f"{forward} is not right yet, so the gradients were not checked. {what}"
        finding = Finding("wrong_value", f"{message} {problem.convention}".strip())
        return unchecked(name, pair.leaves(), "fail", finding)
    forbidden = [*problem.functions, *problem.forbidden]
    if problem.forward_given:
        forbidden = [function for function in forbidden if not function.endswith("forward")]
    _refuse_library(process, pair, forbidden)
    # A forward pass that is a little off, as in float32, may have slopes that are a little off.
    truth, slack = truths[int(np.argmin(distances))], 100 * min(distances)
    return judge(name, cast(Pair, pair), truth, slack)


def _check_function(process: StudentProcess, problem: Problem, args: tuple[Any, ...]) -> Report:
    name = problem.name
    yours = process.call(name, *args)
    called = process.request("library_calls", "call", [name, list(args), False])
    _refuse(called, [name, *problem.forbidden])
    answers = [f(*deepcopy(args)) for f in [problem.reference, *problem.variants]]
    with np.errstate(all="ignore"):
        if any(values.distance(yours, answer) <= values.CLOSE for answer in answers):
            return Report(name, "pass")
        message = f"{values.describe('result', yours, answers[0])} {problem.convention}".strip()
    return Report(name, "fail", diagnosis=[Finding("wrong_value", message)])


def _refuse_library(process: StudentProcess, pair: RemotePair, forbidden: Sequence[str]) -> None:
    dy = np.ones((1, sum(value.size for value in pair.values(NO_INPUTS))))
    _refuse(process.request("library_calls", "ask_pair", ["gradients", [NO_INPUTS, dy]]), forbidden)


def _refuse(called: list[str], forbidden: Sequence[str]) -> None:
    for name in forbidden:
        if name in called and name not in ("forward", "backward"):
            raise StudentError(f"This answer calls scratchnet's {name}. Write your own.", "missing")


def _summary(process: StudentProcess, function: str, args: tuple[Any, ...]) -> str:
    """ "x (5, 4), stride=2"."""
    parts = []
    for (name, _), arg in zip(process.functions[function].parameters, args, strict=False):
        if isinstance(arg, np.ndarray):
            parts.append(f"{name} {arg.shape}")
        elif isinstance(arg, int | float | str):
            parts.append(f"{name}={arg!r}")
    return ", ".join(parts)
