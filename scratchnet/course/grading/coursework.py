"""The course's exercises as a teacher receives them. No verdict that came with them is read."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scratchnet.course.catalogue import EXERCISES, Exercise, exercise_named
from scratchnet.course.grading.marks import Answer, Work, share, unanswered
from scratchnet.course.grading.public_code import bodies, copied_size, copy_notes, starter_bodies
from scratchnet.course.grading.submissions import code_files, original_stem
from scratchnet.course.stages import check_exercise
from scratchnet.course.workspace import MARKER, Workspace
from scratchnet.errors import InputError
from scratchnet.gradcheck.report import Finding
from scratchnet.gradcheck.student import Limits
from scratchnet.gradcheck.student.library import library_name
from scratchnet.gradcheck.student.source import defined_names, read_pieces

EXERCISE_CELL = re.compile(r"\s*%%exercise +(\w+).*\n?")
LESSON = re.compile(r"\d\d_\w+")


class Found(NamedTuple):
    """An answer file, or a notebook's cell that has been saved as one."""

    exercise: str
    path: Path
    file: str  # as the student knows it
    cell: int | None = None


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


def is_coursework(folder: Path) -> bool:
    """Whether a student's files come from the course. A file called relu.py does not prove it."""
    for path in code_files(folder):
        name = _by_file_name(path)
        if name and (LESSON.fullmatch(path.parent.name) or not library_name(name)):
            return True
        with suppress(InputError):
            codes = [piece.code for piece in read_pieces(path)]
            if any(EXERCISE_CELL.match(code) or _by_heading(code) for code in codes):
                return True
    return any(folder.rglob(MARKER))


def check_coursework(folder: Path, limits: Limits, names: Sequence[str] = ()) -> Work:
    """A report for each of `names`, or else for every exercise that the student has begun."""
    work = Work(str(folder), [])
    workspaces = [Workspace(marker.parent) for marker in sorted(folder.rglob(MARKER))]
    found = defaultdict(list)
    for path in code_files(folder):
        if "backups" not in path.relative_to(folder).parts[:-1]:
            try:
                for answer in _answers_in(path, folder, in_workspace=bool(workspaces)):
                    found[answer.exercise].append(answer)
            except InputError as error:
                work.unreadable(str(error))
    copied = {}
    for name in names or EXERCISES:
        # The same text in a file and in a notebook's cell is run once.
        texts = {answer.path.read_bytes().strip(): answer for answer in reversed(found[name])}
        begun = [answer for answer in reversed(texts.values()) if _is_begun(answer)]
        if begun:
            best = work.add(name, [_checked(answer, folder, limits) for answer in begun])
            path = next(answer.path for answer in begun if _place(answer) == best.file)
            copied[name] = copied_size(bodies(path))
        elif names:
            work.add(name, [Answer("", unanswered(name, "missing", "Not begun."), 0)])
    if workspaces and (absent := [name for name in names if not found[name]]):
        work.review.append(
            f"The workspace has no file for {', '.join(absent)}. It may be from an earlier release."
        )
    work.review += copy_notes(copied)
    return work


def _answers_in(path: Path, folder: Path, in_workspace: bool) -> Iterator[Found]:
    """A file is known by its name, or else by the starter's heading or by what it defines."""
    file = path.relative_to(folder).as_posix()
    if path.suffix.lower() == ".py" and (name := _by_file_name(path)):
        yield Found(name, path, file)
        return
    pieces = read_pieces(path)
    cells = {m[1]: (piece, m) for piece in pieces if (m := EXERCISE_CELL.match(piece.code))}
    for name, (piece, magic) in cells.items():  # of two cells for one exercise, the later
        if name in EXERCISES:
            saved = path.with_name(f"{path.name}-answers") / f"{name}.py"
            saved.parent.mkdir(exist_ok=True)
            blank = "\n" * magic[0].count("\n")  # so that its lines have the cell's numbers
            saved.write_text(blank + piece.code[magic.end() :].rstrip() + "\n", "utf-8")
            yield Found(name, saved, file, piece.cell)
    if cells or LESSON.match(original_stem(path.name)):  # a lesson's own code is no answer
        return
    names = [name for piece in pieces for name in _by_heading(piece.code)]
    if not names and not in_workspace:
        names = _by_definitions(defined_names(path), path.stem)
    yield from (Found(name, path, file) for name in dict.fromkeys(names))


def _by_file_name(path: Path) -> str | None:
    name = re.sub(r"[ -]", "_", original_stem(path.name).lower())
    return name if name in EXERCISES else None


def _by_heading(code: str) -> list[str]:
    return [name for name, exercise in EXERCISES.items() if _heading(exercise) in code]


@functools.cache
def _heading(exercise: Exercise) -> str:
    """The first line of the starter's docstring."""
    return exercise.starter.partition("\n")[0]


def _by_definitions(defined: list[str], stem: str) -> list[str]:
    """The exercises whose functions are all there. A name such as ana_dense.py narrows it down."""
    names = [name for name in EXERCISES if _functions(name) <= set(defined)]
    hinted = [name for name in names if f"_{name}_" in re.sub(r"\W", "_", f"_{stem.lower()}_")]
    return [max(hinted, key=len)] if hinted else names


@functools.cache
def _functions(name: str) -> set[str]:
    return {function for stage in EXERCISES[name].stages for function in stage.functions}


def _is_begun(answer: Found) -> bool:
    """Whether more than comments and docstrings differs from the starter, of any release."""
    if EXERCISES[answer.exercise].is_starter(answer.path):
        return False
    return bodies(answer.path) != starter_bodies(answer.exercise)


def _place(answer: Found) -> str:
    return f"{answer.file}, cell {answer.cell}" if answer.cell else answer.file


def _checked(answer: Found, folder: Path, limits: Limits) -> Answer:
    """Each stage is an equal part of the exercise. The report is on the last that was reached."""
    exercise = EXERCISES[answer.exercise]
    result = check_exercise(exercise, answer.path, limits, root=folder, every_case=True)
    *passed, last = result.reports
    stages = exercise.stages
    stage = stages[len(passed)]
    earned = (len(passed) + share(last, stage.forward_given)) / len(stages)
    if len(stages) > 1 and not last:
        where = f"stage {len(passed) + 1} of {len(stages)}, {stage.name}"
        last.inputs = f"{where}: {last.inputs}" if last.inputs else where
    for report in passed:
        last.flags |= report.flags
    if answer.cell:
        last.diagnosis = [_in_its_cell(finding, answer) for finding in last.diagnosis]
    return Answer(_place(answer), last, earned)


def _in_its_cell(finding: Finding, answer: Found) -> Finding:
    marked = tuple(replace(line, file=answer.file, cell=answer.cell) for line in finding.marked)
    if finding.line is None:
        return replace(finding, marked=marked)
    return replace(finding, file=answer.file, cell=answer.cell, marked=marked)
