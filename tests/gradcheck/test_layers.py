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
