"""The part of a `Values` stage that runs in the student's process."""

import sys
from copy import deepcopy
from typing import Any

from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.stages import Values
from scratchnet.errors import ScratchnetError
from scratchnet.gradcheck.student.values import CLOSE, distance


class Complaint(ScratchnetError):
    """An answer ran, but did something that its exercise rules out."""


def probe(exercise: str, number: int, args: tuple[Any, ...]) -> tuple[Any, bool, str]:
    """The results of the student's function, whether it changed `args`, and any complaint."""
    stage = EXERCISES[exercise].stages[number]
    assert isinstance(stage, Values)
    before = deepcopy(args)
    try:
        results = stage.call(getattr(sys.modules["submission"], stage.name), *args)
    except Complaint as complaint:
        return None, False, str(complaint)
    return results, distance(args, before) > CLOSE, ""
