"""Grading a class. Each submission is copied to a folder of its own and checked there."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from scratchnet import expect
from scratchnet.course.grade_assignment import Assignment
from scratchnet.course.grade_submissions import Submission, find_submissions, private_copy
from scratchnet.course.handed_in import check_workspace, exercises_set, workspaces_in
from scratchnet.course.workspace import MARKER
from scratchnet.errors import InputError
from scratchnet.gradcheck.report import Report
from scratchnet.gradcheck.student import FileReport, Limits, StudentError
from scratchnet.gradcheck.student.answers import failure

Check = Callable[[Path, Limits], FileReport]
"""Checks the copy of one student's work in a folder. Each report is named after its exercise."""


class Row(NamedTuple):
    student: str
    result: FileReport


class Mistake(NamedTuple):
    kind: str
    students: list[str]
    exercises: Counter[str]


@dataclass
class Grades:
    """A row for each student, with a report for each of `exercises` and for any others found."""

    exercises: list[str]
    rows: list[Row]
    ignored: list[str]  # files in the folder that are not code

    def mistakes(self) -> list[Mistake]:
        """The first diagnosis of every answer that did not pass, the commonest kind first."""
        found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for student, result in self.rows:
            for report in result.reports:
                if report.diagnosis:
                    found[report.diagnosis[0].kind].append((student, report.name))
        mistakes = [
            Mistake(kind, list(dict.fromkeys(s for s, _ in cases)), Counter(e for _, e in cases))
            for kind, cases in found.items()
        ]
        return sorted(mistakes, key=lambda mistake: (-len(mistake.students), mistake.kind))

    def summary(self) -> str:
        """ "30 submissions: 21 pass, 8 fail, 1 error"."""
        counts = Counter(row.result.verdict for row in self.rows).most_common()
        total = f"{len(self.rows)} submission{'s' * (len(self.rows) != 1)}"
        return f"{total}: {', '.join(f'{count} {verdict}' for verdict, count in counts)}"

    def self_checked(self) -> list[str]:
        """The exercises for which some student's forward pass had nothing to be compared with."""
        reports = (report for row in self.rows for report in row.result.reports)
        return sorted({r.name for r in reports if r.inputs.startswith("the file's own")})


def grade(
    folder: str | os.PathLike[str],
    check: Check | None = None,
    exercises: Sequence[str] = (),
    *,
    limits: Limits | None = None,
    jobs: int = 1,
    progress: bool = False,
) -> Grades:
    """Grade every file and every folder inside `folder`, `jobs` of them at a time.

    `check` is `Assignment().check` by default. Whoever lacks one of `exercises` has it marked as
    missing. If none are given, they are those that at least half of the class attempted.
    """
    expect.counts(jobs=jobs)
    submissions, ignored = find_submissions(folder)

    def row(submission: Submission) -> Row:
        try:
            with private_copy(submission.path) as copy:
                result = (check or Assignment().check)(copy, limits or Limits())
        except Exception as error:  # whatever happens, it costs this row alone
            problem = StudentError(f"This submission could not be graded: {error}")
            result = FileReport("", [failure(name, problem) for name in exercises or ["(all)"]])
        result.file = submission.path.name
        return Row(submission.student, result)

    # The threads mostly wait for the students' processes.
    with ThreadPool(jobs) as pool:
        results = pool.imap(row, submissions)
        hidden = None if progress else True  # None: unless there is no terminal
        rows = list(tqdm(results, "grading", len(submissions), unit="student", disable=hidden))
    names = list(exercises) or _attempted(row.result.reports for row in rows)
    for _, result in rows:
        result.reports = _completed(result.reports, names)
    return Grades(names, rows, ignored)


def what_was_set(
    folder: str | os.PathLike[str], required: Sequence[str] = (), assignment: str | None = None
) -> tuple[Check, list[str]]:
    """The `check` and `exercises` for `grade`: the course's, if the class handed in workspaces."""
    if Path(folder, MARKER).exists():
        raise InputError(
            f"{folder} is one student's workspace. Give the folder that holds the whole class's,"
            " or run scratchnet learn status inside this one."
        )
    submissions, _ = find_submissions(folder)
    workspaces = sum(bool(workspaces_in(submission.path)) for submission in submissions)
    if assignment is None and 2 * workspaces >= len(submissions):
        names = exercises_set(required)
        return partial(check_workspace, names=names), names
    own = Assignment()
    if assignment:
        own.read(assignment)
    own.require(required)
    return own.check, list(own.exercises)


def _is_general(report: Report) -> bool:
    """Whether a report is about a whole file or submission, and not about an exercise."""
    return report.name.startswith("(") or report.name.lower().endswith((".py", ".ipynb"))


def _attempted(answers: Iterable[list[Report]]) -> list[str]:
    names = [[report.name for report in reports if not _is_general(report)] for reports in answers]
    counts = Counter(name for student in names for name in student)
    return [name for name, count in counts.items() if 2 * count >= sum(map(bool, names))]


def _completed(reports: list[Report], exercises: list[str]) -> list[Report]:
    """One report for each exercise, in order, and then the rest."""
    by_name = {report.name: report for report in reports}
    if exercises and reports and all(map(_is_general, reports)):
        first = reports[0]
        return [Report(name, first.verdict, diagnosis=first.diagnosis) for name in exercises]
    absent = StudentError("No answer to this exercise was found.", "missing")
    required = [
        by_name.pop(name) if name in by_name else failure(name, absent) for name in exercises
    ]
    return [*required, *by_name.values()]
