"""Accidents of a loop written by hand: `x += y`, a step too early, and a replaced model."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet import evaluating, layers, optim, plain_ops, to_backend, to_host
from scratchnet.errors import InputError
from tests.twins import as_a_tuned_op_leaves_it, assert_same, leaves, upstream

IMAGES, SEQUENCES = (16, 2, 4, 4), (3, 2, 4)


def block():
    conv = layers.Conv2D(2, 2, (1, 3), padding="same")
    return layers.Fused(conv, layers.ReLU(), layers.BatchNorm(2))


class Gain(layers.Layer):
    """The manual's layer, which keeps its input."""

    def __init__(self, size=4):
        super().__init__(size=size)
        self.params["a"] = to_backend(np.ones(size, np.float32))

    def forward(self, x):
        return self.params["a"] * x, x

    def backward(self, dy, x, input_grad=True):
        return self.params["a"] * dy, {"a": (dy * x).sum(axis=0)}


class Squaring:
    """It keeps its input on itself, and its output in the cache."""

    def forward(self, x):
        self.x, y = x, x * x
        return y, y

    def backward(self, dy, y, input_grad=True):
        return dy * 2 * y / self.x, {}


class Square(Squaring, layers.Layer):
    pass


class Doubled(layers.Dense):
    def forward(self, x):
        y, cache = super().forward(x)
        return 2 * y, cache

    def backward(self, dy, cache, input_grad=True):
        return super().backward(2 * dy, cache, input_grad)


class OnlyForward(layers.Dense):
    def forward(self, x):
        return super().forward(x)


WITH_WEIGHTS = {
    "a library layer": lambda: layers.Dense(4, 4),
    "a user's layer": Gain,
    "a user's subclass": lambda: Doubled(4, 4),
    "a group": lambda: layers.Sequential(Gain(), layers.Tanh()),
}
USERS = list(WITH_WEIGHTS)[1:]

LAYERS = {
    **{name: (build, (3, 4)) for name, build in WITH_WEIGHTS.items()},
    "a mixin's passes": (Square, (3, 4)),
    **{name: (getattr(layers, name), IMAGES) for name in ("ReLU", "ELU", "Sigmoid", "Tanh")},
    **{name: (getattr(layers, name), IMAGES) for name in ("MaxPool", "BSMaxPool", "AvgPool")},
    "Conv2D": (lambda: layers.Conv2D(2, 2, 3), IMAGES),
    "BSConv2D": (lambda: layers.BSConv2D(2, 2, 3), IMAGES),
    "ConvTranspose2D": (lambda: layers.ConvTranspose2D(2, 2, 3), IMAGES),
    "BatchNorm": (lambda: layers.BatchNorm(2), IMAGES),
    "Fused": (block, IMAGES),
    "a user's forward alone": (lambda: OnlyForward(4, 4), (3, 4)),
    "Dropout": (layers.Dropout, IMAGES),
    "Dense": (lambda: layers.Dense(4, 4), SEQUENCES),
    "BSDense": (lambda: layers.BSDense(4, 4), (3, 4)),
    "LayerNorm": (lambda: layers.LayerNorm(4), SEQUENCES),
    "RNN": (lambda: layers.RNN(4, 4), SEQUENCES),
    "Attention": (lambda: layers.Attention(4), SEQUENCES),
    "CWNL": (lambda: layers.CWNL(range(4), activation="tanh"), (3, 4)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_cache_shares_no_memory_with_the_input_or_the_output(backend, name):
    build, shape = LAYERS[name]
    original, results = build(), []
    for in_place in False, True:
        layer, x = (
            copy.deepcopy(original),
            to_backend(as_a_tuned_op_leaves_it(upstream(shape, "f"))),
        )
        y, cache = layer.forward(x)
        if in_place:
            y += 0.5
            x *= -2
        dx, grads = layer.backward(to_backend(upstream(y.shape, "f")), cache)
        results.append([to_host(array) for array in leaves([dx, *grads.values()])])
    assert_same(*results, 0)


@pytest.mark.parametrize("name", [name for name in LAYERS if name not in USERS])
@pytest.mark.parametrize("mode", [nullcontext, evaluating, plain_ops])
def test_a_library_layers_cache_keeps_the_weights_of_its_forward_pass(backend, name, mode):
    build, shape = LAYERS[name]
    layer, x = build(), to_backend(upstream(shape, "f"))
    with mode():
        y, cache = layer.forward(x)
    dy = to_backend(upstream(y.shape, "f")[::-1].copy())
    dx, grads = layer.backward(dy, cache)
    before = [to_host(array).copy() for array in (dx, *grads.values())]
    for w in layer.params.values():
        w *= -2
    dx, grads = layer.backward(dy, cache)
    assert_same([to_host(array) for array in (dx, *grads.values())], before)


@pytest.mark.parametrize("name", USERS)
def test_a_users_backward_refuses_a_cache_from_before_a_step(backend, name):
    critic, other, x = WITH_WEIGHTS[name](), Gain(), to_backend(upstream((3, 4), "f"))
    (y, cache), (_, other_cache) = critic.forward(x), other.forward(x)
    optim.SGD(dict(critic.params), 0.1).step(critic.backward(y, cache)[1])
    with pytest.raises(InputError, match="run forward again"):
        critic.backward(y, cache)
    other.backward(y, other_cache)  # its own weights have not changed
    critic.backward(*critic.forward(x))


@given(entry=st.integers(0, 499))
def test_a_users_backward_notices_any_one_entry_changed_by_hand(backend, entry):
    layer = Gain(500)
    y, cache = layer.forward(to_backend(upstream((3, 500), "f")))
    layer.params["a"][entry] = 1.001
    with pytest.raises(InputError, match="run forward again"):
        layer.backward(y, cache)
    layer.params["a"][entry] = 1  # as a numerical check puts it back
    layer.backward(y, cache)


@pytest.mark.parametrize("wrap", [layers.Sequential, lambda layer: layer])
def test_a_later_forward_does_not_excuse_an_old_cache(wrap):
    critic, x = wrap(Gain()), upstream((3, 4), "f")
    y, cache = critic.forward(x)
    optim.SGD(critic, 0.1).step(critic.backward(y, cache)[1])
    critic.predict(x)
    with pytest.raises(InputError, match="run forward again"):
        critic.backward(y, cache)
    if isinstance(critic, layers.Sequential):
        with pytest.raises(InputError, match="run forward again"):
            critic.backward(dy=y, cache=cache)


def test_a_subclass_of_a_library_layer_is_guarded_and_trains():
    class Doubled(layers.Dense):
        def forward(self, x):
            y, cache = super().forward(x)
            return 2 * y, (cache, None)

        def backward(self, dy, cache, input_grad=True):
            return super().backward(2 * dy, cache[0], input_grad)

    class OnlyBackward(layers.Dense):
        def backward(self, dy, cache, input_grad=True):
            return dy @ self.params["w"].T, super().backward(dy, cache)[1]

    for layer in Doubled(4, 2), OnlyBackward(4, 2):
        optimizer = optim.SGD(layer, 0.01)
        for _ in range(50):
            y, cache = layer.forward(upstream((3, 4), "f"))
            optimizer.step(layer.backward(y, cache)[1])
        with pytest.raises(InputError, match="run forward again"):
            layer.backward(y, cache)


@pytest.mark.parametrize("name", WITH_WEIGHTS)
@pytest.mark.parametrize("clipped", [False, True])
def test_an_optimiser_left_on_a_replaced_model_says_so(name, clipped):
    old, new = WITH_WEIGHTS[name](), WITH_WEIGHTS[name]()
    optimizer, (_, grads) = optim.SGD(old, 0.1), new.backward(*new.forward(upstream((3, 4), "f")))
    given = {key: g.clip(-1, 1) for key, g in grads.items()} if clipped else grads
    with pytest.raises(InputError, match="replaced after the optimiser was made"):
        optimizer.step(given)
    optimizer.step(old.gradients(given))
    optimizer.step(dict(grads))
    optim.SGD(new, 0.1).step(given)


@pytest.mark.parametrize("name", WITH_WEIGHTS)
def test_a_replaced_model_is_noticed_under_new_names_too(name):
    old, new, x = WITH_WEIGHTS[name](), WITH_WEIGHTS[name](), upstream((3, 4), "f")
    optimizer = optim.SGD(old, 0.1)

    def clipped(model):
        grads = model.backward(*model.forward(x))[1]
        return {key: grads[key].clip(-1, 1) for key in model.params}

    own = clipped(old)
    clipped(new)  # a twin's backward pass in between does no harm
    optimizer.step(own)
    optimizer.step(own)
    with pytest.raises(InputError, match="was replaced"):
        optimizer.step(clipped(new))
