"""Reading a teacher's file: its exercises and their points."""

import difflib
import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from scratchnet.course.grading.homework import Homework
from scratchnet.errors import InputError
from scratchnet.gradcheck.student import problems_in


class Solution(NamedTuple):
    path: Path
    homework: Homework
    namespace: dict[str, Any]
    given: list[str]  # what the starter is to hold as it is


def read_solution(path: str | os.PathLike[str]) -> Solution:
    """Run the file, which is trusted. It is refused if any of it would not be graded."""
    try:
        problems, ungraded, namespace = problems_in(path)
        given = namespace.get("GIVEN", [])
        if not isinstance(given, list | tuple):
            raise InputError(f'expected GIVEN to be a list such as ["sigmoid"], got {given!r}.')
        if ungraded := {name: why for name, why in ungraded.items() if name not in given}:
            reasons = "".join(f"\n  {name}: {why}" for name, why in ungraded.items())
            raise InputError(f"some of it would not be graded.{reasons}")
        if not problems:
            raise InputError("it defines no pair, class, loss or function with an example.")
        points = _points(namespace.get("POINTS"), [problem.title for problem in problems])
    except InputError as error:
        raise InputError(f"Cannot use {path} as the assignment: {error}") from error
    return Solution(Path(path), Homework(problems, points), namespace, list(given))


def homework_name(path: str | os.PathLike[str]) -> str:
    """ "hw3" for hw3_solution.py. It can be imported."""
    stem = re.sub(r"(?i)[\W_]*(?:solutions?|answers|master)", "", Path(path).stem)
    name = re.sub(r"\W+", "_", stem).strip("_") or "homework"
    return name if name.isidentifier() else f"homework_{name}"


def _points(given: Any, names: list[str]) -> dict[str, float]:
    if given is None:
        return dict.fromkeys(names, 1.0)
    form = "POINTS = {" + ", ".join(f'"{name}": 1' for name in names) + "}"
    if not isinstance(given, Mapping):
        raise InputError(f"expected a dict such as {form}, got {given!r}.")
    for name, value in given.items():
        if name not in names:
            close = difflib.get_close_matches(str(name), names, 1)
            guess = f"Did you mean {close[0]}?" if close else f"Expected {form}."
            raise InputError(f"POINTS lists {name!r}, which is not an exercise. {guess}")
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise InputError(f"expected a number of points for {name}, got {value!r}.")
    if lacking := [name for name in names if name not in given]:
        raise InputError(f"POINTS has no entry for {', '.join(lacking)}.")
    if not sum(given.values()):
        raise InputError("POINTS adds up to 0.")
    return {name: float(given[name]) for name in names}
