"""Lesson 5's reward: the student's two-layer network learns to read digits."""

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data
from scratchnet.course.rewards import pictures
from scratchnet.course.rewards.yours import Yours
from scratchnet.layers.init import glorot_uniform
from scratchnet.optim import schedules

HIDDEN, BATCH, RATE, MOMENTUM = 128, 64, 0.2, 0.9


class Training:
    def __init__(self, yours: Yours, steps: int, rng: np.random.Generator) -> None:
        self.yours, self.rng, self.rate = yours, rng, schedules.linear(RATE, steps, warmup=0.05)
        self.digits = data.load("digits")
        w1, w2 = glorot_uniform((28 * 28, HIDDEN), rng), glorot_uniform((HIDDEN, 10), rng)
        self.params = [p.astype(np.float32) for p in (w1, np.zeros(HIDDEN), w2, np.zeros(10))]
        self.velocities = [np.zeros_like(p) for p in self.params]

    def step(self, step: int) -> float:
        yours, train = self.yours, self.digits.train
        cases = self.rng.choice(len(train.images), BATCH, replace=False)
        x = train.images[cases].reshape(BATCH, -1)
        logits, cache = yours.two_layer_forward(x, *self.params)
        loss, dlogits = yours.softmax_cross_entropy(logits, train.labels[cases])
        _, *grads = yours.two_layer_backward(dlogits, cache)
        for k, grad in enumerate(grads):
            self.params[k], self.velocities[k] = yours.momentum_step(
                self.params[k], grad, self.velocities[k], self.rate(step), MOMENTUM
            )
        return float(loss)

    def finish(self, losses: list[float]) -> tuple[str, Figure]:
        test = self.digits.test
        x = test.images.reshape(len(test.images), -1)
        guesses = self.yours.two_layer_forward(x, *self.params)[0].argmax(axis=1)
        right = (guesses == test.labels).mean()
        score = f"Your network reads {right:.1%} of {len(x):,} unseen digits correctly."
        return score, pictures.guesses(score, losses, test.images, test.labels, guesses)
