"""What the `learn` commands say."""

import itertools
import os
import textwrap
from collections.abc import Mapping
from typing import Any

from scratchnet.course.catalogue import Exercise
from scratchnet.course.rewards import REWARDS
from scratchnet.course.workspace import Workspace
from scratchnet.gradcheck.student import FileReport

WIDTH = 88
MARKS = {"pass": "[x]", "missing": "[ ]", "inconclusive": "[?]", "fail": "[!]", "error": "[!]"}


def status(workspace: Workspace, verdicts: Mapping[Exercise, str]) -> str:
    """A few lines for each lesson, the total, and what to do next."""
    lines = []
    for lesson, exercises in itertools.groupby(verdicts, lambda exercise: exercise.lesson):
        marks = "  ".join(f"{MARKS[verdicts[e]]} {e.name}".replace(" ", "\0") for e in exercises)
        wrapped = textwrap.wrap(
            marks, WIDTH, initial_indent=f"{lesson:26}", subsequent_indent=" " * 26
        )
        lines += [line.replace("\0", " ") for line in wrapped]
    passed = {exercise.name for exercise, verdict in verdicts.items() if verdict == "pass"}
    key = "[x] passes  [!] is wrong  [?] is undecided  [ ] is still to write"
    lines += ["", f"{len(passed)} of {len(verdicts)} pass.  {key}"]
    lines += [
        f"Your code is ready for: scratchnet learn train {name}"
        for name, reward in REWARDS.items()
        if passed.issuperset(reward.needs)
    ]
    return "\n".join([*lines, "", whats_next(workspace, _first_open(verdicts))])


def status_json(workspace: Workspace, verdicts: Mapping[Exercise, str]) -> dict[str, Any]:
    """`file` is relative to `workspace`."""
    upcoming = _first_open(verdicts)
    return {
        "version": 1,
        "workspace": str(workspace.root),
        "next": upcoming.name if upcoming else None,
        "exercises": [
            {"name": e.name, "lesson": e.lesson_number, "file": e.file, "verdict": verdict}
            for e, verdict in verdicts.items()
        ],
    }


def whats_next(workspace: Workspace, exercise: Exercise | None) -> str:
    if exercise is None:
        return "Every exercise passes. You have finished the course."
    return (
        f"Next: {exercise.name}\n"
        f"  read  {near(workspace.root / 'lessons' / f'{exercise.lesson}.md')}\n"
        f"  edit  {near(workspace.path(exercise))}\n"
        f"  run   scratchnet learn check {exercise.name}"
    )


def verdict(exercise: Exercise, result: FileReport) -> str:
    """The stages that passed in a line each, then the report on the last that was checked."""
    *passed, last = result.reports
    stages, lines = exercise.stages, []
    for number, report in enumerate(passed, start=1):
        lines.append(f"Stage {number} of {len(stages)}, {report.name}: PASS")
    # A file that does not load has one report, under the exercise's name.
    at_stage = len(stages) > 1 and last.name == stages[len(passed)].name
    text = str(FileReport(result.file, [last], result.notes, result.printed))
    lines.append(f"Stage {len(passed) + 1} of {len(stages)}, {text}" if at_stage else text)
    if last.verdict != "pass":
        todo = "is not finished" if last.verdict == "missing" else "does not pass yet"
        lines += [
            f"\n{exercise.name} {todo}. Edit {near(result.file)}",
            f"For a hint: scratchnet learn hint {exercise.name}",
        ]
    return "\n".join(lines)


def hints(exercise: Exercise, stage: int, shown: list[str]) -> str:
    total, lines = len(exercise.hints(stage)), []
    if exercise.hints_by_stage:
        lines.append(f"{exercise.name}, stage {stage + 1}: {exercise.stages[stage].functions[-1]}")
    else:
        lines.append(exercise.name)
    for number, hint in enumerate(shown, start=1):
        lines.append(textwrap.fill(f"Hint {number} of {total}. {hint}", WIDTH))
    if len(shown) < total:
        lines.append("Ask again for a stronger hint.")
    else:
        lines.append(f"That is all. To see an answer: scratchnet learn solution {exercise.name}")
    return "\n\n".join(lines)


def near(path: str | os.PathLike[str]) -> str:
    """The shorter of a path's two forms: from the current folder, and absolute."""
    try:
        return min(os.path.relpath(path), str(path), key=len)
    except ValueError:  # it is on another drive
        return str(path)


def _first_open(verdicts: Mapping[Exercise, str]) -> Exercise | None:
    return next((exercise for exercise, found in verdicts.items() if found != "pass"), None)
