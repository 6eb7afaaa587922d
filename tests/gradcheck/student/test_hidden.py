"""Mistakes that a program's first steps do not show, and those that lie in a call."""

import pytest

from tests.gradcheck.student.programs import checked, marks_of

EMBEDDING = """\
import numpy as np
E, W = np.random.randn(300, 40) / 100, np.random.randn(40, 3) / 10
for step in range(500):
    words = [step % 300, 7, 19, 44, 101, 150, 222, 280]
    x = E[words]
    d = x @ W - np.eye(3)[[0, 1, 2, 0, 1, 2, 0, 1]]
    dx = d @ W.T
    W -= 0.1 * x.T @ d
    rows = words
    np.add.at(E, rows, -0.1 * dx)
"""

POOLING = """\
import numpy as np
X = np.random.rand(40, 9)
X[20:, :5] = 1.0
K, V = np.random.rand(2), np.random.randn(4, 2)
for epoch in range(3):
    for x in X:
        patches = np.stack([x[:-1], x[1:]], axis=1)
        z = (patches @ K).reshape(4, 2)
        top = z.max(axis=1, keepdims=True)
        d = top[:, 0] @ V - [1.0, 0.0]
        wins = z == top
        dz = wins / wins.sum(1, keepdims=True) * (V @ d)[:, None]
        V -= 0.01 * np.outer(top, d)
        K -= 0.01 * dz.ravel() @ patches
"""

SATURATED = """\
import numpy as np
X, T = 255 * np.random.rand(40, 30), np.eye(3)[np.random.randint(0, 3, 40)]
A, B = np.random.rand(30, 8), np.random.randn(8, 3)
dA, dB = np.zeros_like(A), np.zeros_like(B)
for x, t in zip(X, T):
    h = 1 / (1 + np.exp(-(x @ A)))
    y = 1 / (1 + np.exp(-(h @ B)))
    u = (y - t) * y * (1 - y)
    dA += np.outer(x, u @ B.T * h * (1 - h))
    dB += np.outer(h, u)
    A -= 0.1 * dA
    B -= 0.1 * dB
    dA[:] = 0
    dB[:] = 0
"""

LAYERS = """\
import numpy as np
def slope(a):
    return 1 - a**2
class Layer:
    def __init__(self):
        self.w = np.random.randn(3, 3)
    def forward(self, x):
        self.x, self.y = x, np.tanh(x @ self.w)
        return self.y
    def backward(self, dy):
        dz = dy * slope(self.y)
        self.dx, self.dw = dz @ self.w.T, self.x.T @ dz
X, T, first, second = np.random.randn(7, 3), np.random.rand(7, 3), Layer(), Layer()
for step in range(99):
    miss = second.forward(first.forward(X)) - T
    second.backward(miss)
    first.backward(second.dx)
    for layer in first, second:
        layer.w -= 0.1 * layer.dw
"""


@pytest.mark.parametrize(
    ("code", "old", "new"),
    [
        (EMBEDDING, "rows = words", "rows = np.argmax(x @ E.T, axis=1)"),
        (POOLING, "wins / wins.sum(1, keepdims=True)", "wins"),
        (SATURATED, "dA[:] = 0", "pass"),
    ],
    ids=["rows of equal length", "no tie at first", "a sum of zeros"],
)
def test_a_mistake_that_the_first_steps_hide_fails(tmp_path, code, old, new):
    assert checked(tmp_path, code).verdict == "pass"
    assert checked(tmp_path, code, old, new, edits=False).verdict == "fail"


def test_a_sum_that_is_never_cleared_is_named_behind_saturated_units(tmp_path):
    [finding] = checked(tmp_path, SATURATED, "dA[:] = 0", "pass").diagnosis
    assert (finding.kind, finding.line) == ("state", 9)


def test_a_function_that_is_right_for_another_call_is_not_blamed_alone(tmp_path):
    result = checked(tmp_path, LAYERS, "(second.dx)", "(miss)", edits=False)
    assert marks_of(result)[17] == "unknown" and "wrong" not in marks_of(result).values()
    assert marks_of(result).get(16) != "unknown"


def test_a_call_that_hands_on_the_gradient_of_a_bias_is_listed(tmp_path):
    code = """\
import numpy as np
def lower(incoming, w, h, x):
    dz = incoming @ w.T * (1 - h**2)
    return x.T @ dz
X, T = np.random.randn(7, 3), np.random.rand(7, 2)
A, B, b = np.random.randn(3, 4), np.random.randn(4, 2), np.zeros((1, 2))
for step in range(99):
    h = np.tanh(X @ A)
    miss = h @ B + b - T
    db = miss.sum(0, keepdims=True)
    dA = lower(miss, B, h, X)
    A, B, b = A - 0.1 * dA, B - 0.1 * h.T @ miss, b - 0.1 * db
"""
    marks = marks_of(checked(tmp_path, code, "lower(miss", "lower(db", edits=False))
    assert marks[11] == "unknown" and "wrong" not in marks.values()


def test_a_mask_that_serves_a_right_gradient_is_not_marked_wrong(tmp_path):
    code = """\
import numpy as np
def slope(a):
    is_on = a > 0
    a[is_on] = 1
    return a
x, A, B = np.array([[0.3], [0.9]]), np.random.rand(2, 2), np.random.rand(1, 2)
for step in range(99):
    h = np.maximum(A @ x, 0)
    y = np.maximum(B @ h, 0)
    miss = y - np.array([[5.0]])
    B = B - 0.01 * miss * slope(y) * h.T
    A = A - 0.01 * miss * slope(y) * B * slope(h.T) * x
"""
    marks = marks_of(checked(tmp_path, code, edits=False))
    assert marks[12] in ("unknown", "wrong") and marks.get(3) != "wrong"


BATCHES = """\
import numpy as np
X, T, W = np.random.randn(24, 3), np.random.randn(24, 2), np.random.randn(3, 2)
for first in range(0, 24, 4):
    dW = 0
    for x, t in zip(X[first : first + 4], T[first : first + 4]):
        miss = x @ W - t
        dW = dW + np.outer(x, miss)
    W -= 0.01 * dW
"""


def test_gradients_that_replace_one_another_within_a_batch_fail(tmp_path):
    assert checked(tmp_path, BATCHES).verdict == "pass"
    [finding] = checked(tmp_path, BATCHES, "dW + ", "").diagnosis
    assert (finding.kind, finding.line) == ("overwrite", 7) and "of 4 examples" in finding.message


def test_updates_that_are_skipped_now_and_then_do_not(tmp_path):
    code = """\
import numpy as np
X, T, W = np.random.randn(24, 3), np.random.randn(24, 2), np.random.randn(3, 2)
for k in range(24):
    dW = np.outer(X[k], X[k] @ W - T[k])
    if k in (1, 4, 8, 13):
        W -= 0.01 * dW
"""
    assert checked(tmp_path, code).verdict == "pass"


def test_a_right_bias_does_not_vouch_for_pixels_in_the_wrong_places(tmp_path):
    code = """\
import numpy as np
X, T = np.random.randn(2, 4, 4), np.random.randn(2, 4, 4)
K, b, V = np.random.randn(2, 2), np.zeros(2), np.random.randn(2, 4, 4)
for step in range(99):
    z = np.einsum("fc,cij->fij", K, X) + b[:, None, None]
    miss = V * z - T
    dz = np.flip(miss * V, 1)
    K -= 0.01 * np.einsum("fij,cij->fc", dz, X)
    b -= 0.01 * dz.sum((1, 2))
    V -= 0.01 * miss * z
"""
    assert marks_of(checked(tmp_path, code, edits=False))[7] in ("unknown", "wrong")


def test_a_return_inside_the_loop_is_listed(tmp_path):
    code = """\
import numpy as np
def back(miss, B, h):
    dz = np.zeros_like(h)
    for k in range(len(h)):
        dz[k] = B @ miss[k] * (1 - h[k] ** 2)
        return dz
X, T = np.random.randn(7, 3), np.random.rand(7, 2)
A, B = np.random.randn(3, 4), np.random.randn(4, 2)
for step in range(99):
    h = np.tanh(X @ A)
    miss = h @ B - T
    A, B = A - 0.01 * X.T @ back(miss, B, h), B - 0.01 * h.T @ miss
"""
    marks = marks_of(checked(tmp_path, code, edits=False))
    assert marks[6] == "unknown" and "wrong" not in marks.values()


@pytest.mark.parametrize("seed", [8, 17, 18])
def test_weights_that_are_updated_too_early_are_named_behind_saturated_units(tmp_path, seed):
    code = f"""\
import numpy as np
rng = np.random.default_rng({seed})
X, T = 255 * rng.random((9, 50)), np.eye(3)[np.arange(9) % 3]
A, B = rng.normal(size=(50, 20)) * 2, rng.normal(size=(20, 3))
for x, t in zip(X, T):
    h = 1 / (1 + np.exp(-(x @ A)))
    y = 1 / (1 + np.exp(-(h @ B)))
    u = (t - y) * y * (1 - y)
    B += 0.01 * np.outer(h, u)
    A += 0.01 * np.outer(x, h * (1 - h) * (B @ u))
"""
    [finding] = checked(tmp_path, code).diagnosis
    assert (finding.kind, finding.line, finding.fix) == ("state", 10, None)
    assert "gradients of A are" in finding.message


def test_a_sum_that_is_never_cleared_is_named_where_it_is_added_to(tmp_path):
    code = BATCHES.replace("    dW = 0\n", "").replace("for first", "dW = 0 * W\nfor first")
    code = code.replace("dW = dW + ", "dW += ")
    result = checked(tmp_path, code, "    W -=", "    np.clip(dW, -99, 99, out=dW)\n    W -=")
    assert (result.diagnosis[0].kind, result.diagnosis[0].line) == ("state", 7)
