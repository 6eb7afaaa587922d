"""Lesson 17's project: the student's convnet, starting weights and training loop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data
from scratchnet.backend import Array
from scratchnet.course.projects import Training, pictures
from scratchnet.course.projects.answers import Answers
from scratchnet.errors import DivergedError
from scratchnet.optim.base import Schedule

SHAPES = (8, 1, 3, 3), (16, 8, 3, 3), (16 * 7 * 7, 10)
MOMENTUM = 0.9
TEST_BATCH = 100


def build(answers: Answers, rate: Schedule, rng: np.random.Generator) -> Training:
    digits, params = data.load("digits"), list[Array]()
    for shape in SHAPES:
        w = np.asarray(answers.starting_weights(rng.standard_normal(shape)), np.float32)
        params += [w, np.zeros(shape[1 if len(shape) == 2 else 0], np.float32)]

    def loop(
        *, steps: int, batch_size: int, on_report: Callable[[dict[str, float]], None], **_: Any
    ) -> None:
        def gradient(params: list[Array], x: Array, labels: Array) -> tuple[float, list[Array]]:
            logits, cache = answers.convnet_forward(x, params)
            loss, dlogits = answers.softmax_cross_entropy(logits, labels)
            if not math.isfinite(loss):
                raise DivergedError("The loss is not finite.")
            on_report({"train_loss": float(loss)})
            return loss, answers.convnet_backward(dlogits, cache)[1]

        rates, train = [rate(step) for step in range(steps)], digits.train
        params[:], _ = answers.train_loop(
            gradient, params, train.images, train.labels, rates, batch_size, MOMENTUM, rng
        )

    def finish(losses: list[float]) -> tuple[str, Figure]:
        test = digits.test
        batches = np.split(test.images, range(TEST_BATCH, len(test), TEST_BATCH))
        logits = np.concatenate([answers.convnet_forward(x, params)[0] for x in batches])
        guesses = logits.argmax(axis=1)
        right = (guesses == test.labels).mean()
        score = f"Your convnet reads {right:.1%} of {len(test):,} unseen digits correctly."
        return score, pictures.guesses(score, losses, test.images, test.labels, guesses)

    return Training({}, finish, loop)
