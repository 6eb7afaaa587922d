"""Training on the warp task: what every network shares, and the CWNL's recipes."""

from pathlib import Path
from typing import Any

import numpy as np

from scratchnet import models, ops
from scratchnet.backend import to_backend
from scratchnet.data import Dataset
from scratchnet.data.warp import WarpCases, entropy_floor, swirl, warp, warp_task
from scratchnet.errors import InputError
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads
from scratchnet.optim import SOAP, Optimizer, RProp, schedules
from scratchnet.training.blur import blur_start
from scratchnet.training.gradient import batch_gradient, full_batch_gradient
from scratchnet.training.job import WHOLE, History, Settings, batch_order

CASES, MOST_CASES = 96, 200_000
SIZE = 28
SHOWN = 8

VALIDATION_CASES = 500
"""Held out of the training set, or an eighth of it if that is fewer."""

STEPS = {"quick": 2000, "paper": 1000}
BATCH, PIXELS = 8, 32
"""A quick step takes this many cases, and this many random output pixels of each."""

CHUNK = {"numpy": 4, "cupy": 96}
"""A full batch is taken this many cases at a time. On a CPU, so few need nothing recomputed."""


class WarpJob:
    """The data and the final report. For one seed, every network gets the same cases."""

    model: Any
    optimizer: Optimizer
    smallest_share = 1

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        if (shape := dataset.train.images.shape[1:]) != (1, SIZE, SIZE):
            raise InputError(
                f"The warp task takes grey {SIZE} x {SIZE} images, of shape (1, {SIZE}, {SIZE});"
                f" this data's have shape {shape}."
            )
        self.settings, self.rng = settings, np.random.default_rng(settings.seed)
        if (count := settings.cases or CASES) > MOST_CASES:
            raise InputError(f"Expected at most {MOST_CASES:,} cases, got {count:,}.")
        self.cases = np.arange(count)
        self.task = warp_task(
            dataset.train.images,
            dataset.test.images,
            settings.seed,
            len(self.cases),
            validation_cases=min(VALIDATION_CASES, max(len(dataset.train) // 8, 1)),
            transform=swirl if settings.variant == "swirl" else warp,
        )
        self.train = WarpCases(*map(to_backend, self.task.train))

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        from scratchnet.training import plots  # matplotlib is slow to import

        bce, floor = warp_scores(self.model, self.task.test)
        shown = self.task.test.first(SHOWN)
        plots.warps(folder / "warps.png", shown, self.model.predict(shown.images, shown.controls))
        plots.excess_curve(folder / "learning_curve.png", history)
        return {
            "test_bce": bce,
            "floor_bce": floor,
            "excess_bce": bce - floor,
            "train_cases": len(self.cases),
            "test_cases": len(self.task.test.images),
        }


class CWNLJob(WarpJob):
    """See `Job`. docs/cwnl.md sets the two recipes side by side."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        settings.require_variant_in(("random-start", "swirl"))
        super().__init__(settings, dataset)
        self.quick, self.blur = settings.recipe == "quick", settings.variant != "random-start"
        self.model = models.cwnl_warp(seed=self.rng)
        self.batch = min(BATCH, len(self.cases)) if self.quick else len(self.cases)
        self.steps = settings.steps or STEPS[settings.recipe]
        if settings.epochs:
            self.steps = settings.epochs * (len(self.cases) // self.batch)
        self.report_every = max(self.steps // 8, 150) if self.quick else 10
        if self.quick:
            # omega's last layer is stiff: a change there is added up over some 150 inputs.
            stiff = {"cwnl.omega.w4": 0.1, "cwnl.omega.b4": 0.1}
            rate = schedules.linear(settings.lr or 0.03, self.steps, warmup=0.03)
            self.optimizer = SOAP(self.model, rate, lr_scale=stiff)
        else:
            self.optimizer = RProp(self.model, first_step=settings.lr or 0.001)

    def start(self) -> None:
        if self.blur:
            blur_start(self.model, self.rng)

    def gradient(self, step: int, share: slice = WHOLE) -> tuple[dict[str, float], Grads]:
        seed, loss = [2, self.settings.seed], ops.binary_cross_entropy
        batch = batch_order(self.cases, self.batch, step, seed) if self.quick else self.cases
        cases = batch[share]
        images, controls, targets = (array[cases] for array in self.train)
        # The host's copy of the data answers what would otherwise be asked of a GPU.
        nonzero, greys = self.task.train.images[cases] != 0, self.task.train.targets[cases]
        inputs = [images, controls]
        if self.quick:
            # One pixel from each of PIXELS equal stretches of the image covers it evenly.
            pixels = ((np.arange(PIXELS) + self.rng.random(PIXELS)) * SIZE**2 / PIXELS).astype(int)
            targets, greys = (t.reshape(len(cases), -1)[:, pixels] for t in (targets, greys))
            options = {"pixels": pixels, "nonzero": nonzero}
            bce, grads = batch_gradient(self.model, loss, inputs, targets, **options)
        else:
            chunk = CHUNK[self.model.backend]
            bce, grads = full_batch_gradient(
                self.model, loss, inputs, targets, chunk, nonzero=nonzero
            )
        return {"loss": bce, "excess": bce - entropy_floor(greys)}, grads

    def validate(self, earlier: History) -> dict[str, float]:
        bce, floor = warp_scores(self.model, self.task.validation.first(32))
        return {"excess": bce - floor}

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        start = "blur, which the paper does not use" if self.blur else "random"
        return super().finish(folder, history) | {"start": start}


def warp_scores(model: Layer, cases: WarpCases) -> tuple[float, float]:
    """The model's BCE per pixel, and the floor that a perfect model would reach."""
    total = 0.0
    for start in range(0, len(cases.images), 128):
        images, controls, targets = (
            to_backend(array[start : start + 128], model.backend) for array in cases
        )
        bce, _ = ops.binary_cross_entropy(model.infer(images, controls), targets)
        total += float(bce) * len(targets)
    return total / len(cases.images), entropy_floor(cases.targets)
