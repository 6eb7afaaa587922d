"""Lesson 23's project: a transformer made of the student's functions learns to sort digits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet.backend import Array
from scratchnet.course.projects import Training, pictures
from scratchnet.course.projects.adapters import StudentMomentum, named
from scratchnet.course.projects.answers import Answers
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads
from scratchnet.layers.init import glorot_uniform
from scratchnet.optim.base import Schedule

LENGTH, TOKENS = 10, 10
SIZE, HIDDEN, HEADS, BLOCKS = 32, 64, 4, 2
TRAIN_CASES, TEST_CASES = 50_000, 1000
EPS, LONGEST_GRADIENT = 1e-5, 1.0


class Transformer(Layer):
    """From tokens (N, T) to logits (N, T, TOKENS)."""

    takes_integers = True

    def __init__(self, answers: Answers, rng: np.random.Generator) -> None:
        super().__init__()
        self.answers = answers
        norm = {"gamma": np.ones(SIZE), "beta": np.zeros(SIZE)}
        arrays = {"tokens": rng.normal(size=(TOKENS, SIZE))}
        arrays["places"] = rng.normal(size=(2 * LENGTH - 1, SIZE))
        for k in range(BLOCKS):
            block = {f"{name}1": array for name, array in norm.items()}
            block |= {f"w{name}": glorot_uniform((SIZE, SIZE), rng) for name in "qkvo"}
            block |= {f"{name}2": array for name, array in norm.items()}
            block |= {"w1": glorot_uniform((SIZE, HIDDEN), rng), "b1": np.zeros(HIDDEN)}
            block |= {"w2": glorot_uniform((HIDDEN, SIZE), rng), "b2": np.zeros(SIZE)}
            arrays |= {f"block{k}_{name}": array for name, array in block.items()}
        arrays |= norm | {"w": glorot_uniform((SIZE, TOKENS), rng), "b": np.zeros(TOKENS)}
        for name, array in arrays.items():
            self.params[name] = array.astype(np.float32)

    def forward(self, tokens: Array) -> tuple[Array, Any]:
        f, p, blocks = self.answers, self.params, []
        x, what = f.embedding_forward(tokens, p["tokens"])
        place, where = f.embedding_forward(np.arange(tokens.shape[1])[None], p["places"])
        x = x + place
        for k in range(BLOCKS):
            block = [array for name, array in p.items() if name.startswith(f"block{k}_")]
            x, cache = f.transformer_block_forward(x, block, HEADS)
            blocks.append(cache)
        x, norm = f.layer_norm_forward(x.reshape(-1, SIZE), p["gamma"], p["beta"], EPS)
        logits, dense = f.dense_forward(x, p["w"], p["b"])
        return logits.reshape(*tokens.shape, TOKENS), (what, where, blocks, norm, dense)

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[None, Grads]:
        f, (what, where, blocks, norm, dense) = self.answers, cache
        dx, dw, db = f.dense_backward(dy.reshape(-1, TOKENS), dense)
        dx, dgamma, dbeta = f.layer_norm_backward(dx, norm)
        dx, grads = dx.reshape(len(dy), -1, SIZE), [dgamma, dbeta, dw, db]
        for block in reversed(blocks):
            dx, dblock = f.transformer_block_backward(dx, block)
            grads = [*dblock, *grads]
        dplaces = f.embedding_backward(dx.sum(axis=0, keepdims=True), where)
        return None, named(self, [f.embedding_backward(dx, what), dplaces, *grads])


class ClippedMomentum(StudentMomentum):
    def step(self, grads: Mapping[str, Array]) -> None:
        clipped = self.answers.clip_gradients(list(grads.values()), LONGEST_GRADIENT)
        pairs = zip(grads, clipped, strict=True)
        super().step({name: np.asarray(g, grads[name].dtype) for name, g in pairs})


def questions(rng: np.random.Generator) -> tuple[Array, Array]:
    """Lists of digits to train on, and others to test on. No list comes twice."""
    numbers = rng.choice(TOKENS**LENGTH, TRAIN_CASES + TEST_CASES, replace=False)
    lists = numbers[:, None] // TOKENS ** np.arange(LENGTH) % TOKENS
    return lists[:TRAIN_CASES], lists[TRAIN_CASES:]


def build(answers: Answers, rate: Schedule, rng: np.random.Generator) -> Training:
    model, (train, test) = Transformer(answers, rng), questions(rng)
    targets = np.sort(train, axis=1)

    def answer_loss(logits: Array, targets: Array) -> tuple[float, Array]:
        """The question is random, so only the steps that predict the answer are charged."""
        rows = logits[:, -LENGTH:].reshape(-1, TOKENS)
        loss, drows = answers.softmax_cross_entropy(rows, targets.ravel())
        dlogits = np.zeros_like(logits)
        dlogits[:, -LENGTH:] = drows.reshape(-1, LENGTH, TOKENS)
        return loss, dlogits

    def finish(losses: list[float]) -> tuple[str, Figure]:
        written = np.asarray(answers.generate(lambda x: model.forward(x)[0], test, LENGTH))
        right = (written == np.sort(test, axis=1)).all(axis=1).mean()
        score = (
            f"Your transformer sorts {right:.1%} of {len(test):,} unseen lists of {LENGTH} digits"
            " without a mistake."
        )
        return score, pictures.sortings(score, losses, test, written)

    arguments = {
        "model": model,
        "inputs": np.hstack([train, targets[:, :-1]]),
        "targets": targets,
        "loss": answer_loss,
        "optimizer": ClippedMomentum(model, rate, answers),
    }
    return Training(arguments, finish)
