"""The exercises of lessons 17 to 25 catch the usual mistakes, and allow other right answers."""

import numpy as np
import pytest

from scratchnet import ops, optim
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.exercises import (
    adamw_step,
    attention,
    dropout,
    embedding,
    layer_norm,
    rnn,
    transformer_block,
)

WRONG = [
    ("train_loop", "if len(order) < batch_size", "if len(order) <= batch_size"),
    ("train_loop", "if len(order) < batch_size", "if len(order) == 0"),
    ("train_loop", "- lr * v", "- rates[0] * v"),
    ("dropout", "return dy * cache", "return dy * (cache > 0)"),
    ("dropout", "return x * scale, scale", "return x * scale, (x != 0) * scale"),
    ("layer_norm", "+ eps)", ") + eps"),
    ("residual_block", "dy + da", "da"),
    ("embedding", "np.add.at(dw, tokens, dy)", "dw[tokens] += dy"),
    ("interpolated_table", "np.add.at(dw, below + 1, share * dy)", "dw[below + 1] += share * dy"),
    ("rnn", "dwh += h[t].T", "dwh += h[t + 1].T"),
    ("rnn", "(dy[:, t] + dh)", "dy[:, t]"),
    ("clip_gradients", "max(norm, limit)", "(norm + 1e-30)"),
    ("lstm_step", "total = dc_new + ", "total = "),
    ("attention", "(2, 3) / head_size**0.5", "(2, 3) / size**0.5"),
    ("attention", "-np.inf", "0"),
    ("attention", "np.exp(s - s.max(axis=3, keepdims=True))", "np.exp(s)"),
    ("transformer_block", "self_attention_backward(dh,", "self_attention_backward(dy,"),
    ("generate", "[:, -1].argmax", "[:, 0].argmax"),
    ("unbroadcast", "axis=stretched, keepdims=True", "axis=stretched"),
    ("needed_gradients", "after & before", "after"),
    ("needed_gradients", "after & before", "before"),
    ("adamw_step", "np.sqrt(square_hat) + EPS", "np.sqrt(square_hat + EPS)"),
    ("adamw_step", "(1 - lr * weight_decay)", "(1 - weight_decay)"),
    ("tape", "forward(*arrays)", "forward(*args)"),
    ("tape", "    return output", "    return Value(y)"),
    ("tape", "(output, inputs, backward, cache))", "(output, args, backward, cache))"),
    ("tape", "reversed(tape)", "tape"),
    ("tape", "            continue", "            break"),
    ("bigram_loss", "axis=1, keepdims=True", "axis=1"),
    ("sample_tokens", "tokens[-context:]", "tokens"),
    ("sample_tokens", "tokens[-context:]", "tokens[:context]"),
    ("recompute", "k % segment == 0", "k == 0"),
    ("recompute", "weights[k : k + segment]", "weights[k:]"),
]
RIGHT = [
    ("tape", "if len(inputs) == 1", "if not isinstance(results, tuple)"),
    ("sample_tokens", "np.array(tokens[len(prompt) :])", "tokens[len(prompt) :]"),
    ("train_loop", "params[k] = params[k] - lr", "params[k] -= lr"),
    ("attention", "-np.inf", "-1e9"),
    (
        "clip_gradients",
        "[g * (limit / max(norm, limit))",
        "[g * min(1, limit / (norm + 1e-30))",
    ),
]


@pytest.mark.parametrize(("name", "old", "new"), WRONG + RIGHT)
def test_a_changed_solution_gets_its_verdict(judge, name, old, new, monkeypatch):
    monkeypatch.setattr("scratchnet.gradcheck.student.lines.search.SEARCH", 0)
    solution = EXERCISES[name].solution
    assert old in solution
    result = judge(name, solution.replace(old, new))
    assert result.verdict == ("pass" if (name, old, new) in RIGHT else "fail"), result


ADD = "grads[value] = grads.get(value, 0) + gradient"
ADD_IN_PLACE = """if value in grads:
                grads[value] += gradient
            else:
                grads[value] = gradient"""
COUNT = "np.add.at(counts, (train[:-1], train[1:]), 1)"


@pytest.mark.parametrize(
    ("name", "old", "new", "advice"),
    [
        ("tape", ADD, "grads[value] = gradient", "used twice"),
        ("tape", ADD, ADD_IN_PLACE, "added in place"),
        ("adamw_step", "EPS), mean, square", "EPS), mean_hat, square_hat", "correct them again"),
        ("bigram_loss", COUNT, "counts[train[:-1], train[1:]] += 1", "use np.add.at"),
        ("sample_tokens", "-1] / temperature", "-1] * temperature", "multiplied by the temp"),
        ("sample_tokens", "tokens[-context:]", "tokens[:context]", "and not the latest"),
    ],
)
def test_a_usual_mistake_is_named(judge, name, old, new, advice):
    result = judge(name, EXERCISES[name].solution.replace(old, new))
    assert advice in result.diagnosis[0].message


def test_a_gradient_passes_through_the_blocks_relu_at_every_position_and_unit(monkeypatch):
    gates = []

    def relu_forward(z):
        gates.append(z > 0)
        return ops.relu_forward(z)

    monkeypatch.setattr(transformer_block, "relu_forward", relu_forward)
    for args in transformer_block.STAGES[1].examples(np.random.default_rng(0)):
        transformer_block.transformer_block_forward(*args)
    [is_open] = gates
    assert is_open.any(axis=0).all()
    assert is_open.any(axis=1).all()
    assert not is_open.all()


def test_adamw_is_the_librarys():
    rng = np.random.default_rng(0)
    w, mean, square = rng.standard_normal(6), np.zeros(6), np.zeros(6)
    library = optim.Adam({"w": w.copy()}, 0.1, weight_decay=0.3, decoupled_weight_decay=True)
    for step in range(1, 20):
        library.step({"w": (dw := rng.standard_normal(6))})
        w, mean, square = adamw_step.adamw_step(w, dw, mean, square, step, 0.1, 0.3)
    np.testing.assert_allclose(w, library.params["w"])


@pytest.mark.parametrize("module", [attention, dropout, embedding, layer_norm, rnn])
def test_the_forward_passes_are_the_librarys(module):
    [stage] = module.STAGES
    for args in stage.examples(np.random.default_rng(0)):
        theirs = getattr(ops, f"{stage.name}_forward")(*args)[0]
        np.testing.assert_allclose(stage.reference(*args)[0], theirs, atol=1e-10)
