"""Lesson 12's reward: the student's CWNL learns to warp digits from 96 examples.

The recipe is that of `scratchnet.training.warp`. The library supplies the blurring start and SOAP's
rotations. Both passes, the loss and the Adam step inside SOAP are the student's. Their Adam has
a longer memory than the recipe's, and does better at twice its rate.
"""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data, models
from scratchnet.backend import Array
from scratchnet.course.rewards import pictures
from scratchnet.course.rewards.yours import Yours
from scratchnet.data.warp import warp_task
from scratchnet.optim import SOAP, schedules
from scratchnet.training.blur import blur_start

BATCH, PIXELS, RATE, TEST_CASES = 8, 32, 0.06, 50
START_STEPS = 1000


class YourSOAP(SOAP):
    yours: Yours

    def direction(self, g: Array, state: dict[str, Array]) -> Array:
        moved, state["mean"], state["square"] = self.yours.adam_step(
            np.zeros_like(g), g, state["mean"], state["square"], self.steps, 1.0
        )
        return -moved


class Training:
    def __init__(self, yours: Yours, steps: int, rng: np.random.Generator) -> None:
        self.yours, self.rng = yours, rng
        digits = data.load("digits")
        self.task = warp_task(digits.train.images, digits.test.images, test_cases=TEST_CASES)
        self.model = models.cwnl_warp(seed=rng)  # it only holds the arrays
        blur_start(self.model, rng, START_STEPS)
        self.optimizer = YourSOAP(
            self.model.cwnl,
            schedules.linear(RATE, steps, warmup=0.03),
            lr_scale={"omega.w4": 0.1, "omega.b4": 0.1},
        )
        self.optimizer.yours = yours

    def forward(self, image: Array, controls: Array, pixels: Any) -> tuple[Array, Any]:
        """One case's logits, (1, pixels). A blank input adds nothing, so it is left out."""
        layer, x = self.model.cwnl, image.reshape(1, -1)
        ink, s = np.flatnonzero(x), self.model.controls.infer(controls[None])
        p_in, p_out = layer.state["p_in"][ink], layer.state["p_out"][pixels]
        omega, beta = layer.subnet("omega"), layer.subnet("beta")
        logits, cache = self.yours.cwnl_forward(x[:, ink], s, omega, beta, p_in, p_out, None)
        return logits, cache

    def step(self, step: int) -> float:
        images, controls, targets = self.task.train
        params = self.model.cwnl.params
        grads, excess = {name: np.zeros_like(p) for name, p in params.items()}, 0.0
        for case in self.rng.choice(len(images), BATCH, replace=False):
            # One pixel from each of PIXELS equal stretches of the image covers it evenly.
            places = (np.arange(PIXELS) + self.rng.random(PIXELS)) / PIXELS
            pixels = (places * targets[case].size).astype(int)
            target = targets[case].reshape(1, -1)[:, pixels]
            logits, cache = self.forward(images[case], controls[case], pixels)
            _, dlogits = self.yours.binary_cross_entropy(logits, target)
            _, _, domega, dbeta = self.yours.cwnl_backward(dlogits.astype(logits.dtype), cache)
            for name, grad in zip(params, [*domega, *dbeta], strict=True):
                grads[name] += grad / BATCH
            excess += self.yours.excess_bce(logits, target) / BATCH
        self.optimizer.step(grads)
        return excess

    def finish(self, losses: list[float]) -> tuple[str, Figure]:
        images, controls, targets = self.task.test
        strips = np.split(np.arange(targets[0].size), 14)  # small tables stay in the CPU's cache
        logits = np.array(
            [
                [self.forward(image, control, strip)[0] for strip in strips]
                for image, control in zip(images, controls, strict=True)
            ]
        ).reshape(targets.shape)
        mean = self.task.train.targets.mean(axis=0).clip(1e-3, 1 - 1e-3)
        plateau = np.broadcast_to(np.log(mean / (1 - mean)), targets.shape).copy()
        score = (
            f"Your CWNL warps {len(images)} unseen digits with an excess BCE of"
            f" {self.yours.excess_bce(logits, targets):.4f}.\nPerfect is 0, and always drawing the"
            f" mean image scores {self.yours.excess_bce(plateau, targets):.4f}."
        )
        drawn = self.yours.sigmoid_forward(logits)[0]
        return score, pictures.warps(score, losses, images, targets, drawn)
