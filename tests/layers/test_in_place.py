"""`y += skip` and `x += y` after a layer leave its gradients alone."""

import copy

import pytest

from scratchnet import layers, to_backend, to_host
from tests.twins import as_a_tuned_op_leaves_it, assert_same, leaves, upstream

IMAGES, SEQUENCES = (16, 2, 4, 4), (3, 2, 4)


def block():
    conv = layers.Conv2D(2, 2, (1, 3), padding="same")
    return layers.Fused(conv, layers.ReLU(), layers.BatchNorm(2))


LAYERS = {
    **{name: (getattr(layers, name), IMAGES) for name in ("ReLU", "ELU", "Sigmoid", "Tanh")},
    **{name: (getattr(layers, name), IMAGES) for name in ("MaxPool", "BSMaxPool", "AvgPool")},
    "Conv2D": (lambda: layers.Conv2D(2, 2, 3), IMAGES),
    "BSConv2D": (lambda: layers.BSConv2D(2, 2, 3), IMAGES),
    "ConvTranspose2D": (lambda: layers.ConvTranspose2D(2, 2, 3), IMAGES),
    "BatchNorm": (lambda: layers.BatchNorm(2), IMAGES),
    "Fused": (block, IMAGES),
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
