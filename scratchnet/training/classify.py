"""Training an image classifier: BSconvnet, or one of the networks that it is compared with."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet import models, ops
from scratchnet.backend import Array, to_host
from scratchnet.data import Dataset
from scratchnet.errors import InputError
from scratchnet.layers import Sequential, Sigmoid
from scratchnet.layers.base import Grads
from scratchnet.optim import SGD, Optimizer, schedules
from scratchnet.training.augment import flip_and_shift
from scratchnet.training.gradient import batch_gradient
from scratchnet.training.job import History, Settings

NETWORKS: dict[str, Callable[..., models.Classifier]] = {
    "bsconvnet": models.bsconvnet,
    "convnet": models.ordinary_convnet,
    "bsnet": models.bsnet,
}

BATCH = {"quick": 128, "paper": 1000}
EPOCHS = {"quick": 36, "paper": 170}
FEWEST_STEPS = 500
"""On a small data set, the quick recipe takes more epochs to reach this many steps."""

VALIDATION_CASES = 2000
"""Held out of the training set, or a tenth of it if that is fewer."""

MOST_PIXELS = 2**21
"""In one batch. BSconvnet needs about 2 kB for each."""


class ClassifyJob:
    """See `Job`. docs/bsconvnet.md sets the two recipes side by side."""

    optimizer: Optimizer

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self.settings, self.dataset = settings, dataset
        self.rng = np.random.default_rng(settings.seed)
        n = len(dataset.train.images)
        if n < 10:
            raise InputError(f"Training needs at least 10 images outside the test set, got {n}.")
        order = np.random.default_rng(0).permutation(n)  # the same split for every seed
        self.held_out, self.cases = np.split(order, [min(VALIDATION_CASES, n // 10)])

        self.batch = min(BATCH[settings.recipe], len(self.cases))
        height, width = dataset.train.images.shape[2:]
        if self.batch * height * width > MOST_PIXELS:
            side = math.isqrt(MOST_PIXELS // self.batch)
            raise InputError(
                f"Images of {height} x {width} are too large for this recipe's batch of"
                f" {self.batch}. Shrink them to {side} x {side} or less."
            )
        self.report_every = len(self.cases) // self.batch  # the steps in an epoch
        enough = math.ceil(FEWEST_STEPS / self.report_every) if settings.recipe == "quick" else 0
        epochs = settings.epochs or max(EPOCHS[settings.recipe], enough)
        self.steps = settings.steps or epochs * self.report_every
        self.augment = settings.recipe == "quick" and dataset.name == "cifar10"
        if settings.recipe == "quick":
            self._set_up_quick()
        else:
            self._set_up_paper()

    def _set_up_quick(self) -> None:
        sample = self.dataset.train.images[self.cases[:2000]]
        mean, std = sample.mean(axis=(0, 2, 3), dtype=np.float64), sample.std(axis=(0, 2, 3))
        # Rounded, so that a run builds the same model wherever it is resumed.
        mean, std = mean.round(3), np.maximum(std.astype(np.float64).round(3), 1e-3)
        self.model = self._network(pixel_mean=mean, pixel_std=std)
        rate = schedules.linear(0.05, self.steps, warmup=0.15)
        self.optimizer = SGD(self.model, rate, momentum=0.9, nesterov=True, weight_decay=5e-4)

    def _set_up_paper(self) -> None:
        keras_norm = (
            {} if self.settings.model == "bsnet" else {"norm_momentum": 0.01, "norm_eps": 1e-3}
        )
        network = self._network(**keras_norm)
        # The paper takes its softmax over sigmoid outputs.
        self.model = models.Classifier(*network.layers, Sigmoid(), **network.config)
        models.equal_weights(self.model)
        second_pass = round(self.steps * 150 / 170)
        self.optimizer = SGD(self.model, schedules.piecewise([1.0, 0.1], [second_pass]))

    def _network(self, **options: Any) -> models.Classifier:
        shape, classes = self.dataset.train.images.shape[1:], len(self.dataset.classes)
        build = NETWORKS[self.settings.model]
        return build(image_shape=shape, classes=classes, seed=self.rng, **options)

    def start(self) -> None:
        """Nothing comes before the first step."""

    def gradient(self, step: int) -> tuple[dict[str, float], Grads]:
        epoch, position = divmod(step, self.report_every)
        order = np.random.default_rng([1, self.settings.seed, epoch]).permutation(self.cases)
        batch = order[position * self.batch : (position + 1) * self.batch]
        images, labels = self.dataset.train.images[batch], self.dataset.train.labels[batch]
        if self.augment:
            # So small a network underfits, so the last quarter of the run goes without shifts.
            images = flip_and_shift(images, self.rng, most=2 if step < 0.75 * self.steps else 0)
        figures = {}

        def loss(logits: Array, targets: Array) -> tuple[Array, Array]:
            figures["accuracy"] = float((to_host(logits).argmax(axis=1) == labels).mean())
            return ops.softmax_cross_entropy(logits, targets)

        figures["loss"], grads = batch_gradient(self.model, loss, [images], labels)
        return figures, grads

    def validate(self) -> dict[str, float]:
        train = self.dataset.train
        return _scores(self.model.predict(train.images[self.held_out]), train.labels[self.held_out])

    def finish(self, folder: Path, history: History) -> dict[str, Any]:
        from scratchnet.training import plots  # matplotlib is slow to import

        train, test, classes = self.dataset.train, self.dataset.test, self.dataset.classes
        probabilities = self.model.predict(test.images)
        confusion = np.zeros((len(classes), len(classes)), int)
        np.add.at(confusion, (test.labels, probabilities.argmax(axis=1)), 1)

        last = max(k for k, layer in enumerate(self.model.layers) if layer.params)
        body = Sequential(*self.model.layers[:last])
        shown = self.cases[:2000], np.random.default_rng(0).permutation(len(test.labels))[:2000]
        embeddings = {
            name: (body.predict(split.images[cases]), split.labels[cases])
            for name, split, cases in zip(("Training", "Test"), (train, test), shown, strict=True)
        }
        plots.accuracy_curves(folder / "learning_curve.png", history, self.report_every)
        plots.confusion_matrix(folder / "confusion.png", confusion, classes)
        plots.embedding(folder / "embedding.png", embeddings, classes)
        return {
            **{f"test_{name}": v for name, v in _scores(probabilities, test.labels).items()},
            "validation_accuracy": history[-1]["validation_accuracy"],
            "epochs": round(self.steps / self.report_every, 2),
            "train_cases": len(self.cases),
            "test_cases": len(test.labels),
            "classes": list(classes),
            "augmented": self.augment,
        }


def _scores(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    right = probabilities[np.arange(len(labels)), labels]
    return {
        "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        "loss": float(-np.log(np.maximum(right, np.finfo(right.dtype).tiny)).mean()),
    }
