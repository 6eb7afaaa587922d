import numpy as np
import pytest

from scratchnet import assert_gradients, check_layer, models, ops, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.layers import CWNL, grid
from tests.twins import assert_same, tree, upstream


@pytest.mark.parametrize("signals", [0, 2])
def test_layer_on_scattered_points(backend, signals):
    rng = np.random.default_rng(0)
    layer = CWNL(rng.random((5, 3)), rng.random(4), signals, (4, 3), (2,), "sigmoid", rng=rng)
    inputs = (rng.normal(size=(2, 5)), rng.normal(size=(2, signals)))[: 1 + bool(signals)]
    assert_gradients(check_layer(layer, tree(to_backend, inputs)))


def test_other_output_positions(backend):
    layer = CWNL(grid(3, 3), n_signals=1, rng=0)
    x, s = upstream((2, 9), np.float32), np.float32([[1], [2]])
    finer = layer.at(grid(5, 5))
    layer.params["beta.b3"] += 1  # the two share their parameters
    y = finer.predict(x, s)
    assert_same([y.reshape(2, 5, 5)[:, ::2, ::2]], [layer.predict(x, s).reshape(2, 3, 3)], 1e-5)
    assert_same([to_host(layer.forward(to_backend(x), to_backend(s), p_out=grid(5, 5))[0])], [y])


def test_input_gradients_can_be_skipped(backend):
    model = models.cwnl_warp(size=3)
    y, cache = model.forward(*(to_backend(upstream(s, "f")) for s in ((2, 1, 3, 3), (2, 4))))
    (_, ds), grads = model.backward(y, cache)
    (dx, ds_alone), _ = model.backward(y, cache, input_grad="signals")
    nothing, same_grads = model.backward(y, cache, input_grad=False)
    assert dx is None and nothing is None
    assert_same(
        tree(to_host, [ds_alone, *same_grads.values()]), tree(to_host, [ds, *grads.values()])
    )


def test_missing_signals_and_oversized_tables_are_refused():
    layer = CWNL(grid(60, 60), n_signals=2)
    x, s = np.ones((1, 3600), np.float32), np.ones((1, 2), np.float32)
    with pytest.raises(InputError, match="takes 2 signals"):
        layer.forward(x)
    with pytest.raises(InputError, match="table of every pair"):
        ops.cwnl_forward(x, s, layer.subnet("omega"), layer.subnet("beta"), *layer.state.values())
