"""The fused convolution, ReLU and batch norm, against the three plain ops in a row."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from scratchnet import assert_gradients, check_gradients, ops
from scratchnet.fast import conv_block
from tests.twins import assert_same, run_pair


class plain:
    def conv_block_forward(x, w, b, gamma, beta, stride=1, padding="same"):
        z, conv = ops.conv2d_forward(x, w, b, stride, padding)
        r, relu = ops.relu_forward(z)
        y, norm = ops.batch_norm_forward(r, gamma, beta)
        return y, (conv, relu, norm)

    def conv_block_backward(dy, cache):
        dr, dgamma, dbeta = ops.batch_norm_backward(dy, cache[2])
        return *ops.conv2d_backward(ops.relu_backward(dr, cache[1]), cache[0]), dgamma, dbeta


def arguments(n, c, f, height, width, kernel, stride=1):
    rng = np.random.default_rng(0)
    shapes = (n, c, height, width), (f, c, *kernel), f, f, f
    return [*(rng.normal(size=shape) for shape in shapes), stride, "same"]


@settings(max_examples=60)
@given(st.tuples(st.integers(2, 4), *6 * [st.integers(1, 6)]), st.integers(1, 2), st.booleans())
def test_it_equals_the_plain_ops(monkeypatch, sizes, stride, in_pieces):
    monkeypatch.setattr("scratchnet.fast.layout.BLOCK_VALUES", 40 if in_pieces else 10**6)
    args = arguments(*sizes[:5], sizes[5:], stride)
    assert_same(run_pair(conv_block, "conv_block", args), run_pair(plain, "conv_block", args), 1e-8)


def test_its_gradients():
    pair = conv_block.conv_block_forward, conv_block.conv_block_backward
    assert_gradients(check_gradients(*pair, arguments(3, 2, 3, 4, 3, (4, 1))))


def test_float32_stays_accurate_when_the_mean_dwarfs_the_spread():
    args = [array.astype("f") for array in arguments(16, 2, 3, 8, 8, (1, 3))[:5]]
    args[2] += 3000
    exact = plain.conv_block_forward(*(array.astype(float) for array in args), 1, "valid")[0]
    assert_same([conv_block.conv_block_forward(*args)[0]], [exact], 1e-3)
