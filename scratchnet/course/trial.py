"""Checking an edited copy of an answer, to test an explanation before it is given."""

import shutil
import tempfile
from pathlib import Path

from scratchnet.course.catalogue import Exercise
from scratchnet.course.stages import check_exercise
from scratchnet.gradcheck.student import FileReport, Limits


def check_edited(exercise: Exercise, path: Path, code: str, limits: Limits) -> FileReport:
    """The report that the file would get if it held this code. The file itself is left alone."""
    with tempfile.TemporaryDirectory() as folder:
        for neighbour in path.parent.glob("*.py"):  # the answer may import one
            shutil.copyfile(neighbour, Path(folder, neighbour.name))
        (copy := Path(folder, path.name)).write_text(code, "utf-8")
        return check_exercise(exercise, copy, limits)
