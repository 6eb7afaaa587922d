"""check_layer, on both backends."""

import numpy as np
import pytest

from scratchnet import layers, ops, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck import assert_gradients, check_gradients, check_layer


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape)


def verdicts(report):
    return {argument.name: argument.verdict for argument in report.arguments}


def test_a_float32_model_passes_and_is_left_as_it_was(backend):
    model = layers.Sequential(layers.Dense(3, 4, rng=0), layers.BatchNorm(4), layers.Tanh())
    before = {k: to_host(v).copy() for k, v in {**model.params, **model.state}.items()}
    report = check_layer(model, to_backend(normal(5, 3).astype("float32")))
    assert_gradients(report)
    assert list(verdicts(report))[1:] == list(model.params)
    for name, array in {**model.params, **model.state}.items():
        assert array.dtype == np.float32
        np.testing.assert_array_equal(to_host(array), before[name])


def test_a_layer_with_two_inputs(backend):
    layer = layers.CWNL(layers.grid(3), None, 2, (3,), (2,), rng=0)
    report = check_layer(layer, (normal(2, 3), normal(2, 2)))
    assert_gradients(report)
    assert list(verdicts(report))[:2] == ["x", "s"]


def test_functions_get_arrays_on_the_backend_of_their_arguments(backend):
    args = [to_backend(a) for a in (normal(4, 3), normal(3, 2), normal(2))]
    assert_gradients(check_gradients(ops.dense_forward, ops.dense_backward, args))

    def halved(dy, cache):
        dx, dw, db = ops.dense_backward(dy, cache)
        return dx, dw / 2, db

    report = check_gradients(ops.dense_forward, halved, args)
    assert verdicts(report) == {"x": "pass", "w": "fail", "b": "pass"}


def test_a_forgotten_parameter_fails():
    class Forgetful(layers.Dense):
        def backward(self, dy, cache, input_grad=True):
            dx, grads = super().backward(dy, cache)
            return dx, {"w": grads["w"]}

    report = check_layer(Forgetful(3, 2, rng=0), normal(4, 3))
    assert verdicts(report) == {"x": "pass", "w": "pass", "b": "fail"}
    with pytest.raises(AssertionError, match="no gradient for b"):
        assert_gradients(report)


def test_a_network_that_starts_exactly_on_its_kinks_passes():
    """Zero biases and a black background put whole regions at ReLU's kink and in ties."""
    x = normal(2, 1, 6, 6)
    x[:, :, :4] = 0
    model = layers.Sequential(
        layers.Conv2D(1, 3, 3, rng=0),
        layers.ReLU(),
        layers.MaxPool(),
        layers.Reshape((-1,)),
        layers.Dense(12, 2, rng=0),
    )
    assert_gradients(check_layer(model, x))


def test_what_is_not_a_layer_is_refused():
    with pytest.raises(InputError, match="check_gradients"):
        check_layer(ops.dense_forward, normal(2, 2))


class Centre(layers.Layer):
    """Subtracts the mean of the batch, or in evaluation a running one."""

    def __init__(self, keeps_learning=False, one_backward=False):
        super().__init__()
        self.state["mean"] = np.zeros(3)
        self.keeps_learning, self.one_backward = keeps_learning, one_backward

    def forward(self, x):
        if self.training or self.keeps_learning:
            self.state["mean"] = 0.9 * self.state["mean"] + 0.1 * x.mean(0)
            return x - x.mean(0), True
        return x - self.state["mean"], False

    def backward(self, dy, batch_mean, input_grad=True):
        return (dy - dy.mean(0) if batch_mean or self.one_backward else dy), {}


def test_evaluation_mode_is_checked():
    assert_gradients(check_layer(Centre(), normal(4, 3)))
    report = check_layer(layers.Sequential(Centre(keeps_learning=True)), normal(4, 3))
    assert report.verdict == "fail"
    assert "changes 0.mean inside evaluating()" in report.diagnosis[0].message
    report = check_layer(Centre(one_backward=True), normal(4, 3))
    assert verdicts(report) == {"x": "fail"}
    assert "evaluating()" in report.inputs


def test_a_skip_that_predict_would_lose_fails():
    class Skip(layers.Tanh):
        def forward(self, x):
            y, cache = super().forward(x)
            return x + y, cache

        def backward(self, dy, cache, input_grad=True):
            return dy + super().backward(dy, cache)[0], {}

    assert_gradients(check_layer(Skip(), normal(4, 3)))
    Skip.infer = lambda self, x: np.tanh(x)
    assert "`predict`" in check_layer(Skip(), normal(4, 3)).diagnosis[0].message


@pytest.mark.parametrize("matrix", [lambda: normal(4, 4), lambda: np.diag(np.random.rand(4))])  # noqa: NPY002
def test_mixing_cases_or_being_random_in_evaluation_gets_a_caution(matrix):
    class Mix(layers.Layer):
        def forward(self, x):
            return (m := matrix()) @ x, m

        def backward(self, dy, m, input_grad=True):
            return m.T @ dy, {}

    report = check_layer(Mix(), normal(4, 3))
    assert (report.verdict, [c.kind for c in report.cautions]) == ("pass", ["mode_ignored"])
    assert check_layer(Mix(), normal(4, 3), strict=True).verdict == "fail"


def test_frozen_parameters_and_dropout_pass(backend):
    frozen = layers.Dense(3, 4, rng=0).freeze()
    model = layers.Sequential(frozen, layers.Dropout(0.3, rng=0), layers.Dense(4, 2, rng=1))
    report = check_layer(model, normal(5, 3))
    assert (report.verdict, report.cautions) == ("pass", [])
    assert [a.name for a in report.arguments if a.verdict == "skipped"] == ["0.w", "0.b"]


class Affine:
    """As a student writes it: no base class, and no cache."""

    def __init__(self, reduce):
        self.W, self.bias, self.reduce = normal(3, 2), np.zeros(2), reduce

    def forward(self, inputs):
        self.inputs = inputs
        return inputs @ self.W + self.bias

    def backward(self, delta):
        self.grad_W, self.grad_bias = self.inputs.T @ delta, self.reduce(delta, axis=0)
        return delta @ self.W.T


def test_a_students_own_object_is_checked_and_left_as_it_was():
    layer = Affine(np.sum)
    report = check_layer(layer, normal(5, 3))
    assert list(verdicts(report).values()) == ["pass"] * 3
    assert set(vars(layer)) == {"W", "bias", "reduce"}
    report = check_layer(Affine(np.mean), normal(5, 3))
    assert (report.verdict, report.diagnosis[0].argument) == ("fail", "self.bias")


def test_an_object_with_no_backward_pass_is_not_a_pass():
    report = check_layer(object(), normal(2, 2))
    assert (report.verdict, report.diagnosis[0].kind) == ("inconclusive", "not_checked")
