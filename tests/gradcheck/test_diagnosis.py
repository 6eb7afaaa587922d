"""The corpus of planted mistakes, on one seed. The benchmark runs it on several."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.checker import check, score
from benchmarks.mistakes import samples
from scratchnet import ops
from scratchnet.gradcheck import check_gradients, diagnosis

CORPUS = {sample.name: sample for part in ("library", "other") for sample in samples(part)}

# For each part: how many mistakes must get the right kind, and how many may get another.
FLOORS = {"planted": (188, 1), "library": (116, 3), "other": (216, 10), "held_out": (47, 1)}


@pytest.mark.long
@pytest.mark.parametrize("part", FLOORS)
def test_the_whole_corpus_keeps_its_score(part):
    counts = score(part, range(1), verbose=True)
    assert counts["right judged"] == counts["right"]
    assert counts["wrong judged"] == counts["wrong"]
    assert counts["named"] >= FLOORS[part][0]
    assert counts["wrong"] - counts["named"] - counts["unknown"] <= FLOORS[part][1]


# For each rule, and each finding that only measures: a mistake that nothing else puts so.
SAYINGS = {
    "all_or_nothing": ("dense.10", "db is zero everywhere"),
    "swapped": ("batch_norm.12", "is the true gradient of gamma"),
    "named_factor": ("batch_norm.3", "dx lacks the factor gamma"),
    "constant_factor": ("variance.0", "Does forward divide by N - 1"),
    "wrong_axis": ("square_dense.4", "db is summed over axis 1"),
    "factor_on_the_wrong_side": ("late_scale_layer_norm.0", "multiplied by g at the end"),
    "transposed": ("square_dense.2", "dw is the true gradient transposed"),
    "skipped_zeros": ("skipping_dense.0", "An entry that is zero still has a gradient"),
    "wrong_variable": ("sigmoid.1", "f'(f(x))"),
    "counted_once": ("embedding.0", "just one use"),
    "overwritten": ("conv2d.5", "dx keeps one contribution"),
    "wiped": ("overlapping_max_pool.0", "Where windows overlap"),
    "misplaced_windows": ("conv2d.1", "forward's step is 2"),
    "other_argument_transposed": ("conv2d.7", "w flipped along its last two axes"),
    "exchanged_factor": ("rnn_step.3", "uses output where it needs h"),
    "shared_paths": ("batch_norm.1", "dx lacks the path through the variance"),
    "penalty": ("svm.0", "would be right with 0.05 * w added"),
    "swapped_sides": ("prelu.1", "the other side of 0"),
    "shuffled": ("upsample.2", "reads the entries of dy in the wrong order"),
    "named_term": ("cosine.0", "off by a multiple of a"),
    "one_side": ("relu.1", "only where x is below 0"),
    "direct_term": ("residual_block.0", "with dy added"),
    "same_amount": ("softmax_cross_entropy.4", "lacks the same amount"),
    "bare_factor": ("batch_norm.6", "dgamma passes dy on as it is"),
    "no_mask": ("network.0", "Is the mask of a ReLU"),
    "one_step": ("rnn.1", "one step along axis 1 of x"),
    "varying_factor": ("batch_norm.4", "along axis 1 of x"),
    "dropped_links": ("residual_block.1", "its own entry of x alone"),
    "reshaped": ("conv2d.10", "cut the padding off"),
    "not_linear": ("relu.4", "not linear in dy"),
    "at_kinks": ("tied_max_pool.0", "only where values are tied"),
    "nearly_right": ("batch_norm.7", "It fades when x is made large"),
    "mixed_rows": ("layer_norm.3", "along axis 0 separately"),
    "one_sided": ("smooth_l1.1", "and right elsewhere"),
    "description": ("cwnl.3", "wrong in 12 of 12 entries"),
    "from_projections": ("large_dense_relu.0", "x has 60 rows"),
}


@pytest.mark.parametrize("rule", SAYINGS)
def test_each_rule_says_what_no_other_does(rule):
    name, words = SAYINGS[rule]
    assert words in check(CORPUS[name], 0).diagnosis[0].message


def test_every_rule_has_a_saying():
    assert {rule.__name__ for rule in diagnosis.RULES} <= set(SAYINGS)


def test_a_guess_that_does_not_give_the_numbers_is_never_shown(monkeypatch):
    def hopeful(case):
        yield diagnosis.Cause("constant_factor", "nearly the factor", 1.001 * case.claimed)
        yield diagnosis.Cause("shape", "a copy", case.claimed, fitted=case.wrong.sum())

    monkeypatch.setattr(diagnosis, "RULES", [hopeful, *diagnosis.RULES])
    assert check(CORPUS["conv2d.5"], 0).diagnosis[0].kind == "overwrite"


def test_the_words_of_a_diagnosis():
    def backward(dy, cache):
        return *ops.dense_backward(dy, cache)[:2], dy.mean(axis=0)

    args = [np.random.default_rng(0).standard_normal(shape) for shape in [(5, 4), (4, 3), 3]]
    (finding,) = check_gradients(ops.dense_forward, backward, args).diagnosis
    assert finding.message == (
        "db is 1/5 of the true gradient, and x has 5 rows."
        " Did you take the mean instead of the sum? dx and dw are right."
    )


def test_nonsense_is_not_given_a_name():
    x = np.random.default_rng(0).standard_normal((4, 5))
    report = check_gradients(lambda x: (np.sin(x), x), lambda dy, x: dy * np.cos(3 * x + 1), (x,))
    assert [finding.kind for finding in report.diagnosis] == ["unknown"]
    assert "For one upstream gradient, dx[" in report.diagnosis[0].message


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
