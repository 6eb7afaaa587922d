"""Checking a whole file. Read the package from here.

load      `StudentProcess` runs the file, confined, and holds what it defines
find      `answers` looks for each `Problem`; without any, `found` asks `discovery`
measure   a `Pair` in that process calls the functions, on arrays that are sent from here
judge     `gradcheck.judge` compares the gradients with numerical ones, in this process
explain   it adds the diagnosis
report    `FileReport`
"""

import html
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from scratchnet.errors import InputError
from scratchnet.gradcheck.report import Finding, Report, Verdict, merged, printable, worst
from scratchnet.gradcheck.student.answers import check_problem, failure
from scratchnet.gradcheck.student.confinement.scratch import project_root
from scratchnet.gradcheck.student.found import check_all
from scratchnet.gradcheck.student.problem import Problem
from scratchnet.gradcheck.student.process import Limits, StudentError, StudentProcess

Place = str | os.PathLike[str]
Work = Callable[[StudentProcess], list[Report]]

NOTHING = (
    "holds no backward pass that could be found. Write forward(*args), backward(dy, cache) and"
    " example(rng), pairs such as dense_forward and dense_backward, or a class with both methods."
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
    def verdict(self) -> Verdict:
        return worst(report.verdict for report in self.reports)

    @property
    def diagnosis(self) -> list[Finding]:
        """All the findings. The first is the one to read first."""
        return list(dict.fromkeys(f for report in self._by_urgency() for f in report.diagnosis))

    def __bool__(self) -> bool:
        """True only for a pass."""
        return self.verdict == "pass"

    def to_dict(self, show_fix: bool = False) -> dict[str, Any]:
        """What `scratchnet check --json` prints."""

        def gathered(key: str, reports: list[Report]) -> list[dict[str, Any]]:
            return [x | {"function": r.name} for r in reports for x in r.to_dict(show_fix)[key]]

        return {
            "version": 1,
            "file": self.file,
            "verdict": self.verdict,
            "arguments": gathered("arguments", self.reports),
            "diagnosis": gathered("diagnosis", self._by_urgency()),
            "cautions": gathered("cautions", self.reports),
            "functions": [report.to_dict(show_fix) for report in self.reports],
            "notes": self.notes,
            "printed": self.printed,
            "protection": self.protection,
        }

    def text(self, show_fix: bool = False) -> str:
        """The report for a terminal."""
        parts = [report.text(show_fix) for report in merged(self.reports)]
        return printable("\n\n".join([*parts, *self._remarks()]))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [report._repr_html_() for report in merged(self.reports)]
        remarks = [f"<pre>{html.escape(printable(remark))}</pre>" for remark in self._remarks()]
        return "\n".join([*parts, *remarks])

    def _by_urgency(self) -> list[Report]:
        """Wrong gradients come before code that does not run, and that before the rest."""

        def urgency(report: Report) -> tuple[int, ...]:
            first = report.diagnosis[0] if report.diagnosis else Finding("", "")
            right = sum(argument.verdict == "pass" for argument in report.arguments)
            kind = report.verdict != "fail", report.verdict != "error"
            return *kind, not first.fix, not first.line, -right  # the narrowest evidence first

        return sorted(self.reports, key=urgency)

    def _remarks(self) -> list[str]:
        remarks = [f"Note: {note}" for note in self.notes]
        if self.printed.strip():
            lines = self.printed.splitlines()[:10]
            remarks.append("\n  ".join(["The code's printed output begins:", *lines]))
        if self.protection:
            remarks.append(f"Protection: {self.protection}")
        if len(self.reports) > 1:
            passed = sum(map(bool, self.reports))
            remarks.append(f"{self.verdict.upper()}: {passed} of {len(self.reports)} pass.")
        return remarks


def check_file(
    path: str | os.PathLike[str],
    problems: Sequence[Problem] | None = None,
    limits: Limits | None = None,
    *,
    root: str | os.PathLike[str] | None = None,
) -> FileReport:
    """Check a .py or .ipynb file in a process of its own, whatever its code does.

    With `problems`, there is one report for each, in order. Without, there is one for each
    backward pass in the file. `root` is the folder that the code may read: by default its own,
    or that of the package or project around it.
    """
    if problems is None:
        if root is None and os.path.isfile(path):
            root = project_root(Path(path).absolute())
        return _check_whatever_is_there(path, limits, root)

    def check_each(process: StudentProcess) -> list[Report]:
        return [check_problem(process, problem) for problem in problems]

    limits = limits or Limits()
    solutions = [problem.solution_file for problem in problems if problem.solution_file]
    limits = replace(limits, hidden=[*limits.hidden, *solutions])
    result = run_file(path, limits, [problem.title for problem in problems], check_each, root)
    for report, problem in zip(result.reports, problems, strict=False):
        report.gradients_right = dict.fromkeys(problem.gradients, False) | report.gradients_right
    return result


def _check_whatever_is_there(path: Place, limits: Limits | None, root: Place | None) -> FileReport:
    """Run the file as a program. If that kills its process, its definitions may still load."""
    process = StudentProcess(path, limits, root)
    process.watched = True
    result = report_on(process, check_all)
    if not process.loaded:
        cause = result.diagnosis[0]
        plain = run_file(path, limits, [], check_all, root)
        if plain.verdict != "error":
            message = f"Not checked, because the program stopped. {cause.message}"
            finding = replace(cause, kind="not_checked", message=message)
            found = [report for report in plain.reports if report.name != process.path.name]
            result = replace(
                plain, reports=[*found, Report("program", "inconclusive", [], [finding])]
            )
    return replace(result, file=str(Path(path)))


def run_file(
    path: str | os.PathLike[str],
    limits: Limits | None,
    names: Sequence[str],
    work: Work,
    root: str | os.PathLike[str] | None = None,
) -> FileReport:
    """Load the file and do `work` with it. If it does not load, each of `names` gets the error."""
    return replace(report_on(StudentProcess(path, limits, root), work, names), file=str(Path(path)))


def report_on(process: StudentProcess, work: Work, names: Sequence[str] = ()) -> FileReport:
    """`run_file`, for a process that is ready to be entered."""
    title = process.path.name
    try:
        with process:
            reports = work(process)
        if not reports:
            raise StudentError(f"{title} {NOTHING}", "missing")
    except (StudentError, InputError, OSError) as error:
        problem = error if isinstance(error, StudentError) else StudentError(str(error))
        reports = [failure(name, problem) for name in names or [title]]
    told = {(f.file, f.cell, f.line) for report in reports for f in report.diagnosis}
    causes = {(f.file, f.cell, f.line): f for f, _ in reversed(process.failures)}
    skipped = [f for at, f in reversed(causes.items()) if at not in told]
    notes = [*process.notes, *(f"Skipped {f.location}: {f.message}" for f in skipped[:3])]
    return FileReport(title, reports, notes, process.printed, process.protection)
