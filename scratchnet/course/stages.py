"""Checking an answer to an exercise, one stage after another, up to the first that is wrong."""

import os
from dataclasses import replace
from typing import TypeAlias

from scratchnet.course import exercises
from scratchnet.course.catalogue import Exercise
from scratchnet.gradcheck.report import Report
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

Stage: TypeAlias = Problem


def check_exercise(
    exercise: Exercise,
    path: str | os.PathLike[str],
    limits: Limits | None = None,
    *,
    root: str | os.PathLike[str] | None = None,
    every_case: bool = False,
) -> FileReport:
    """Run the file in a process of its own. Every report but the last is a pass.

    `root` is the folder that the code may read. Partial credit needs `every_case`.
    """

    def check_stages(process: StudentProcess) -> list[Report]:
        reports = []
        for number, stage in enumerate(exercise.stages):
            home = f"{exercises.__name__}.{exercise.name}", "STAGES", number
            reports.append(check_problem(process, replace(stage, home=home), every_case))
            if not reports[-1]:
                break
        return reports

    if not os.path.lexists(path):
        message = (
            f"{exercise.file} is not there. To add it:\nscratchnet learn reset {exercise.name}"
        )
        return FileReport(str(path), [failure(exercise.name, StudentError(message, "missing"))])
    return run_file(path, limits, [exercise.name], check_stages, root)
