"""Right values with a questionable habit pass with a caution. Their lookalikes fail."""

import numpy as np
import pytest

from scratchnet import check_gradients


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape)


def assert_habit(habit, *args):
    report = check_gradients(*args)
    assert (report.verdict, [c.kind for c in report.cautions]) == ("pass", [habit])
    assert not report.diagnosis
    strict = check_gradients(*args, strict=True)
    assert (strict.verdict, strict.cautions) == ("fail", [])
    assert strict.diagnosis[0].message.startswith(report.cautions[0].message)
    return report.cautions[0].message


def failed(*args):
    return [a.name for a in check_gradients(*args).arguments if a.verdict == "fail"]


def test_the_upstream_gradient_is_changed_in_place():
    def backward(dZ, x, edge=0):
        dZ[x <= edge] = 0
        return dZ

    def forward(x):
        return np.maximum(x, 0), x

    assert "changes dZ" in assert_habit("changes_upstream", forward, backward, [normal(9)])
    assert failed(forward, lambda dy, x: backward(dy, x, 1), [normal(9)]) == ["x"]


class Square:
    def forward(self, x):
        self.x = x
        return x * x

    def backward(self, dy):
        return 2 * self.x * dy


class Stacked(Square):
    def __init__(self):
        self.stack = []

    def forward(self, x):
        self.stack.append(x)
        return x * x

    def backward(self, dy):
        return 2 * self.stack.pop() * dy


@pytest.mark.parametrize("layer", [Square(), Stacked()])
def test_an_object_that_keeps_its_input(layer):
    def forward(x):
        return layer.forward(x), None

    assert_habit("keeps_state", forward, lambda dy, _: layer.backward(dy), [normal(4)])
    assert failed(forward, lambda dy, _: layer.backward(dy) / 2, [normal(4)]) == ["x"]


def test_an_object_that_draws_a_new_mask_fails():
    class Dropout:
        def drop(self, x):
            return x * (np.random.rand(*x.shape) < 0.5)  # noqa: NPY002

    layer = Dropout()
    report = check_gradients(lambda x: (layer.drop(x), 0), lambda g, _: layer.drop(g), [normal(9)])
    assert (report.verdict, report.diagnosis[0].kind) == ("fail", "state")


def cross_entropy(log, slope=lambda p: 1):
    def loss(z, t):
        p = np.exp(z) / np.exp(z).sum(1, keepdims=True)
        return -(t * log(p)).sum(), (p - t) * slope((p * t).sum(1, keepdims=True))

    return loss, None, (7 * normal(6, 4), np.eye(4)[[0, 1, 2, 3, 0, 1]])


@pytest.mark.parametrize(
    "log",
    [
        lambda p: np.log(p + 1e-7),
        lambda p: np.log(p + 1e-12 * 1e3),
        lambda p: np.log(np.clip(p, 1e-4, 1 - 1e-4)),
    ],
)
def test_a_guard_that_backward_ignores(log):
    assert_habit("ignored_guard", *cross_entropy(log))
    assert failed(*cross_entropy(log, lambda p: 1.001)) == ["z"]


def test_a_guard_in_backward_alone():
    def loss(p):
        return -np.log(p).sum(), -1 / (p + 1e-7)

    assert_habit("ignored_guard", loss, None, [np.array([0.01, 0.3, 0.69])])
    assert failed(loss, None, [np.array([1e-7, 0.3, 0.7])]) == ["p"]


def test_a_large_constant_is_no_guard():
    assert failed(*cross_entropy(lambda p: np.log(p + 0.1))) == ["z"]


CLIPS = [
    lambda g: np.clip(g, -1, 1),
    lambda g: g * min(1, 0.5 / max(np.linalg.norm(g), 1e-300)),
]


@pytest.mark.parametrize("clip", CLIPS)
def test_clipping_in_backward(clip):
    def forward(x, w):
        return x @ w, (x, w)

    def backward(dy, cache, scale=1):
        return dy @ cache[1].T, clip(scale * cache[0].T @ dy)

    args = normal(5, 3), normal(3, 2)
    assert_habit("clipped", forward, backward, args)
    report = check_gradients(forward, lambda dy, cache: backward(dy, cache, -1), args)
    assert (report.verdict, report.diagnosis[0].kind) == ("fail", "constant_factor")


@pytest.mark.parametrize("bend", [np.tanh, np.sign, lambda g: np.minimum(g, 1)])
def test_other_functions_of_the_upstream_gradient_are_not_clipping(bend):
    assert failed(lambda x: (x, None), lambda dy, _: bend(dy), [normal(6)]) == ["x"]


@pytest.mark.parametrize("clip", CLIPS)
@pytest.mark.parametrize("size", [12, 2000])
def test_clipping_in_a_loss(clip, size):
    assert_habit("clipped", lambda w: (w @ w, clip(2 * w)), None, [normal(size)])
    assert failed(lambda w: (w @ w, clip(2 * w**3)), None, [normal(size)]) == ["w"]


def test_a_wrong_straight_piece_is_not_clipping():
    def loss(r):
        return np.where(abs(r) < 0.5, r * r, 2 * abs(r) - 0.75).sum(), np.clip(2 * r, -1, 1)

    assert failed(loss, None, [normal(12)]) == ["r"]


def columns(divide_w, divide_b, divide_a=1):
    def backward(dz, cache):
        a, w = cache
        return w.T @ dz / divide_a, dz @ a.T / divide_w, dz.sum(1, keepdims=True) / divide_b

    args = normal(3, 5), normal(2, 3), normal(2, 1)
    return lambda a, w, b: (w @ a + b, (a, w)), backward, args


def test_means_over_examples_that_are_columns():
    assert "5 examples" in assert_habit("scaled", *columns(5, 5))
    assert failed(*columns(5, 1)) == ["w"]
    assert failed(*columns(5, 2)) == ["b"]
    assert failed(*columns(3, 3)) == ["w", "b"]
    assert failed(*columns(5, 5, 5)) == ["a"]


def test_means_over_rows_are_a_mistake_even_in_a_square():
    def backward(dy, cache):
        return dy @ cache[1].T, cache[0].T @ dy / 4, dy.mean(0)

    args = normal(4, 4), normal(4, 4).T ** 2, normal(4)
    assert failed(lambda x, w, b: (x @ w + b, (x, w)), backward, args) == ["w", "b"]
