"""`scratchnet check` on a project: its folder, its arguments, its limits and its progress."""

import json
import sys

import pytest

from scratchnet.cli.main import main
from scratchnet.gradcheck.report import Finding, Report
from scratchnet.gradcheck.student import FileReport, Limits, check_file, process
from scratchnet.gradcheck.student.folders import check_folder
from scratchnet.gradcheck.student.project import sources_in

NET = """
import numpy as np

class Net:
    def __init__(self):
        self.w = np.random.randn(3, 2)

    def forward(self, x):
        self.x, self.y = x, np.tanh(x @ self.w)
        return self.y

    def backward(self, dy):
        dz = dy * (1 - self.y**2)
        self.dw = self.x.T @ dz
        return dz @ self.w.T
"""
WRONG = NET.replace("self.y**2", "self.y")
TRAIN = """
import numpy as np
from net import Net

x, t, net = np.random.randn(5, 3), np.random.randn(5, 2), Net()
for epoch in range(20):
    y = net.forward(x)
    loss = 0.5 * np.sum((y - t) ** 2)
    net.backward(y - t)
    net.w -= 0.1 * net.dw
"""
PLOT = "import numpy as np\nimport matplotlib.pyplot as plt\nplt.plot(np.load('losses.npy'))\n"
SQUARE = """
def forward(x): return x**2, x
def backward(dy, x): return 2 * x * dy
def example(rng): return (rng.standard_normal(3),)
"""


@pytest.fixture
def project(tmp_path):
    def make(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return make


def test_scripts_that_plot_or_predict_spoil_nothing(project):
    predict = "import numpy as np\nfrom net import Net\nNet().forward(np.load('photo.npy'))\n"
    files = {"net.py": NET, "train.py": TRAIN, "plot.py": PLOT, "predict.py": predict}
    files["compare.py"] = "import not_installed\nnot_installed.Model().fit([1], [2])\n"
    tools = {".ipynb_checkpoints/net.py": WRONG, "env/pyvenv.cfg": "", "env/lib/net.py": WRONG}
    result = check_file(project(files | tools | {"__init__.py": ""}))
    assert result.verdict == "pass", result
    assert all(report.name.endswith("train.py") for report in result.reports)
    assert any("Nothing more" in note and "plot.py" in note for note in result.notes)


def test_a_mistake_that_two_drivers_share_is_told_once(project):
    folder = project({"net.py": WRONG, "train.py": TRAIN, "again.py": TRAIN})
    result, alone = check_file(folder), check_file(folder / "train.py")
    assert result.verdict == "fail"
    assert len(result.reports) == len(alone.reports)


def test_a_driver_that_passes_does_not_hide_one_that_fails(project):
    wrong = TRAIN.replace("backward(y - t)", "backward(y + t)")
    for files in {"a.py": TRAIN, "b.py": wrong}, {"a.py": wrong, "b.py": TRAIN}:
        assert check_file(project({"net.py": NET} | files)).verdict == "fail"


def test_a_module_in_which_the_program_crashes_is_not_tried_on_invented_inputs(project):
    crash = Finding("error", "ValueError", file="net.py", line=14)
    ran = []

    def check(path, patient):
        ran.append(path.name)
        return FileReport(path.name, [Report("program", "error", diagnosis=[crash])])

    result = check_folder(project({"net.py": NET, "train.py": TRAIN}), check)
    assert (ran, result.diagnosis) == (["train.py"], [crash])


def test_namesakes_in_two_folders_are_both_told(project):
    result = check_file(project({"a/net.py": SQUARE, "b/net.py": SQUARE.replace("2 * x", "x")}))
    assert [(r.name[-8:], r.verdict) for r in result.reports] == [
        ("a/net.py", "pass"),
        ("b/net.py", "fail"),
    ]


def test_a_module_is_checked_though_only_a_plot_imports_it(project):
    files = {"square.py": SQUARE.replace("2 * x", "x"), "plot.py": "def f():\n    import square"}
    assert check_file(project(files)).verdict == "fail"


def test_a_driver_that_cannot_reach_its_training_is_no_pass(project):
    files = {"net.py": NET, "train.py": TRAIN.replace("np.random.randn(5, 3)", "np.load('x.npy')")}
    assert check_file(project(files)).verdict != "pass"


@pytest.mark.parametrize(
    ("code", "learns"),
    [
        ("for _ in range(9):\n    v[k] = v[k] - a * b", True),
        ("v -= np.dot(a, b)", True),
        ("from lib.net import (\n    Net,\n)\nNet().backward(1)", True),
        ("from lib import net\nnet.Net().forward(1)", False),
        ("import sklearn\nsklearn.Model().fit(x)\ncount += 1", False),
        ("import torch.net as net\nfrom keras import net\nloss.backward()", False),
        ("def load_training_data(): pass", False),
    ],
)
def test_a_script_that_trains_is_told_from_one_that_does_not(project, code, learns):
    script, *_ = sources_in(project({"a.py": code, "lib/net.py": NET}))
    assert script.may_learn() == learns
    assert len(script.reach()) == 1 + ("lib" in code)


def test_a_folder_with_nothing_to_check_says_so(project, capsys):
    assert main(["check", str(project({"notes.txt": ""}))]) == 2
    assert "holds no .py file" in capsys.readouterr().err
    assert check_file(project({"plot.py": PLOT})).verdict == "missing"


def test_the_program_gets_its_own_arguments(project, capsys):
    path = project({"hw.py": SQUARE + "import sys\nprint(sys.argv[1:])"}) / "hw.py"
    assert main(["check", str(path), "--json", "--", "--plot", "a b", "--", "-h"]) == 0
    assert json.loads(capsys.readouterr().out)["printed"] == "['--plot', 'a b', '--', '-h']\n"


def test_only_the_program_gets_the_longer_time(project):
    slow = "import time\nend = time.process_time() + 1.5\n"
    slow += "any(time.process_time() > end for _ in iter(int, 1))\n"
    path = project({"hw.py": slow + SQUARE}) / "hw.py"
    assert check_file(path, limits=Limits(1, program_seconds=60)).verdict == "pass"
    message = check_file(path, limits=Limits(60, program_seconds=1)).diagnosis[0].message
    assert "within 1 s" in message
    assert "--timeout" in message


def test_a_program_that_blocks_does_not_get_the_longer_time(project, monkeypatch):
    monkeypatch.setattr(Limits, "waiting", 1.5)
    monkeypatch.setattr(process, "START_UP", 86400)
    path = project({"hw.py": "import threading\nthreading.Event().wait(30)\n" + SQUARE}) / "hw.py"
    first = check_file(path, limits=Limits(program_seconds=86400)).diagnosis[0]
    assert "did little work" in first.message
    assert first.line == 2


def test_a_terminal_sees_progress_and_ctrl_c_says_how_far_it_got(project, capsys, monkeypatch):
    stuck = "import threading\nthreading.Event().wait()\n"
    folder = project({"a.py": TRAIN, "net.py": NET, "b.py": "import helper", "helper.py": stuck})
    write = sys.stderr.write

    def press_ctrl_c(text):
        write(text)
        if text.startswith("\r") and "running helper.py, line 2" in text:
            raise KeyboardInterrupt

    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(sys.stderr, "write", press_ctrl_c)
    assert main(["check", str(folder)]) == 130
    last = capsys.readouterr().err.rpartition("\r")[2]
    assert "got as far as running helper.py, line 2" in last
    assert "a.py: pass" in last
