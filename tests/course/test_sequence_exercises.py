"""The exercises of lessons 17 to 24 catch the usual mistakes, and allow other right answers."""

import numpy as np
import pytest

from scratchnet import ops
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.exercises import attention, dropout, embedding, layer_norm, rnn

WRONG = [
    ("train_loop", "if len(order) < batch_size", "if len(order) <= batch_size"),
    ("train_loop", "if len(order) < batch_size", "if len(order) == 0"),
    ("train_loop", "- rate * v", "- rates[0] * v"),
    ("dropout", "return dy * cache", "return dy * (cache > 0)"),
    ("dropout", "return x * scale, scale", "return x * scale, (x != 0) * scale"),
    ("layer_norm", "+ eps)", ") + eps"),
    ("residual_block", "dy + da", "da"),
    ("embedding", "np.add.at(dw, tokens, dy)", "dw[tokens] += dy"),
    ("interpolated_table", "np.add.at(dw, below + 1, share * dy)", "dw[below + 1] += share * dy"),
    ("rnn", "dwh += h[t].T", "dwh += h[t + 1].T"),
    ("rnn", "(dy[:, t] + dh)", "dy[:, t]"),
    ("clip_gradients", "max(length, limit)", "(length + 1e-30)"),
    ("lstm_step", "total = dc_new + ", "total = "),
    ("attention", "(size // heads) ** 0.5", "size**0.5"),
    ("attention", "-np.inf", "0"),
    ("attention", "np.exp(s - s.max(axis=3, keepdims=True))", "np.exp(s)"),
    ("transformer_block", "self_attention_backward(dh,", "self_attention_backward(dy,"),
    ("generate", "[:, -1].argmax", "[:, 0].argmax"),
    ("unbroadcast", "axis=stretched, keepdims=True", "axis=stretched"),
    ("needed_gradients", "after & before", "after"),
    ("needed_gradients", "after & before", "before"),
    ("recompute", "k % segment == 0", "k == 0"),
    ("recompute", "weights[k : k + segment]", "weights[k:]"),
]
RIGHT = [
    ("train_loop", "params[k] = params[k] - rate", "params[k] -= rate"),
    ("attention", "-np.inf", "-1e9"),
    (
        "clip_gradients",
        "[g * (limit / max(length, limit))",
        "[g * min(1, limit / (length + 1e-30))",
    ),
]


@pytest.mark.parametrize(("name", "old", "new"), WRONG + RIGHT)
def test_a_changed_solution_gets_its_verdict(judge, name, old, new):
    solution = EXERCISES[name].solution
    assert old in solution
    result = judge(name, solution.replace(old, new))
    assert result.verdict == ("pass" if (name, old, new) in RIGHT else "fail"), result


@pytest.mark.parametrize("module", [attention, dropout, embedding, layer_norm, rnn])
def test_the_forward_passes_are_the_librarys(module):
    [stage] = module.STAGES
    for args in stage.examples(np.random.default_rng(0)):
        theirs = getattr(ops, f"{stage.name}_forward")(*args)[0]
        np.testing.assert_allclose(stage.reference(*args)[0], theirs, atol=1e-10)
