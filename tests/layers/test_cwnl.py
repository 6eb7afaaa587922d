import numpy as np
import pytest

from scratchnet import (
    assert_gradients,
    check_layer,
    fast,
    layers,
    models,
    ops,
    plain_ops,
    to_backend,
    to_host,
)
from scratchnet.errors import InputError
from scratchnet.layers import CWNL, grid
from scratchnet.training import blur_start
from tests.twins import assert_same, both_passes, tree, upstream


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


@pytest.mark.parametrize("signals", [0, 2])
@pytest.mark.parametrize("hidden", [(), (4, 3)])
def test_channels(backend, monkeypatch, signals, hidden):
    """Each pair of channels is a CWNL of its own, with one column of omega's last layer."""
    monkeypatch.setattr("scratchnet.fast.tiles.MOST_OUTPUTS", 2)
    monkeypatch.setitem(fast.tiles.MOST_SOURCES, backend, 3)
    layer = CWNL(range(4), range(3), signals, hidden, (), channels=(2, 3), start="random", rng=0)
    x, s = upstream((2, 2, 4), float).clip(0), upstream((2, signals), float)
    inputs = tree(to_backend, (x, s)[: 1 + bool(signals)])
    with plain_ops():
        plain = both_passes(layer.astype("float64"), *inputs)
    assert_same(both_passes(layer, *inputs), plain)
    y = layer.predict(*inputs)
    (*body, w, b), (beta_w, beta_b) = layer.to("numpy").subnet("omega"), layer.subnet("beta")
    for f in range(3):
        halves = [beta_w[:, [f]] / 2, beta_b[[f]] / 2]
        omegas = [[*body, w[:, [2 * f + c]], b[[2 * f + c]]] for c in (0, 1)]
        parts = [
            ops.cwnl_forward(x[:, c], s, omegas[c], halves, *layer.state.values()) for c in (0, 1)
        ]
        assert_same([y[:, f]], [parts[0][0] + parts[1][0]])


POSITIONS = {
    "image": grid(12, 12),
    "line": grid(64),
    "metres": 5000 + 1000 * np.random.default_rng(0).random((150, 3)),
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", POSITIONS)
def test_three_layers_keep_the_size_of_a_rough_and_of_a_smooth_signal(name, channels):
    p, rng = POSITIONS[name], np.random.default_rng(0)
    stack = layers.Sequential(*(CWNL(p, channels=(channels,) * 2, rng=rng) for _ in range(3)))
    waves = rng.normal(size=(16, channels, p.shape[1])) @ (p / p.std(axis=0)).T
    for x in rng.normal(size=waves.shape), np.sqrt(2) * np.sin(waves):
        y = stack.predict(x)
        assert 0.25 < y.std(axis=0).mean() < 1.5
        assert abs(stack.predict(0 * x[:1])).max() < 0.5


@pytest.mark.parametrize("name", POSITIONS)
def test_the_blur_start_of_any_cwnl(name):
    p = POSITIONS[name]
    layer = CWNL(p, p[::7], n_signals=1, channels=(1, 1), rng=0)
    blur_start(layers.Sequential(layer, layers.Tanh()), np.random.default_rng(0))
    x, s = np.eye(len(p) + 1, len(p))[:, None], np.ones((len(p) + 1, 1))
    *responses, bias = layer.predict(x, s)[:, 0]
    weights, sigma = np.array(responses) - bias, np.ptp(p, axis=0).max() / 8
    bump = np.exp(-((p[:, None] - p[::7]) ** 2).sum(axis=2) / (2 * sigma**2))
    assert np.corrcoef(weights.ravel(), bump.ravel())[0, 1] > 0.9
    assert weights.sum(axis=0).mean() == pytest.approx(1, abs=0.25)
    with pytest.raises(InputError, match="in one space"):
        blur_start(CWNL(grid(2, 2), grid(2)), np.random.default_rng(0))


@pytest.mark.parametrize("hidden", [(), (8,)])
def test_an_omega_with_no_room_for_the_bump_still_lets_no_signal_grow(hidden):
    layer = CWNL(1000 + grid(6, 6), omega_hidden=hidden, beta_hidden=(), rng=0, dtype="float64")
    assert np.linalg.norm(layer.predict(np.eye(36)), 2) == pytest.approx(1)
