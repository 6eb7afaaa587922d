"""Mistakes that resemble another kind."""

import numpy as np

from scratchnet import check_gradients, check_layer, layers


def test_skipping_zero_inputs_is_not_taken_for_the_wrong_variable():
    w = np.random.default_rng(0).normal(size=(4, 4))
    x = np.array([[0, 1.5, 0, -2], [0.3, 0, 0.7, 0]])
    report = check_gradients(lambda x: (x @ w, x), lambda dy, x: dy @ w.T * (x != 0), [x])
    assert report.diagnosis[0].kind == "wrong_branch"


def test_an_empty_crop_is_named():
    report = check_gradients(lambda x: (x, 0), lambda dy, p: dy[p:-p], [np.ones(3)])
    assert "[p:-p]" in report.diagnosis[0].message


def test_a_list_of_arrays_is_several_inputs():
    assert check_layer(layers.Dense(2, 3), [np.eye(2)]).verdict == "pass"
