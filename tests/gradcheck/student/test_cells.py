"""`scratchnet.check()` in a notebook."""

import os
import subprocess
import sys

import numpy as np
import pytest

import scratchnet

CELLS = """
import numpy as np
import scratchnet
history, W = [], np.ones((4, 3))

class Dense:
    made = []
    def __init__(self, n_in, n_out):
        self.made.append(n_in)
        self.w = np.random.randn(n_in, n_out)
    def forward(self, x):
        self.x = x
        return x @ self.w
    def backward(self, dy):
        self.dw = self.x.T @ dy
        return dy @ self.w.T

def cube_forward(x, seen=[]):
    global calls
    calls = 1
    W[0, 0] += 1
    history.append(1), seen.append(1), print("hello")
    return x**3, x
def cube_backward(dy, x):
    return 3 * x**2 * dy
def cube_example(rng):
    return (rng.standard_normal(3),)

layer = Dense(4, 3)
"""


def run(cells):
    namespace = {"__name__": "__main__"}
    exec(cells, namespace)
    return namespace


def test_the_cells_are_checked_and_nothing_of_theirs_changes(capsys):
    namespace = run(CELLS)
    before, state = dict(namespace), np.random.get_state()[1].copy()  # noqa: NPY002
    result = eval("scratchnet.check()", namespace)
    assert result and {report.name for report in result.reports} == {"Dense", "cube"}
    assert namespace.keys() == before.keys()
    assert all(namespace[name] is value for name, value in before.items())
    assert (namespace["history"], namespace["W"][0, 0], namespace["Dense"].made) == ([], 1, [4])
    assert namespace["cube_forward"].__defaults__ == ([],)
    assert list(vars(namespace["layer"])) == ["w"]
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [(CELLS.replace("3 * x**2", "x**2"), "fail"), ("x = 1", "missing")],
    ids=["wrong", "empty"],
)
def test_anything_but_a_pass_is_false(cells, verdict):
    result = scratchnet.check(run(cells))
    assert (result.verdict, bool(result)) == (verdict, False)
    assert verdict in result._repr_html_()


def test_in_ipython_a_crash_shows_its_line(tmp_path):
    cells = [CELLS.replace("3 * x**2", "3 * y**2"), "print(scratchnet.check())"]
    program = f"""
from IPython.core.interactiveshell import InteractiveShell
for cell in {cells!r}:
    InteractiveShell.instance().run_cell(cell)
"""
    environment = os.environ | {"IPYTHONDIR": str(tmp_path)}
    shown = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert "Dense: PASS" in shown and "cube: ERROR" in shown
    assert "return 3 * y**2 * dy" in shown
