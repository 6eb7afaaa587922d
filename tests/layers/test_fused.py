import copy

import pytest

from scratchnet import evaluating, layers, models
from scratchnet.fast.conv_block import ConvBlockCache
from tests.twins import assert_same, upstream


@pytest.mark.parametrize("options", [{}, {"boolean": False}, {"negation": False}])
def test_a_classifier_does_what_its_layers_do_one_by_one(options):
    model = models.bsconvnet(image_shape=(2, 8, 4), dtype="float64", **options)
    x, results = upstream((16, 2, 8, 4), float), []
    assert sum(isinstance(cache, ConvBlockCache) for cache in model.forward(x)[1].values()) == 10
    for each in copy.deepcopy(model), layers.Sequential(*model.layers):
        y, cache = each.forward(x)
        dx, grads = each.backward(upstream(y.shape, float), cache)
        assert list(grads) == list(model.params)
        with evaluating():
            evaluated, cache = each.forward(x)
        results.append(
            [y, dx, evaluated, each.backward(y, cache)[0], *grads.values(), *each.state.values()]
        )
    assert_same(*results)


def test_a_students_subclass_is_never_fused_away():
    class Mine(layers.ReLU):
        pass

    chain = layers.Conv2D(1, 2, (1, 3), padding="same"), Mine(), layers.BatchNorm(2)
    assert len(layers.Fused(*chain).forward(upstream((16, 1, 4, 4), "f"))[1]) == 3


@pytest.mark.parametrize("frozen", [slice(None), slice(5), slice(3, 4), slice(1, 2)])
def test_a_partly_frozen_classifier_does_too(frozen):
    model, x = (
        models.bsconvnet(image_shape=(2, 8, 4), dtype="float64"),
        upstream((16, 2, 8, 4), float),
    )
    model.forward(x)
    for layer in model.layers[frozen]:
        layer.freeze()
    results = []
    for each in copy.deepcopy(model), layers.Sequential(*model.layers):
        y, cache = each.forward(x)
        grads = each.backward(y, cache, input_grad=False)[1]
        results.append([y, each.backward(y, cache)[0], *grads.values(), *each.state.values()])
    assert_same(*results)
