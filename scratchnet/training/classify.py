"""Training an image classifier: BSconvnet, or one of the networks that it is compared with."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet import models, ops
from scratchnet.backend import Array, to_backend
from scratchnet.data import Dataset
from scratchnet.errors import InputError
from scratchnet.layers import Sequential, Sigmoid
from scratchnet.layers.base import Grads
from scratchnet.optim import SGD, Adam, Optimizer, schedules
from scratchnet.training.augment import flip_and_shift
from scratchnet.training.gradient import batch_gradient
from scratchnet.training.job import WHOLE, History, Settings, batch_order

NETWORKS: dict[str, Callable[..., models.Classifier]] = {
    "bsconvnet": models.bsconvnet,
    "convnet": models.ordinary_convnet,
    "bsnet": models.bsnet,
}

ABLATIONS = {
    "no-batch-norm": {"batch_norm": False},
    "no-negation": {"negation": False},
    "5x5": {"separable": False},
}
VARIANTS = {
    "bsconvnet": (*ABLATIONS, "adam", "equal-weights"),
    "convnet": ("no-batch-norm", "5x5", "adam"),
    "bsnet": ("adam", "equal-weights"),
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
    smallest_share = 2  # batch norm needs a variance

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        settings.require_variant_in(VARIANTS[settings.model])
        self.settings, self.dataset, quick = settings, dataset, settings.recipe == "quick"
        self.rng = np.random.default_rng(settings.seed)
        self.held_out, self.cases = split_cases(len(dataset.train), settings.cases)
        self.batch = min(BATCH[settings.recipe], len(self.cases))
        _refuse_large_images(self.batch, *dataset.train.images.shape[2:])
        self.images, self.labels = map(to_backend, (dataset.train.images, dataset.train.labels))

        self.epoch = len(self.cases) // self.batch
        enough = math.ceil(FEWEST_STEPS / self.epoch) if quick else 0
        epochs = settings.epochs or max(EPOCHS[settings.recipe], enough)
        self.steps = settings.steps or epochs * self.epoch
        # Every epoch, unless there are so few cases that validating would take much of the time.
        self.report_every = self.epoch * math.ceil(9 * len(self.held_out) / len(self.cases))
        self.augment = quick and dataset.name == "cifar10" and settings.cases is None

        self.model = self._quick_model() if quick else self._paper_model()
        if not quick or settings.variant == "equal-weights":
            models.equal_weights(self.model)
        self.optimizer = self._optimizer(quick)

    def _quick_model(self) -> models.Classifier:
        sample = self.dataset.train.images[self.cases[:2000]]
        mean, std = sample.mean(axis=(0, 2, 3), dtype=np.float64), sample.std(axis=(0, 2, 3))
        # Rounded, so that a run builds the same model wherever it is resumed.
        mean, std = mean.round(3), np.maximum(std.astype(np.float64).round(3), 1e-3)
        return self._network(pixel_mean=mean, pixel_std=std)

    def _paper_model(self) -> models.Classifier:
        keras_norm = {"norm_momentum": 0.01, "norm_eps": 1e-3}
        network = self._network(**{} if self.settings.model == "bsnet" else keras_norm)
        # The paper takes its softmax over sigmoid outputs.
        return models.Classifier(*network.layers, Sigmoid(), **network.config)

    def _network(self, **options: Any) -> models.Classifier:
        shape, classes = self.dataset.train.images.shape[1:], len(self.dataset.classes)
        options |= ABLATIONS.get(self.settings.variant or "", {})
        build = NETWORKS[self.settings.model]
        return build(image_shape=shape, classes=classes, seed=self.rng, **options)

    def _optimizer(self, quick: bool) -> Optimizer:
        adam = self.settings.variant == "adam"
        lr = self.settings.lr or (0.01 if adam else 0.05 if quick else 1.0)
        if quick:
            rate = schedules.linear(lr, self.steps, warmup=0.15)
        else:
            rate = schedules.piecewise([lr, lr / 10], [round(self.steps * 150 / 170)])
        if adam:
            return Adam(self.model, rate)
        if quick:
            return SGD(self.model, rate, momentum=0.9, nesterov=True, weight_decay=5e-4)
        return SGD(self.model, rate)

    def start(self) -> None:
        """Nothing comes before the first step."""

    def gradient(self, step: int, share: slice = WHOLE) -> tuple[dict[str, float], Grads]:
        batch = batch_order(self.cases, self.batch, step, [1, self.settings.seed])
        images, labels = self.images[batch], self.labels[batch]
        if self.augment:
            # So small a network underfits, so the last quarter of the run goes without shifts.
            images = flip_and_shift(images, self.rng, most=2 if step < 0.75 * self.steps else 0)
        figures = {}

        def loss(logits: Array, targets: Array) -> tuple[Array, Array]:
            figures["accuracy"] = float((logits.argmax(axis=1) == targets).mean())
            return ops.softmax_cross_entropy(logits, targets)

        figures["loss"], grads = batch_gradient(self.model, loss, [images[share]], labels[share])
        return figures, grads

    def validate(self, earlier: History) -> dict[str, float]:
        train = self.dataset.train
        return scores(self.model.predict(train.images[self.held_out]), train.labels[self.held_out])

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
        plots.accuracy_curves(folder / "learning_curve.png", history, self.epoch)
        plots.confusion_matrix(folder / "confusion.png", confusion, classes)
        plots.embedding(folder / "embedding.png", embeddings, classes)
        return {
            **{f"test_{name}": v for name, v in scores(probabilities, test.labels).items()},
            "validation_accuracy": history[-1]["validation_accuracy"],
            "epochs": round(self.steps / self.epoch, 2),
            "train_cases": len(self.cases),
            "test_cases": len(test.labels),
            "classes": list(classes),
            "augmented": self.augment,
        }


def scores(probabilities: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """The accuracy and the cross-entropy of some predictions."""
    right = probabilities[np.arange(len(labels)), labels]
    return {
        "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        "loss": float(-np.log(np.maximum(right, np.finfo(right.dtype).tiny)).mean()),
    }


def split_cases(n: int, cases: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The validation and the training images' numbers: the same for every seed."""
    if n < 10:
        raise InputError(f"Training needs at least 10 images outside the test set, got {n}.")
    order = np.random.default_rng(0).permutation(n)
    held_out, rest = np.split(order, [min(VALIDATION_CASES, n // 10)])
    if cases is not None and not 2 <= cases <= len(rest):
        raise InputError(
            f"Expected 2 to {len(rest):,} cases, which is what this data has beside its validation"
            f" images; got {cases:,}."
        )
    return held_out, rest[:cases]


def _refuse_large_images(batch: int, height: int, width: int) -> None:
    if batch * height * width > MOST_PIXELS:
        side = math.isqrt(MOST_PIXELS // batch)
        raise InputError(
            f"Images of {height} x {width} are too large for this recipe's batch of {batch}."
            f" Shrink them to {side} x {side} or less."
        )
