"""The corpus of planted mistakes, on one seed. The benchmark runs all of it on several."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.checker import check
from benchmarks.mistakes import samples
from scratchnet import ops
from scratchnet.gradcheck import KINDS, assert_gradients, check_gradients

CORPUS = {sample.name: sample for part in ("library", "other") for sample in samples(part)}

MISTAKES = """
dense.0 dense.1 dense.2 dense.3 dense.4 dense.5 dense.6 dense.7 dense.8 dense.9 dense.10 dense.11
dense.12 dense.13 square_dense.0 square_dense.2 square_dense.3 square_dense.4 relu.0 relu.1 relu.4
relu.6 relu.7 relu.8 elu.0 elu.2 sigmoid.0 sigmoid.3 sigmoid.5 saturated_sigmoid.0 same_conv2d.0
same_conv2d.1 same_conv2d.3 same_conv2d.5 conv_transpose2d.0 conv_transpose2d.3 max_pool.0
overlapping_max_pool.0 tied_max_pool.0 tied_max_pool.1 avg_pool.4 batch_norm.0 batch_norm.2
batch_norm.3 batch_norm.4 batch_norm.6 batch_norm.7 batch_norm.10 batch_norm.13 bs_dense.0
softmax_cross_entropy.2 softmax_cross_entropy.4 softmax_cross_entropy.6 embedding.0 rnn_step.0
rnn_step.3 rnn_step.4 rnn.0 rnn.1 gelu.0 gelu.3 svm.0 svm.1 cosine.0 log_softmax.1 dropout.0
dropout_fresh_generator.0 network.0 network.1 float32_network.1 maximum.0
residual_block.0 variance.0 conv1d.0 conv1d.1 large_dense_relu.0 gru_step.1 triplet.0 sort.0
bilinear.0 causal_attention.3 dilated_conv1d.2
"""


@pytest.mark.parametrize("name", [name for name, sample in CORPUS.items() if not sample.kind])
def test_right_code_passes(name):
    assert_gradients(check(CORPUS[name], 0))


@pytest.mark.parametrize("name", MISTAKES.split())
def test_the_mistake_is_named(name):
    report = check(CORPUS[name], 0)
    assert (report.verdict, report.diagnosis[0].kind) == ("fail", CORPUS[name].kind)
    assert all(finding.kind in KINDS for finding in report.diagnosis)


def test_the_words_of_a_diagnosis():
    def backward(dy, cache):
        return *ops.dense_backward(dy, cache)[:2], dy.mean(axis=0)

    args = [np.random.default_rng(0).standard_normal(shape) for shape in [(5, 4), (4, 3), 3]]
    (finding,) = check_gradients(ops.dense_forward, backward, args).diagnosis
    assert finding.message == (
        "db is 1/5 of the true gradient, and your batch has 5 rows."
        " Did you take the mean instead of the sum? dx and dw are right."
    )


def test_nonsense_is_not_given_a_name():
    x = np.random.default_rng(0).standard_normal((4, 5))
    report = check_gradients(lambda x: (np.sin(x), x), lambda dy, x: dy * np.cos(3 * x + 1), (x,))
    assert [finding.kind for finding in report.diagnosis] == ["unknown"]
    assert "largest difference is at dx[" in report.diagnosis[0].message


SHAPES = st.lists(st.integers(1, 3), max_size=4).map(tuple)
SPOILERS = [
    lambda w, rng: 0 * w,
    lambda w, rng: -w,
    lambda w, rng: w + 1,
    lambda w, rng: w + 1e-4,
    lambda w, rng: w * (rng.random(w.shape) < 0.5),
    lambda w, rng: w * rng.random((len(w), 1)),
    lambda w, rng: w * rng.random(w.shape[1]),
    lambda w, rng: np.roll(w, 1, axis=0),
    lambda w, rng: rng.permutation(w, axis=1),
]


@settings(max_examples=60)
@given(SHAPES, SHAPES, st.sampled_from(SPOILERS), st.sampled_from([0, 0.3, 1]), st.integers(0, 99))
def test_any_wrong_jacobian_fails_with_a_diagnosis(x_shape, y_shape, spoil, density, seed):
    rng = np.random.default_rng(seed)
    x, scale = rng.standard_normal(x_shape), 1 + rng.random(y_shape)
    w = rng.standard_normal((x.size, np.size(scale)))
    w *= rng.random(w.shape) < density
    claimed = spoil(w, rng)

    def forward(x, scale):
        z = (x.ravel() @ w).reshape(y_shape)
        return z * scale, (z, scale)

    def backward(dy, cache):
        return (claimed @ np.ravel(dy * cache[1])).reshape(x_shape), dy * cache[0]

    report = check_gradients(forward, backward, (x, scale))
    right = np.array_equal(claimed, w)
    assert [a.verdict for a in report.arguments] == ["pass" if right else "fail", "pass"]
    assert bool(report.diagnosis) != right
