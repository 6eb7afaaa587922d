"""Arguments and gradients in the containers that people use."""

import numpy as np
import pytest

from scratchnet import assert_gradients, check_gradients
from scratchnet.errors import InputError

RNG = np.random.default_rng(0)
X, W, B, T = (RNG.standard_normal(shape) for shape in [(5, 3), (3, 2), 2, (5, 2)])


def verdicts(report):
    return {argument.name: argument.verdict for argument in report.arguments}


@pytest.mark.parametrize(
    ("given", "key", "pack"),
    [
        ({"a": 2.5}, "a", lambda g: {"a": g}),
        ({"a": 2.5, "mode": "train"}, "a", lambda g: {"da": g}),
        ({"a": 2}, "a", lambda g: {"a": g}),
        ([1.0, 2.0], 1, lambda g: [0.0, g]),
        ((1.0, 2.0), 1, lambda g: np.array([0, g])),
    ],
)
def test_the_gradient_of_a_number_in_a_container_is_checked(given, key, pack):
    def check(gradient):
        def backward(dy, cache):
            return dy * cache[1], gradient((dy * cache[0]).sum())

        return check_gradients(lambda x, p: (x * p[key], (x, p[key])), backward, (X, given))

    assert_gradients(check(pack))
    assert verdicts(check(lambda g: pack(999)))[f"p[{key!r}]"] == "fail"
    assert list(verdicts(check(lambda g: None)).values()) == ["pass", "skipped"]


@pytest.mark.parametrize("given", [{0: 2.5}, [1.0, 2.0], 2.5, 2])
def test_a_bare_wrong_number_is_no_gradient_for_any_of_them(given):
    def forward(x, p):
        a = p if np.isscalar(p) else p[0]
        return a * x, a

    assert check_gradients(forward, lambda dy, a: (a * dy, 999), (X, given)).verdict == "fail"


def regression(x, t, w, b):
    miss = x @ w + b - t
    return (miss**2).sum(), 2 * x.T @ miss, 2 * miss.sum(0)


PACKS = [
    lambda dw, db: (dw, db),
    lambda dw, db: ([dw, db],),
    lambda dw, db: ((None, None, dw, db),),
    lambda dw, db: ({"w": dw, "b": db},),
    lambda dw, db: ({"db": db, "dW": dw},),
    lambda dw, db: ({"weights": dw, "biases": db},),
]


@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (3, "fail")])
def test_a_loss_returns_its_gradients_in_any_container(pack, factor, verdict):
    def loss(x, t, w, b):
        value, dw, db = regression(x, t, w, b)
        return value, *pack(dw, factor * db)

    report = check_gradients(loss, None, (X, T, W, B))
    assert verdicts(report) == {"x": "skipped", "t": "skipped", "w": "pass", "b": verdict}


@pytest.mark.parametrize(
    ("params", "pack"),
    [
        ({"W1": W, "b1": B}, lambda dw, db: {"dW1": dw, "db1": db}),
        ({"W1": W, "b1": B}, lambda dw, db: {"b1": db, "W1": dw}),
        ([W, B], lambda dw, db: [dw, db]),
    ],
)
def test_a_loss_of_parameters_in_one_container(params, pack):
    def check(spoil):
        def loss(x, t, params):
            value, dw, db = regression(x, t, *(params.values() if type(params) is dict else params))
            return value, pack(dw, spoil(db))

        return list(verdicts(check_gradients(loss, None, (X, T, params))).values())[2:]

    assert check(lambda db: db) == ["pass", "pass"]
    for spoil in lambda db: -db, lambda db: None, lambda db: db[None]:
        assert check(spoil) == ["pass", "fail"]


def test_a_gradient_that_belongs_to_no_argument_is_refused():
    def loss(w):
        return (w**2).sum(), {"dw": 2 * w, "dv": w}

    with pytest.raises(InputError, match="'dv'"):
        check_gradients(loss, None, (W,))


def test_backward_may_return_a_dict():
    def forward(x, w):
        return x @ w, (x, w)

    def backward(dy, cache):
        return {"dw": cache[0].T @ dy, "dx": dy @ cache[1].T}

    assert_gradients(check_gradients(forward, backward, (X, W)))


@pytest.mark.parametrize("mode", [{}, {"mode": "train"}, {"mode": "test"}])
def test_running_statistics_need_no_gradient(mode):
    def forward(x, settings):
        if settings.get("mode") == "test":
            return x - settings["running_mean"], False
        settings["running_mean"] += 0.1 * (x.mean(0) - settings["running_mean"])
        return x - x.mean(0), True

    def backward(dy, training):
        return dy - training * dy.mean(0)

    assert_gradients(check_gradients(forward, backward, (X, {"running_mean": np.zeros(3), **mode})))


def test_weights_beside_a_setting_still_need_their_gradient():
    def forward(x, layer):
        return x @ layer["w"], layer["w"]

    report = check_gradients(forward, lambda dy, w: dy @ w.T, (X, {"w": W, "activation": "none"}))
    assert verdicts(report)["layer['w']"] == "fail"
