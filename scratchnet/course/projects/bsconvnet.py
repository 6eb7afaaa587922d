"""Lesson 14's project: a BSconvnet made of the student's layers learns to read digits.

It has every layer of the paper's network. The digits are halved in size, to keep the run short.
The library's model lists the layers and holds their arrays, but none of its passes is run.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data, layers, models
from scratchnet.backend import Array
from scratchnet.course.projects import Training, pictures
from scratchnet.course.projects.adapters import StudentAdam, named
from scratchnet.course.projects.answers import Answers
from scratchnet.layers.base import Grads
from scratchnet.optim.base import Schedule

SIDE, TEST_BATCH = 16, 32
NORM_MOMENTUM, EPS = 0.1, 1e-5

Backward = Callable[[Array], tuple[Array, ...]]
"""dy -> dx, and then a gradient for each of the layer's parameters."""


class StudentLayer(layers.Group):
    """One of the library's layers, with both passes taken by the student's functions."""

    def __init__(self, answers: Answers, layer: layers.Layer) -> None:
        super().__init__({"layer": layer})
        self.answers, self.layer = answers, layer

    def backward(self, dy: Array, cache: Backward, input_grad: bool = True) -> tuple[Array, Grads]:
        dx, *grads = cache(dy)
        return dx, named(self, grads)

    def forward(self, x: Array) -> tuple[Array, Any]:
        """The cache is the function that takes the backward pass."""
        answers, layer, params = self.answers, self.layer, self.params.values()
        match layer:
            case layers.BSConv2D():
                # The exercises pad all four sides alike, but these kernels are one pixel thin.
                same = layer.config["padding"] == "same"
                rows, columns = (k // 2 * same for k in layer.config["kernel"])
                padded = np.pad(x, [(0, 0), (0, 0), (rows, rows), (columns, columns)])
                y, cache = answers.bs_conv2d_forward(padded, *params, 1, 0)

                def conv_backward(dy: Array) -> tuple[Array, ...]:
                    dx, dw, db = answers.bs_conv2d_backward(dy, cache)
                    return dx[:, :, rows:, columns:][:, :, : x.shape[2], : x.shape[3]], dw, db

                return y, conv_backward
            case layers.BatchNorm() if not self.training:
                stored = *params, layer.state["mean"], layer.state["var"]
                return from_rows(answers.batch_norm_inference(to_rows(x), *stored, EPS), x), None
            case layers.BatchNorm():
                table, state = to_rows(x), layer.state
                y, cache = answers.batch_norm_forward(table, *params, EPS)
                state["mean"], state["var"] = answers.running_statistics(
                    table, state["mean"], state["var"], NORM_MOMENTUM
                )

                def norm_backward(dy: Array) -> tuple[Array, ...]:
                    dx, dgamma, dbeta = answers.batch_norm_backward(to_rows(dy), cache)
                    return from_rows(dx, x), dgamma, dbeta

                return from_rows(y, x), norm_backward
            case layers.BSDense():
                y, cache = answers.bs_dense_forward(x, *params)
                return y, lambda dy: answers.bs_dense_backward(dy, cache)
            case layers.BSMaxPool():
                y, cache = answers.bs_max_pool_forward(
                    x, layer.config["size"], layer.config["size"]
                )
                return y, lambda dy: (answers.bs_max_pool_backward(dy, cache),)
            case layers.ReLU():
                y, cache = answers.relu_forward(x)
                return y, lambda dy: (answers.relu_backward(dy, cache),)
            case layers.Shift():
                return x + layer.config["amount"], lambda dy: (dy,)
        assert isinstance(layer, layers.Reshape)
        return x.reshape(len(x), -1), lambda dy: (dy.reshape(x.shape),)


def build(answers: Answers, rate: Schedule, rng: np.random.Generator) -> Training:
    digits, network = data.load("digits"), models.bsconvnet(image_shape=(1, SIDE, SIDE), seed=rng)
    # The first layer is left out: these pixels need no standardising.
    model = layers.Sequential(*(StudentLayer(answers, layer) for layer in network.layers[1:]))

    def finish(losses: list[float]) -> tuple[str, Figure]:
        test = digits.test
        guesses = model.predict(shrink(test.images), batch_size=TEST_BATCH).argmax(axis=1)
        weights = np.concatenate([w.ravel() for k, w in model.params.items() if "nonneg" in k])
        score = (
            f"Your BSconvnet reads {(guesses == test.labels).mean():.1%} of {len(guesses):,} unseen"
            f" digits correctly.\nOf its {weights.size:,} weights, {(weights < 0).sum()} are"
            f" negative and {(weights == 0).mean():.0%} are exactly zero."
        )
        return score, pictures.guesses(score, losses, test.images, test.labels, guesses)

    arguments = {
        "model": model,
        "inputs": shrink(digits.train.images),
        "targets": digits.train.labels,
        "loss": answers.softmax_cross_entropy,
        "optimizer": StudentAdam(model, rate, answers),
    }
    return Training(arguments, finish)


def shrink(images: Array) -> Array:
    """(N, 1, 28, 28) -> (N, 1, 16, 16): a wider border, then the mean of each 2 x 2 block."""
    padded = np.pad(images, [(0, 0), (0, 0), (2, 2), (2, 2)])
    return padded.reshape(-1, 1, SIDE, 2, SIDE, 2).mean(axis=(3, 5))


def to_rows(images: Array) -> Array:
    """(N, C, H, W) -> (N H W, C): to batch norm, every pixel is a case."""
    return images.transpose(1, 0, 2, 3).reshape(images.shape[1], -1).T


def from_rows(table: Array, like: Array) -> Array:
    n, c, height, width = like.shape
    return table.T.reshape(c, n, height, width).transpose(1, 0, 2, 3)
