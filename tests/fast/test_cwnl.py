import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from scratchnet import data, fast, models, ops, to_backend, to_host
from scratchnet.layers import CWNL, grid
from scratchnet.training import full_batch_gradient
from tests.twins import assert_same, leaves, run_pair, run_torch, tree, upstream


@st.composite
def arguments(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    n, n_in, n_out, d_in, d_out = (draw(st.integers(1, most)) for most in (4, 9, 9, 3, 3))
    signals = draw(st.integers(0, 3))

    def subnet(width):
        sizes = [width, *draw(st.lists(st.integers(1, 5), max_size=3)), 1]
        return [rng.normal(size=s) for a, b in itertools.pairwise(sizes) for s in ((a, b), b)]

    x = rng.normal(size=(n, n_in)) * (rng.random((n, n_in)) < draw(st.sampled_from([0.5, 1, 0])))
    return (
        x,
        rng.normal(size=(n, signals)),
        subnet(d_out + d_in + signals),
        subnet(d_out + signals),
        rng.normal(size=(n_in, d_in)),
        rng.normal(size=(n_out, d_out)),
        draw(st.sampled_from([None, "sigmoid", "tanh", "elu", "relu"])),
    )


@settings(max_examples=120)
@given(arguments(), st.sampled_from([20, 150, 10**6]), st.sampled_from([0, 600, 3000, 10**6]))
def test_tuned_equals_plain_for_any_tiles_and_budget(backend, monkeypatch, args, tile, budget):
    monkeypatch.setitem(fast.tiles.TILE_VALUES, backend, tile)
    monkeypatch.setattr(fast.tiles, "MOST_OUTPUTS", 4)
    monkeypatch.setattr(fast.pairs, "BUFFER_VALUES", 3)  # so that some rows count as long
    y, cache = fast.cwnl_forward(*tree(to_backend, args), keep_bytes=budget)
    fast.cwnl_forward(*tree(lambda array: to_backend(array + 1), args))  # must not disturb `cache`
    for _ in range(2):
        grads = fast.cwnl_backward(to_backend(upstream(y.shape, y.dtype)), cache)
        assert_same(tree(to_host, leaves([y, grads])), run_pair(ops, "cwnl", args))


@given(arguments())
def test_plain_equals_pytorch(backend, args):
    def oracle(t, x, s, omega, beta):
        def subnet(h, p):
            for w, b in zip(p[:-2:2], p[1:-2:2], strict=True):
                h = t.nn.functional.elu(h @ w + b)
            return (h @ p[-2] + p[-1])[:, 0]

        def output(n, p_i):
            rows = t.stack([t.cat([p_i, p_j, s[n]]) for p_j in t.tensor(args[4])])
            return subnet(rows, omega) @ x[n] + subnet(t.cat([p_i, s[n]])[None], beta)

        z = t.stack([t.cat([output(n, p) for p in t.tensor(args[5])]) for n in range(len(x))])
        return getattr(t.nn.functional, args[6])(z) if args[6] else z

    assert_same(run_pair(ops, "cwnl", args), run_torch(oracle, args[:4]))


@pytest.mark.parametrize("extent", [10, 30, 100, 1000])
def test_far_positions_do_not_overflow_the_split_exponential(backend, extent):
    layer = CWNL(grid(4, 4, extent=extent), n_signals=1, rng=0).to("numpy")
    x, s = upstream((2, 16), np.float32), np.float32([[1], [-1]])
    args = x, s, layer.subnet("omega"), layer.subnet("beta"), *layer.state.values()
    exact = run_pair(ops, "cwnl", tree(lambda array: array.astype(float), args))
    assert_same(run_pair(fast, "cwnl", args), exact, 1e-4)


def digits_gradient(model, cases, pixels):
    images, controls = data.load("digits").train.images[:cases], np.ones((cases, 4), np.float32)
    y, cache = model.forward(images, controls, pixels=pixels)
    return [y, *model.backward(y, cache, input_grad=False)[1].values()]


def test_results_do_not_depend_on_the_number_of_threads():
    several = digits_gradient(models.cwnl_warp(), 4, np.arange(50))
    with threadpool_limits(1):
        assert_same(digits_gradient(models.cwnl_warp(), 4, np.arange(50)), several, tolerance=0)


def test_memory_does_not_grow_with_the_number_of_cases():
    model, peaks = models.cwnl_warp(size=8), []
    for n in 16, 16, 160:  # the first round allocates the scratch buffers
        images, controls = np.ones((n, 1, 8, 8), np.float32), np.ones((n, 4), np.float32)
        tracemalloc.start()
        full_batch_gradient(model, ops.binary_cross_entropy, [images, controls], images)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
