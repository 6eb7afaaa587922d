"""Lesson 14's reward: a BSconvnet made of the student's layers learns to read digits.

It has every layer of the paper's network. The digits are halved in size, to keep the run short.
The library's model lists the layers and holds their arrays, but none of its passes is run.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from scratchnet import data, layers, models
from scratchnet.backend import Array
from scratchnet.course.rewards import pictures
from scratchnet.course.rewards.yours import Yours
from scratchnet.optim import schedules

BATCH, RATE, SIDE = 32, 0.01, 16
NORM_MOMENTUM, EPS = 0.1, 1e-5

Backward = Callable[[Array], tuple[Array, ...]]
"""dy -> dx, and then a gradient for each of the layer's parameters."""


class Training:
    def __init__(self, yours: Yours, steps: int, rng: np.random.Generator) -> None:
        self.yours, self.rng, self.rate = yours, rng, schedules.linear(RATE, steps, warmup=0.1)
        self.digits = data.load("digits")
        self.images = shrink(self.digits.train.images)
        self.model = models.bsconvnet(image_shape=(1, SIDE, SIDE), seed=rng)
        self.layers = list(self.model.children.values())[1:]  # pixels need no standardising here
        self.averages = {
            (layer, name): (np.zeros_like(p), np.zeros_like(p))
            for layer in self.layers
            for name, p in layer.params.items()
        }

    def step(self, step: int) -> float:
        cases = self.rng.choice(len(self.images), BATCH, replace=False)
        x, backwards = self.images[cases], []
        for layer in self.layers:
            x, backward = self.forward(layer, x)
            backwards.append(backward)
        loss, dy = self.yours.softmax_cross_entropy(x, self.digits.train.labels[cases])
        for layer, backward in zip(self.layers[::-1], backwards[::-1], strict=True):
            dy, *grads = backward(dy)
            for (name, w), dw in zip(list(layer.params.items()), grads, strict=True):
                w, mean, square = self.yours.adam_step(
                    w, dw, *self.averages[layer, name], step + 1, self.rate(step)
                )
                self.averages[layer, name] = mean, square
                layer.params[name] = self.yours.project(w) if name == "w_nonneg" else w
        return float(loss)

    def forward(self, layer: layers.Layer, x: Array) -> tuple[Array, Backward]:
        """One layer's training pass, by the student's functions."""
        yours, params = self.yours, layer.params.values()
        match layer:
            case layers.BSConv2D():
                # The exercises pad all four sides alike, but these kernels are one pixel thin.
                same = layer.config["padding"] == "same"
                rows, columns = (k // 2 * same for k in layer.config["kernel"])
                padded = np.pad(x, [(0, 0), (0, 0), (rows, rows), (columns, columns)])
                y, cache = yours.bs_conv2d_forward(padded, *params, 1, 0)

                def conv_backward(dy: Array) -> tuple[Array, ...]:
                    dx, dw, db = yours.bs_conv2d_backward(dy, cache)
                    return dx[:, :, rows:, columns:][:, :, : x.shape[2], : x.shape[3]], dw, db

                return y, conv_backward
            case layers.BatchNorm():
                table, state = to_rows(x), layer.state
                y, cache = yours.batch_norm_forward(table, *params, EPS)
                state["mean"], state["var"] = yours.running_statistics(
                    table, state["mean"], state["var"], NORM_MOMENTUM
                )

                def norm_backward(dy: Array) -> tuple[Array, ...]:
                    dx, dgamma, dbeta = yours.batch_norm_backward(to_rows(dy), cache)
                    return from_rows(dx, x), dgamma, dbeta

                return from_rows(y, x), norm_backward
            case layers.BSDense():
                y, cache = yours.bs_dense_forward(x, *params)
                return y, lambda dy: yours.bs_dense_backward(dy, cache)
            case layers.BSMaxPool():
                y, cache = yours.bs_max_pool_forward(x, layer.config["size"], layer.config["size"])
                return y, lambda dy: (yours.bs_max_pool_backward(dy, cache),)
            case layers.ReLU():
                y, cache = yours.relu_forward(x)
                return y, lambda dy: (yours.relu_backward(dy, cache),)
            case layers.Shift():
                return x + layer.config["amount"], lambda dy: (dy,)
        assert isinstance(layer, layers.Reshape)
        return x.reshape(len(x), -1), lambda dy: (dy.reshape(x.shape),)

    def infer(self, x: Array) -> Array:
        for layer in self.layers:
            if isinstance(layer, layers.BatchNorm):
                stored = *layer.params.values(), layer.state["mean"], layer.state["var"]
                x = from_rows(self.yours.batch_norm_inference(to_rows(x), *stored, EPS), x)
            else:
                x, _ = self.forward(layer, x)
        return x

    def finish(self, losses: list[float]) -> tuple[str, Figure]:
        test = self.digits.test
        batches = np.array_split(shrink(test.images), max(len(test.images) // BATCH, 1))
        guesses = np.concatenate([self.infer(batch).argmax(axis=1) for batch in batches])
        weights = np.concatenate(
            [p.ravel() for name, p in self.model.params.items() if name.endswith("w_nonneg")]
        )
        score = (
            f"Your BSconvnet reads {(guesses == test.labels).mean():.1%} of {len(guesses):,} unseen"
            f" digits correctly.\nOf its {weights.size:,} weights, {(weights < 0).sum()} are"
            f" negative and {(weights == 0).mean():.0%} are exactly zero."
        )
        return score, pictures.guesses(score, losses, test.images, test.labels, guesses)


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
