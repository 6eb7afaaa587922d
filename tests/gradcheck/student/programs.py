"""Checking a program in a test, without the slow parts that the test does not look at."""

import re

from scratchnet.gradcheck.student import check_file

NO_TRIAL = "import scratchnet.gradcheck.student.steps.verdict as _v; _v.obstacle = lambda *_: None"
NO_EDITS = "import scratchnet.gradcheck.student.lines.search as _s; _s.SEARCH = 0"


def hurried(code, trial=False, edits=True):
    """The trial of whether it learns and the search for edits change no verdict.

    They run in the program's own process, so it switches them off itself. No line moves.
    """
    switches = [NO_TRIAL] * (not trial) + [NO_EDITS] * (not edits)
    return re.sub("^(?=import |from )", "".join(f"{each}; " for each in switches), code, count=1)


def checked(folder, code, old="", new="", **parts):
    assert old in code
    (folder / "net.py").write_text(hurried(code.replace(old, new) if old else code, **parts))
    return check_file(folder / "net.py")


def marks_of(result):
    return {line.line: line.mark for line in result.diagnosis[0].marked}
