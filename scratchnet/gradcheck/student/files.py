"""Checking a whole file: finding what is in it, and gathering the reports."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scratchnet.errors import InputError
from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.report import Finding, Report, merged, printable, worst
from scratchnet.gradcheck.student.answers import (
    check_problem,
    explained,
    failure,
    remote_pair,
    settles,
    worst_report,
)
from scratchnet.gradcheck.student.confinement.scratch import project_root
from scratchnet.gradcheck.student.library import OPS, library_name, library_problem
from scratchnet.gradcheck.student.problem import Problem, pair_names
from scratchnet.gradcheck.student.process import Limits, StudentError, StudentProcess
from scratchnet.gradcheck.student.source import read_pieces

NOTHING = (
    "defines no forward and backward pair. Write forward(*args), backward(dout, cache) and"
    " example(rng), or pairs such as dense_forward and dense_backward."
)


@dataclass
class FileReport:
    """One report for each pair or function. If the file did not load, each says why."""

    file: str
    reports: list[Report]
    notes: list[str] = field(default_factory=list)
    printed: str = ""
    protection: str = ""  # what confined the code

    @property
    def verdict(self) -> str:
        """ "pass", "fail", "inconclusive", "missing" or "error"."""
        return worst(report.verdict for report in self.reports)

    @property
    def diagnosis(self) -> list[Finding]:
        return list(dict.fromkeys(f for report in self.reports for f in report.diagnosis))

    def to_dict(self) -> dict[str, Any]:
        """What `scratchnet check --json` prints."""
        functions = [report.to_dict() for report in self.reports]
        gathered = {
            key: [item | {"function": f["name"]} for f in functions for item in f[key]]
            for key in ("arguments", "diagnosis")
        }
        rest = {"functions": functions, "notes": self.notes, "printed": self.printed}
        rest["protection"] = self.protection
        return {"version": 1, "file": self.file, "verdict": self.verdict, **gathered, **rest}

    def __str__(self) -> str:
        parts = [*map(str, merged(self.reports)), *(f"Note: {note}" for note in self.notes)]
        if self.printed.strip():
            lines = self.printed.splitlines()[:10]
            parts.append("\n  ".join(["The code's printed output begins:", *lines]))
        if self.protection:
            parts.append(f"Protection: {self.protection}")
        if len(self.reports) > 1:
            passed = sum(map(bool, self.reports))
            parts.append(f"{self.verdict.upper()}: {passed} of {len(self.reports)} pass.")
        return printable("\n\n".join(parts))


def check_file(
    path: str | os.PathLike[str],
    problems: Sequence[Problem] | None = None,
    limits: Limits | None = None,
    *,
    root: str | os.PathLike[str] | None = None,
) -> FileReport:
    """Check a .py or .ipynb file in a process of its own, whatever its code does.

    With `problems`, there is one report for each, in order. Without, every pair in the file is
    checked: on its own example if it has one, and as the library's op if it has that name.
    """
    if problems is not None:
        limits = limits or Limits()
        solutions = [problem.solution_file for problem in problems if problem.solution_file]
        limits = replace(limits, hidden=[*limits.hidden, *solutions])
        names = [problem.title for problem in problems]
        work = lambda process: [check_problem(process, problem) for problem in problems]  # noqa: E731
        result = run_file(path, limits, names, work, root)
        for report, problem in zip(result.reports, problems, strict=False):
            report.gradients_right = report.gradients_right or dict.fromkeys(
                problem.gradients, False
            )
        return result
    if root is None and os.path.isfile(path):
        root = project_root(Path(path).absolute())
    return run_file(path, limits, [], lambda p: [check_answer(p, n) for n in own_answers(p)], root)


def run_file(
    path: str | os.PathLike[str],
    limits: Limits | None,
    names: Sequence[str],
    work: Callable[[StudentProcess], list[Report]],
    root: str | os.PathLike[str] | None = None,
) -> FileReport:
    """Load the file and do `work` with it. If it does not load, each of `names` gets the error."""
    path, process = Path(path), StudentProcess(path, limits, root)
    try:
        read_pieces(path)
        with process:
            reports = work(process)
        for name in answer_names(name for _, names in process.failures for name in names):
            if not reports:
                process.require(pair_names(name)[0])
        if not reports:
            raise StudentError(f"{path.name} {NOTHING}", "missing")
    except (StudentError, InputError, OSError) as error:
        problem = error if isinstance(error, StudentError) else StudentError(str(error))
        reports = [failure(name, problem) for name in names or [path.name]]
    notes = [f"Skipped {f.location}: {f.message}" for f, _ in process.failures[:3]]
    return FileReport(str(path), reports, notes, process.printed, process.protection)


def answer_names(functions: Iterable[str]) -> list[str]:
    """ "dense" for dense_forward or dense_backward, "" for forward, and a loss's own name."""
    names = []
    for function in functions:
        name, _, last = function.rpartition("_")
        op = library_name(function)
        if last in ("forward", "backward") and not function.startswith(("_", "test_")):
            names.append(name)
        elif op and OPS[op].form == "loss":
            names.append(function)
    return list(dict.fromkeys(names))


def own_answers(process: StudentProcess) -> list[str]:
    """The names of what there is to check. Half a pair of an unknown name is taken for a helper."""
    own = [name for name, signature in process.functions.items() if not signature.borrowed]
    names = answer_names(own)
    whole = [
        name
        for name in names
        if library_name(name)
        or _own_example(process, name)
        or all(function in process.functions for function in pair_names(name))
    ]
    return whole or names


def check_answer(process: StudentProcess, name: str, strict: bool = False) -> Report:
    """Check what the file calls `name`. With `strict`, its example cannot replace the library's."""
    forward, backward = pair_names(name)
    loss = forward not in process.functions and backward not in process.functions
    example = _own_example(process, name)
    if example is None and "example" in process.functions and len(own_answers(process)) == 1:
        example = "example"
    by_library, advice = None, f"{name or 'forward'} is not one of the library's ops."
    if library_name(name):
        signature = process.functions.get(name if loss else forward)
        try:
            problem = library_problem(name, signature.parameters if signature else None, not loss)
            by_library = check_problem(process, problem, every_case=strict)
        except InputError as error:
            advice = str(error)

    if example is None or (strict and library_name(name)):
        if by_library is not None:
            return by_library
        try:
            for function in [name] if loss else [forward, backward]:
                process.require(function)
        except StudentError as error:
            return failure(name or "forward", error)
        wanted = f"{name}_example" if name else "example"
        more = f" To check your own version, add {wanted}(rng), which returns its arguments."
        return failure(name or "forward", StudentError(advice + ("" if strict else more)))

    report = check_example(process, name, example, loss)
    if by_library is None or not report:
        return report
    if by_library.verdict != "error" and all(f.kind != "wrong_value" for f in by_library.diagnosis):
        return by_library
    report.inputs += f" only, because it does not compute what the library's {name} does"
    return report


def check_example(process: StudentProcess, name: str, example: str, loss: bool = False) -> Report:
    """The report on a pair that is checked against its own forward pass, on its own `example`."""
    forward, backward = (name, None) if loss else pair_names(name)
    reports = []
    try:
        with explained():
            process.renew()
            for function in filter(None, [forward, backward]):
                process.require(function)
            takes = [parameter for parameter, _ in process.functions[forward].parameters]
            shared = [c for c in process.constants.get("CONSTANTS", []) if c in takes]
            constants = process.constants.get(f"{name.upper()}_CONSTANTS", shared)
            for seed in range(3):
                args = process.request("example", example, seed)
                fixed = list(range(1, len(takes))) if loss else constants
                pair = remote_pair(process, "open_pair", forward, backward, args, fixed)
                reports.append(judge(name or "forward", pair))
                reports[-1].inputs, reports[-1].self_checked = f"the file's own {example}", True
                if settles(reports[-1]):
                    break
    except StudentError as error:
        reports.append(failure(name or "forward", error))
    return worst_report(reports)


def _own_example(process: StudentProcess, name: str) -> str | None:
    spellings = [f"{name}_example", f"example_{name}"] if name else ["example"]
    return next((spelling for spelling in spellings if spelling in process.functions), None)
