"""scratchnet grade."""

import csv
import json
import sys

import pytest

from scratchnet.cli.main import main
from scratchnet.course.grade_files import results_folder
from scratchnet.course.grade_submissions import find_submissions
from scratchnet.course.grading import grade
from scratchnet.gradcheck import Report
from scratchnet.gradcheck.student import FileReport

RELU = """\
def relu_forward(x):
    return x * (x > 0), x
def relu_backward(dy, x):
    return dy * (x > 0)
"""
FLATTEN = """\
def flatten_forward(x):
    return x.reshape(len(x), -1), x.shape
def flatten_backward(dy, shape):
    return dy.reshape(shape)
"""
CUBE = """\
def cube_forward(x):
    return x**3, x
def cube_backward(dy, x):
    return 3 * x**2 * dy
def cube_example(rng):
    return (rng.standard_normal(4),)
"""
FORMULA = "=1+1 & <i>" if sys.platform != "win32" else "=1+1 &"


def make_class(folder, files):
    for name, code in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(code, encoding="utf-8")
    return str(folder)


def table(out):
    with (out / "grades.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    root = tmp_path_factory.mktemp("grading")
    files = {
        "Zoë.py": RELU + FLATTEN + "open(__file__, 'w').close()",
        "folder/code/a.py": RELU,
        "folder/b.py": FLATTEN,
        "folder/train.py": "while True: pass",
        "half.py": RELU,
        "masks.py": RELU.replace("dy * (x > 0)", "dy") + FLATTEN,
        "loops.py": RELU + FLATTEN + "while True: print('pass')",
        "peeks.py": "from half import *\n" + FLATTEN,
        f"{FORMULA}.py": RELU + FLATTEN + "raise ValueError('<script>alert(1)</script>')",
        "empty/notes.txt": "",
        "late.zip": "",
    }
    folder = make_class(root / "class", files)
    assert main(["grade", folder, "--out", str(root / "out"), "--timeout", "3"]) == 0
    return root


def test_each_student_gets_their_own_verdicts(graded):
    rows = table(graded / "out")
    assert {name: (r["verdict"], r["relu"], r["flatten"]) for name, r in rows.items()} == {
        "Zoë": ("pass", "pass", "pass"),
        "folder": ("pass", "pass", "pass"),
        "half": ("missing", "pass", "missing"),
        "masks": ("fail", "fail", "pass"),
        "loops": ("error", "error", "error"),
        "peeks": ("error", "missing", "error"),
        f"'{FORMULA}": ("error", "error", "error"),
        "empty": ("missing", "missing", "missing"),
    }
    assert rows["masks"]["mistakes"] == "wrong_branch"


def test_the_submissions_are_left_as_they_were(graded):
    assert (graded / "class" / "Zoë.py").read_text().startswith(RELU)


def test_the_json_and_the_page(graded):
    content = json.loads((graded / "out" / "grades.json").read_text())
    assert content["ignored"] == ["late.zip"]
    kinds = {mistake["kind"]: mistake["students"] for mistake in content["mistakes"]}
    assert kinds["wrong_branch"] == ["masks"]
    page = (graded / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert(1)" in page
    assert not any(markup in page for markup in ("<script", "<i>", "http:", "https:", "src="))


def test_earlier_grades_are_never_replaced(graded, capsys, monkeypatch):
    assert main(["grade", str(graded / "class"), "--out", str(graded / "out")]) == 2
    assert "earlier grades" in capsys.readouterr().err
    monkeypatch.chdir(graded)
    (graded / "grades").mkdir()
    assert results_folder(None).name == "grades-2"
    assert "out" not in [student for student, _ in find_submissions(graded)[0]]


def test_an_assignment_stops_an_easier_forward_from_passing(tmp_path):
    easy = CUBE.replace("x**3", "x").replace("3 * x**2 * dy", "dy")
    folder = make_class(tmp_path / "class", {"honest.py": CUBE + RELU, "easy.py": easy})
    (tmp_path / "solution.py").write_text(CUBE)
    options = ["--assignment", str(tmp_path / "solution.py"), "--require", "relu"]
    assert main(["grade", folder, "--out", str(tmp_path / "out"), *options]) == 0
    rows = table(tmp_path / "out")
    assert [rows["honest"][key] for key in ("cube", "relu")] == ["pass", "pass"]
    assert [rows["easy"][key] for key in ("cube", "relu")] == ["fail", "missing"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Found no .py file"),
        (["--require", "cube"], "not one of the library's ops"),
        (["--assignment", "absent.py"], "Cannot use absent.py"),
        (["--timeout", "0"], "time limit"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(tmp_path, capsys, options, message):
    if options:
        (tmp_path / "student.py").write_text("")
    assert main(["grade", str(tmp_path), *options]) == 2
    assert message in capsys.readouterr().err


def test_another_way_of_checking_can_be_supplied_and_may_fail(tmp_path):
    def check(folder, limits):
        return FileReport("", [Report("one", (folder / "verdict").read_text())])

    make_class(tmp_path, {"a/verdict": "pass", "b/other": "", "c.py": "", "c.ipynb": ""})
    rows = grade(tmp_path, check, ["one", "two"]).rows
    assert [row.student for row in rows] == ["a", "b", "c.ipynb", "c.py"]
    assert [report.verdict for report in rows[0].result.reports] == ["pass", "missing"]
    assert rows[1].result.verdict == "error"
