"""Training the two ordinary networks that the CWNL is compared with."""

import math
from collections.abc import Callable

from scratchnet import models, ops
from scratchnet.backend import to_backend
from scratchnet.data import Dataset
from scratchnet.data.warp import entropy_floor
from scratchnet.errors import InputError
from scratchnet.layers.base import Grads
from scratchnet.optim import SOAP, Adam, schedules
from scratchnet.training.gradient import batch_gradient
from scratchnet.training.job import WHOLE, History, Settings, batch_order
from scratchnet.training.warp import WarpJob, warp_scores

BASELINES: dict[str, Callable[..., models.WarpAutoencoder]] = {
    "dense-warp": models.dense_warp,
    "conv-warp": models.conv_warp,
}
BATCH, EPOCHS, FEWEST_STEPS = 96, 30, 600


class BaselineJob(WarpJob):
    """See `Job`. The run ends with the weights that did best on the validation cases."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        settings.require_variant_in(("soap", "swirl"))
        if settings.recipe != "quick":
            raise InputError(f"The paper gives no recipe for {settings.model}. Leave --recipe out.")
        super().__init__(settings, dataset)
        self.model = BASELINES[settings.model](seed=self.rng)
        self.batch = min(BATCH, len(self.cases))
        epoch = len(self.cases) // self.batch
        epochs = settings.epochs or max(EPOCHS, math.ceil(FEWEST_STEPS / epoch))
        self.steps = settings.steps or epochs * epoch
        self.report_every = max(self.steps // 40, 1)
        rate = schedules.linear(settings.lr or 0.003, self.steps, warmup=0.03)
        if settings.variant == "soap":
            self.optimizer = SOAP(self.model, rate, refresh=40)
        else:
            self.optimizer = Adam(self.model, rate, betas=(0.9, 0.99))
        self._remember_weights()

    def start(self) -> None:
        """Nothing comes before the first step."""

    def gradient(self, step: int, share: slice = WHOLE) -> tuple[dict[str, float], Grads]:
        cases = batch_order(self.cases, self.batch, step, [2, self.settings.seed])[share]
        *inputs, targets = (array[cases] for array in self.train)
        bce, grads = batch_gradient(self.model, ops.binary_cross_entropy, inputs, targets)
        return {"loss": bce, "excess": bce - entropy_floor(self.task.train.targets[cases])}, grads

    def validate(self, earlier: History) -> dict[str, float]:
        bce, floor = warp_scores(self.model, self.task.validation)
        if all(bce - floor < row["validation_excess"] for row in earlier):
            self._remember_weights()
        if self.optimizer.steps == self.steps:
            for name, w in self.model.params.items():
                w[...] = to_backend(self.optimizer.state[name]["best"], self.model.backend)
        return {"excess": bce - floor}

    def _remember_weights(self) -> None:
        """In the optimiser's state, so that a checkpoint holds them."""
        for name, w in self.model.params.items():
            self.optimizer.state[name]["best"] = w.copy()
