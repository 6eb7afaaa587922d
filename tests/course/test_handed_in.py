"""Grading a folder of workspaces."""

import functools
import json
import shutil

import pytest

from scratchnet.cli.main import main
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.grading import grade
from scratchnet.course.handed_in import check_workspace, exercises_set
from scratchnet.course.progress import Progress
from scratchnet.course.workspace import MARKER
from scratchnet.errors import InputError


@pytest.fixture
def students(tmp_path, workspace, answer, inline):
    """A class, whose members have handed in their work in different ways."""
    folder = tmp_path / "class"
    shutil.copytree(workspace.root, folder / "idle")
    answer("square")
    answer("batch_norm_steps")
    shutil.copytree(workspace.root, folder / "nested/my-course")
    shutil.copytree(workspace.root / "exercises", folder / "answers only")
    shutil.copytree(workspace.root, folder / "newer")
    (folder / "newer" / MARKER).write_text('{"version": 2}')

    workspace.reset(EXERCISES["square"])  # which leaves a right answer in backups/
    answer("square", "2 * x", "x")
    answer("batch_norm_steps", "(2 * std)", "std")
    key = Progress(workspace)._fingerprint(EXERCISES["square"])
    workspace.remember("verdicts", {"square": [key, "pass"]})
    assert Progress(workspace).verdict(EXERCISES["square"]) == "pass"
    shutil.copytree(workspace.root, folder / "wrong")
    return folder


def table(grades):
    return {student: [r.verdict for r in result.reports] for student, result in grades.rows}


def test_every_answer_is_run_whatever_the_workspace_says(students):
    grades = grade(students, check_workspace)
    assert grades.exercises == ["square", "batch_norm_steps"]
    assert table(grades) == {
        "answers only": ["pass", "pass"],
        "idle": ["missing", "missing"],
        "nested": ["pass", "pass"],
        "newer": ["error", "error"],
        "wrong": ["fail", "fail"],
    }
    assert "stage 3 of 5" in json.dumps(grades.rows[-1].result.to_dict())


def test_the_command_recognises_workspaces(students, tmp_path, capsys):
    out = tmp_path / "marks"
    assert main(["grade", str(students), "--require", "square", "--out", str(out)]) == 0
    rows = json.loads((out / "grades.json").read_bytes())["students"]
    assert [row["verdict"] for row in rows] == ["pass", "missing", "pass", "error", "fail"]
    assert main(["grade", str(students / "idle")]) == 2
    assert "one student's workspace" in capsys.readouterr().err


def test_only_what_was_set_is_graded(students):
    names = exercises_set(["1"])
    grades = grade(students, functools.partial(check_workspace, names=names), names)
    assert table(grades)["nested"] == ["pass", "missing", "missing", "missing"]


def test_exercises_are_set_by_name_or_by_lesson():
    assert exercises_set(["max_pool", "11-12", "square"]) == [
        *("square", "max_pool", "subnet", "cwnl", "excess_bce", "adam_step")
    ]
    for word in "0", "17", "5-2", "-3", "1-2-3", "dens":
        with pytest.raises(InputError):
            exercises_set([word])
