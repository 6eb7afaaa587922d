"""Training the paper's CWNL on the warp task."""

from pathlib import Path
from typing import Any

import numpy as np

from scratchnet import models, ops
from scratchnet.backend import to_backend
from scratchnet.data import Dataset
from scratchnet.data.warp import WarpCases, entropy_floor, warp_task
from scratchnet.errors import InputError
from scratchnet.layers.base import Grads
from scratchnet.optim import SOAP, Optimizer, RProp, schedules
from scratchnet.training.blur import blur_start
from scratchnet.training.gradient import batch_gradient, full_batch_gradient
from scratchnet.training.job import History, Settings

CASES = 96
SIZE = 28
STEPS = {"quick": 2000, "paper": 500}

BATCH, PIXELS = 8, 32
"""A quick step takes this many cases, and this many random output pixels of each."""

SHOWN = 8


class WarpJob:
    """See `Job`. docs/cwnl.md sets the two recipes side by side."""

    optimizer: Optimizer

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        if (shape := dataset.train.images.shape[1:]) != (1, SIZE, SIZE):
            raise InputError(
                f"The warp task takes grey {SIZE} x {SIZE} images, of shape (1, {SIZE}, {SIZE});"
                f" this data's have shape {shape}."
            )
        self.settings, self.quick = settings, settings.recipe == "quick"
        self.task = warp_task(dataset.train.images, dataset.test.images, settings.seed, CASES)
        self.rng = np.random.default_rng(settings.seed)
        self.model = models.cwnl_warp(seed=self.rng)

        self.steps = settings.steps or STEPS[settings.recipe]
        if settings.epochs:
            self.steps = settings.epochs * (CASES // BATCH if self.quick else 1)
        self.report_every = max(self.steps // 8, 150) if self.quick else 10
        if self.quick:
            # omega's last layer is stiff: a change there is added up over some 150 inputs.
            stiff = {"cwnl.omega.w4": 0.1, "cwnl.omega.b4": 0.1}
            rate = schedules.linear(0.03, self.steps, warmup=0.03)
            self.optimizer = SOAP(self.model, rate, lr_scale=stiff)
        else:
            self.optimizer = RProp(self.model, first_step=0.001)

    def start(self) -> None:
        blur_start(self.model, self.rng)

    def gradient(self, step: int) -> tuple[dict[str, float], Grads]:
        images, controls, targets = self.task.train
        loss = ops.binary_cross_entropy
        if self.quick:
            epoch, position = divmod(step, CASES // BATCH)
            order = np.random.default_rng([2, self.settings.seed, epoch]).permutation(CASES)
            cases = order[position * BATCH : (position + 1) * BATCH]
            # One pixel from each of PIXELS equal stretches of the image covers it evenly.
            pixels = ((np.arange(PIXELS) + self.rng.random(PIXELS)) * SIZE**2 / PIXELS).astype(int)
            inputs, targets = [images[cases], controls[cases]], targets[cases].reshape(BATCH, -1)
            targets = targets[:, pixels]
            bce, grads = batch_gradient(self.model, loss, inputs, targets, pixels=pixels)
        else:
            bce, grads = full_batch_gradient(self.model, loss, [images, controls], targets)
        return {"loss": bce, "excess": bce - entropy_floor(targets)}, grads

    def validate(self) -> dict[str, float]:
        bce, floor = warp_scores(self.model, self.task.validation)
        return {"excess": bce - floor}

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        from scratchnet.training import plots  # matplotlib is slow to import

        bce, floor = warp_scores(self.model, self.task.test)
        shown = WarpCases(*(array[:SHOWN] for array in self.task.test))
        plots.warps(folder / "warps.png", shown, self.model.predict(shown.images, shown.controls))
        plots.excess_curve(folder / "learning_curve.png", history)
        return {
            "test_bce": bce,
            "floor_bce": floor,
            "excess_bce": bce - floor,
            "train_cases": CASES,
            "test_cases": len(self.task.test.images),
            "start": "blur, which the paper does not use",
        }


def warp_scores(model: models.WarpNet, cases: WarpCases) -> tuple[float, float]:
    """The model's BCE per pixel, and the floor that a perfect model would reach."""
    images, controls, targets = (to_backend(array, model.backend) for array in cases)
    bce, _ = ops.binary_cross_entropy(model.infer(images, controls), targets)
    return float(bce), entropy_floor(cases.targets)
