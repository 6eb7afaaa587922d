"""Workspaces as a teacher receives them. Every answer is run; no stored verdict is ever read."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from scratchnet.course.catalogue import EXERCISES, Exercise, exercise_named
from scratchnet.course.stages import check_exercise
from scratchnet.course.workspace import MARKER, Workspace
from scratchnet.errors import InputError
from scratchnet.gradcheck.report import Report
from scratchnet.gradcheck.student import FileReport, Limits, StudentError
from scratchnet.gradcheck.student.answers import failure


def workspaces_in(folder: Path) -> list[Path]:
    """The workspace that a submission is, or those that it holds up to two folders down."""
    for depth in range(3):
        if markers := sorted(folder.glob("*/" * depth + MARKER)):
            return [marker.parent for marker in markers]
    return []


def exercises_set(words: Iterable[str]) -> list[str]:
    """The names of some exercises, given by name or by lesson: "relu", "3" or "1-5"."""
    names = set()
    for word in words:
        first, _, last = word.partition("-")
        if not (first + last).isdecimal() or not first:
            names.add(exercise_named(word).name)
            continue
        lessons = {exercise.lesson_number for exercise in EXERCISES.values()}
        low, high = int(first), int(last or first)
        if low > high or not {low, high} <= lessons:
            raise InputError(f"Expected lessons from 1 to {max(lessons)}, such as 2-5, got {word}.")
        names |= {e.name for e in EXERCISES.values() if low <= e.lesson_number <= high}
    return [name for name in EXERCISES if name in names]


def check_workspace(folder: Path, limits: Limits, names: Sequence[str] = ()) -> FileReport:
    """A report for each of `names`, or else for every exercise that the student has begun.

    From somebody who handed in only the answers, a file counts if it has an exercise's name.
    """
    roots = workspaces_in(folder)
    if len(roots) > 1:
        found = ", ".join(root.relative_to(folder).as_posix() for root in roots)
        raise InputError(f"Expected one workspace, but found several: {found}.")
    workspace = Workspace(roots[0]) if roots else None
    result = FileReport(str(folder), [])
    for exercise in [EXERCISES[name] for name in names] or EXERCISES.values():
        paths = [workspace.path(exercise)] if workspace else folder.rglob(f"{exercise.name}.py")
        begun = sorted(p for p in paths if p.is_file() and not exercise.is_starter(p))
        if len(begun) > 1:
            problem = StudentError(f"There are {len(begun)} files called {exercise.name}.py.")
            result.reports.append(failure(exercise.name, problem))
        elif begun:
            result.reports.append(_report(exercise, begun[0], limits))
        elif names:
            result.reports.append(failure(exercise.name, StudentError("Not begun.", "missing")))
    if not result.reports:
        nothing = StudentError("No exercise has been begun.", "missing")
        result.reports.append(failure("(nothing)", nothing))
    return result


def _report(exercise: Exercise, path: Path, limits: Limits) -> Report:
    """The report on the last stage that was reached, under the exercise's name."""
    *passed, last = check_exercise(exercise, path, limits).reports
    stages = exercise.stages
    if len(stages) > 1 and not last and last.name == stages[len(passed)].name:
        stage = f"stage {len(passed) + 1} of {len(stages)}, {last.name}"
        last.inputs = f"{stage}: {last.inputs}" if last.inputs else stage
    last.name = exercise.name
    return last
