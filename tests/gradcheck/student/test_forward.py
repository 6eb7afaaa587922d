"""A wrong forward pass gets its smallest input and its line, and no right line is named."""

import ast
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from scratchnet import ops
from scratchnet.gradcheck.student import (
    check_file,
    check_problem,
    library_problem,
    pack_problems,
    problems_in,
    unpack_problems,
)
from scratchnet.gradcheck.student.lines.reference import landmarks_of
from scratchnet.gradcheck.student.local import LocalProcess

NORM = """\
import numpy as np
def batch_norm_forward(x, gamma, beta, eps):
    mu = x.mean(axis=0)
    var = x.var(axis=0)
    std = np.sqrt(var + eps)
    xhat = (x - mu) / std
    return gamma * xhat + beta, None
"""
CONV = """\
import numpy as np
def conv2d_forward(x, w, b, stride, padding):
    xp = np.pad(x, [(0, 0), (0, 0), (padding, padding), (padding, padding)])
    rows, columns = (xp.shape[2] - 3) // stride + 1, (xp.shape[3] - 3) // stride + 1
    y = np.zeros((len(x), len(w), rows, columns))
    for i, j in np.ndindex(rows, columns):
        top = i * stride
        left = j * stride
        window = xp[:, :, top : top + 3, left : left + 3]
        y[:, :, i, j] = np.einsum("ncuv,fcuv->nf", window, w) + b
    return y, None
"""
SOFTMAX = """\
import numpy as np
def softmax_forward(x):
    e = np.exp(x - x.max(axis=1, keepdims=True))
    total = e.sum(axis=1, keepdims=True)
    return e / total, None
"""
LOOPS = """\
import numpy as np
def relu_forward(x):
    out, k = [], 0
    while k < x.size:
        entry = max(x.flat[k], 0.0)
        out.append(entry)
        k += 1
    return np.array(out).reshape(x.shape), None
"""
CODE = {"relu": LOOPS, "batch_norm": NORM, "conv2d": CONV, "softmax": SOFTMAX}


@pytest.fixture
def findings(tmp_path):
    def findings(name, *changes):
        code = CODE[name]
        for old, new in changes:
            assert old in code
            code = code.replace(old, new)
        (path := tmp_path / "answer.py").write_text(code)
        with LocalProcess(path) as process:
            return check_problem(process, library_problem(name)).diagnosis

    return findings


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("batch_norm", "x.var(axis=0)", "x.var(axis=0, ddof=1)"),
        ("batch_norm", "np.sqrt(var + eps)", "np.sqrt(var) + eps"),
        ("batch_norm", "np.sqrt(var + eps)", "var + eps"),  # a root in the next line mends it too
        ("batch_norm", "x - mu", "x + mu"),  # and so does negating mu
        ("batch_norm", "gamma * xhat", "xhat"),  # and a factor in the line before
        ("relu", "k], 0.0", "k], 1.0"),  # other edits never end, or put a list inside itself
        ("conv2d", "j * stride", "i * stride"),
        ("conv2d", "= xp[", "= x["),  # the next line crashes
        ("softmax", "e.sum(axis=1", "e.sum(axis=0"),
        ("batch_norm", "x.var(axis=0)", "x.var(axis=1)"),
    ],
)
def test_the_wrong_line_is_named_with_an_edit_that_mends_it(findings, name, right, wrong):
    found = next(f for f in findings(name, (right, wrong)) if f.kind == "wrong_value")
    assert found.line == CODE[name].partition(right)[0].count("\n") + 1
    mended = findings(name, (right, wrong), (found.source, found.fix))
    assert mended[0].kind == "missing"  # only the backward pass is


def test_a_slip_in_both_rows_and_columns_is_one_mistake(findings):
    [found] = findings("conv2d", ("i * stride", "i"), ("j * stride", "j"))
    assert "Lines 7 and 8" in found.message
    assert found.fix == "top = i * stride\nleft = j * stride"


@pytest.mark.parametrize("form", ["(lambda z: np.exp(z))({})", "np.exp(*[{}])"])
def test_edits_that_are_not_python_do_not_end_the_search(findings, form):
    wrong = form.format("x - x.max(axis=1, keepdims=True)") + " + 1"
    found = findings("softmax", ("np.exp(x - x.max(axis=1, keepdims=True))", wrong))
    assert found[0].line == 3 and found[0].fix


def test_a_line_that_no_edit_mends_is_found_by_its_value(findings):
    [found] = findings("batch_norm", ("x.var(axis=0)", "np.ptp(x, axis=0)"))
    assert (found.line, found.fix) == (4, None) and "`mu` is right" in found.message


def test_no_line_is_named_where_either_may_be_the_wrong_one(findings):
    [found] = findings("batch_norm", ("std = np", "std = 1 / np"))
    assert found.line is None and "line 5 or 6" in found.message


def test_the_smallest_input_is_shown_with_both_outputs(findings):
    [found] = findings("batch_norm", ("x.var(axis=0)", "x.var(axis=0, ddof=1)"))
    rows = (row.replace(":", " =").split(" = ") for row in found.message.split("\n")[1:])
    shown = {name.strip(): np.array(ast.literal_eval(value)) for name, value in rows}
    x, gamma, beta = shown["x"], shown["gamma"], shown["beta"]
    assert x.shape == (2, 1)
    for label, ddof in ("yours", 1), ("right", 0):
        y = gamma * (x - x.mean()) / np.sqrt(x.var(ddof=ddof) + shown["eps"]) + beta
        np.testing.assert_allclose(shown[label], y, rtol=1e-3)


def test_overflow_is_blamed_only_if_smaller_inputs_are_right(findings):
    assert "overflow" in findings("softmax", (" - x.max(axis=1, keepdims=True)", ""))[0].message
    [found] = findings("softmax", ("np.exp(x -", "np.exp(-np.inf + x -"))
    assert "NaN" in found.message and "overflow" not in found.message


def test_a_cache_without_brackets_is_explained(findings):
    assert "returns 3 things" in findings("softmax", ("total, None", "total, e, x"))[0].message


def test_keepdims_is_not_suggested_where_the_axis_is_wrong(findings):
    crash, cause, *_ = findings("batch_norm", ("x.mean(axis=0)", "x.mean(axis=1)"))
    assert (crash.line, cause.line) == (6, 3) and "keepdims" not in crash.message


def test_a_first_line_that_crashes_gets_its_edit(findings):
    crash, *_ = findings("softmax", (", keepdims=True))", "))"))
    assert crash.kind == "error" and "keepdims=True" in crash.fix


def test_references_can_be_recorded_while_other_threads_run_them():
    def recorded(size):
        x = np.arange(2.0 * size).reshape(size, 2)
        found = landmarks_of(lambda: ops.batch_norm_forward(x, np.ones(2), np.ones(2)))
        for _ in range(200):
            ops.batch_norm_forward(np.ones((9, 2)), np.ones(2), np.ones(2))
        return {len(array) for array in found.named + found.passing if array.size > 2}

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(recorded, [3, 4, 5])) == [{3}, {4}, {5}]


SOLUTION = """\
import numpy as np
def gate_forward(x):
    secret = np.tanh(x) * 0 + 0.123456
    slope = np.cos(x) ** 3
    return x * slope + 0 * secret, None
def gate_example(rng):
    return (rng.standard_normal((3, 4)),)
class Gain:
    def __init__(self, size):
        self.g = np.ones(size)
    def forward(self, x):
        self.x = x
        return self.g * x
    def backward(self, dy):
        self.dg = (dy * self.x).sum(axis=0)
        return dy * self.g
"""
ANSWER = """\
import numpy as np
def gate_forward(x):
    s = np.sin(x) / 7
    print(s.ravel()[0])
    return x * s, None
""" + SOLUTION[SOLUTION.index("class Gain") :].replace("self.g * x", "self.g + x")


def test_homework_gets_its_lines_and_nothing_of_the_solution(tmp_path):
    (tmp_path / "solution.py").write_text(SOLUTION)
    (answer := tmp_path / "answer.py").write_text(ANSWER)
    problems = problems_in(tmp_path / "solution.py").problems
    result = check_file(answer, problems)
    assert [report.diagnosis[0].line for report in result.reports] == [3, 11]
    told = str(result.to_dict(show_fix=True))
    assert not any(word in told for word in ["secret", "0.123456", "cos", "self.g * x"])
    # A self-check holds only the outputs, which are enough to prove an edit.
    alone = check_file(answer, unpack_problems(pack_problems(problems)))
    assert [report.diagnosis[0].line for report in alone.reports] == [None, 11]
