"""Lesson 5's project: the student's two-layer network learns to read digits."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data
from scratchnet.backend import Array
from scratchnet.course.projects import Training, pictures
from scratchnet.course.projects.adapters import StudentMomentum, named
from scratchnet.course.projects.answers import Answers
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads
from scratchnet.layers.init import glorot_uniform
from scratchnet.optim.base import Schedule

HIDDEN = 128


class TwoLayer(Layer):
    def __init__(self, answers: Answers, rng: np.random.Generator) -> None:
        super().__init__()
        self.answers = answers
        for k, shape in (1, (28 * 28, HIDDEN)), (2, (HIDDEN, 10)):
            self.params[f"w{k}"] = glorot_uniform(shape, rng).astype(np.float32)
            self.params[f"b{k}"] = np.zeros(shape[1], np.float32)

    def forward(self, images: Array) -> tuple[Array, Any]:
        x = images.reshape(len(images), -1)
        return self.answers.two_layer_forward(x, *self.params.values())

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[None, Grads]:
        _, *grads = self.answers.two_layer_backward(dy, cache)
        return None, named(self, grads)


def build(answers: Answers, rate: Schedule, rng: np.random.Generator) -> Training:
    digits, model = data.load("digits"), TwoLayer(answers, rng)

    def finish(losses: list[float]) -> tuple[str, Figure]:
        test = digits.test
        guesses = model.predict(test.images).argmax(axis=1)
        right = (guesses == test.labels).mean()
        score = f"Your network reads {right:.1%} of {len(test):,} unseen digits correctly."
        return score, pictures.guesses(score, losses, test.images, test.labels, guesses)

    arguments = {
        "model": model,
        "inputs": digits.train.images,
        "targets": digits.train.labels,
        "loss": answers.softmax_cross_entropy,
        "optimizer": StudentMomentum(model, rate, answers),
    }
    return Training(arguments, finish)
