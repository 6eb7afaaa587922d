"""Grading the course's exercises, in each form that they are handed in."""

import json

import pytest

from scratchnet.cli.main import main
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.grading.coursework import check_coursework, exercises_set
from scratchnet.course.workspace import MARKER
from scratchnet.errors import InputError
from scratchnet.gradcheck.student import Limits
from tests.course.grading.exports import notebook, students, write, zipped

SQUARE, RELU, STEPS = (EXERCISES[name] for name in ("square", "relu", "batch_norm_steps"))
OWN = """\
def square_forward(x):
    return x * x, x
def square_backward(dy, x):
    return dy * (x + x)
"""
WRONG = OWN.replace("(x + x)", "x")
STARTERS = {exercise.file: exercise.starter for exercise in EXERCISES.values()}
WORKSPACE = STARTERS | {MARKER: '{"version": 1}', SQUARE.file: OWN, RELU.file: RELU.solution}


def cell(exercise, code):
    return f"%%exercise {exercise.name}\n{code}"


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def check(folder, files, *names):
    return check_coursework(write(folder, files), Limits(), names)


def test_every_form_earns_the_same_out_of_the_same_total(tmp_path, inline):
    lesson = notebook("# The lesson's own code is no answer.", WRONG, cell(SQUARE, OWN))
    stored = {".scratchnet/verdicts.json": '{"relu": "pass"}', "backups/relu-1.py": RELU.solution}
    files = {
        "zipped.zip": zipped(under("my-course", WORKSPACE)),
        **under("exercises only", {k: v for k, v in WORKSPACE.items() if k != MARKER}),
        **under("renamed", {"Square (1).py": OWN, "my answer.py": RELU.solution}),
        **under("unnamed", {"one.py": OWN, "relu-2.py.txt": RELU.solution}),
        **under("notebooks", {"01.ipynb": lesson, "04.ipynb": notebook(cell(RELU, RELU.solution))}),
        **under("skipped", WORKSPACE | stored | {RELU.file: "# Hard!\n" + RELU.starter}),
        **under("newer", WORKSPACE | {MARKER: '{"version": 2}'}),
    }
    folder = write(tmp_path / "class", files)
    assert main(["grade", str(folder), "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    assert json.loads((tmp_path / "out/grades.json").read_bytes())["total"] == 2
    found = {
        name: (s["points"], bool(s["review"])) for name, s in students(tmp_path / "out").items()
    }
    forms = "zipped", "exercises only", "renamed", "unnamed", "notebooks"
    assert found == dict.fromkeys(forms, (2, False)) | {
        "skipped": (1, False),
        "newer": (None, True),
    }


def test_a_file_and_a_cell_that_disagree_need_a_person(tmp_path, inline):
    lesson = notebook(cell(SQUARE, WRONG), cell(RELU, RELU.starter))
    work = check(tmp_path, WORKSPACE | {"notebooks/01.ipynb": lesson})
    assert work.shares == {"square": 1, "relu": 1}
    [reason] = work.review
    assert "notebooks/01.ipynb, cell 1 (fail)" in reason


def test_a_mistake_in_a_cell_is_placed_in_the_notebook(tmp_path):
    work = check(tmp_path, {"01.ipynb": notebook("# Text.", cell(SQUARE, WRONG))})
    finding = work.reports[0].diagnosis[0]
    assert finding.location == "01.ipynb, cell 2, line 5"
    assert [(each.file, each.cell, each.line) for each in finding.marked] == [("01.ipynb", 2, 5)]


def test_each_stage_is_an_equal_part(tmp_path, inline):
    work = check(tmp_path, {STEPS.file: STEPS.solution.replace("(2 * std)", "std")})
    assert work.reports[0].inputs.startswith("stage 3 of 5")
    assert 2 / 5 <= work.shares[STEPS.name] < 3 / 5


def test_a_pasted_solution_needs_a_person(tmp_path, inline):
    work = check(tmp_path, {STEPS.file: STEPS.solution})
    assert work.shares == {STEPS.name: 1}
    assert "same as the course's solution" in work.review[0]


def test_an_exercise_that_a_workspace_never_had_needs_a_person(tmp_path, inline):
    old = {name: data for name, data in WORKSPACE.items() if name != EXERCISES["tanh"].file}
    work = check(tmp_path, old, "square", "sigmoid", "tanh")
    assert work.shares == {"square": 1, "sigmoid": 0, "tanh": 0}
    assert "no file for tanh." in work.review[0]


def test_a_lessons_newer_exercises_are_not_held_against_a_whole_class(tmp_path, inline):
    old = {MARKER: '{"version": 1}', SQUARE.file: OWN}
    old[EXERCISES["chain"].file] = EXERCISES["chain"].starter
    folder = write(tmp_path / "class", under("ana", old))
    assert main(["grade", str(folder), "--require", "1", "--out", str(tmp_path / "out")]) == 0
    ana = students(tmp_path / "out")["ana"]
    assert (ana["marks"], ana["review"]) == ({"square": 1, "chain": 0}, [])


def test_one_workspace_is_not_a_class(tmp_path, capsys):
    assert main(["grade", str(write(tmp_path, WORKSPACE))]) == 2
    assert "one student's workspace" in capsys.readouterr().err


def test_exercises_are_set_by_name_or_by_lesson():
    names = exercises_set(["max_pool", "11-12", "square"])
    assert names[:3] == ["square", "max_pool", "subnet"]
    assert {EXERCISES[name].lesson_number for name in names[2:]} == {11, 12}
    for word in "0", "99", "5-2", "-3", "1-2-3", "dens":
        with pytest.raises(InputError):
            exercises_set([word])
