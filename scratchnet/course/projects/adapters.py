"""A student's functions in the forms that `fit` takes."""

from collections.abc import Iterable

import numpy as np

from scratchnet.backend import Array
from scratchnet.course.projects.answers import Answers
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads
from scratchnet.optim.base import Optimizer, Schedule


def named(layer: Layer, grads: Iterable[Array]) -> Grads:
    """Gradients in the order of the layer's parameters. An answer may give them in float64."""
    pairs = zip(layer.params.items(), grads, strict=True)
    return {name: np.asarray(grad, w.dtype).reshape(w.shape) for (name, w), grad in pairs}


class StudentMomentum(Optimizer):
    remembers = ("velocity",)

    def __init__(self, model: Layer, lr: Schedule, answers: Answers, momentum: float = 0.9) -> None:
        super().__init__(model, lr)
        self.answers, self.momentum = answers, momentum

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        w[...], state["velocity"] = self.answers.momentum_step(
            w, g, state["velocity"], lr, self.momentum
        )


class StudentAdam(Optimizer):
    """Non-negative weights go through the student's `project`."""

    remembers = ("mean", "square")

    def __init__(self, model: Layer, lr: Schedule, answers: Answers) -> None:
        super().__init__(model, lr)
        self.answers = answers
        self.nonneg = {id(w) for name, w in self.params.items() if name.endswith("nonneg")}

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        moved, state["mean"], state["square"] = self.answers.adam_step(
            w, g, state["mean"], state["square"], self.steps, lr
        )
        w[...] = self.answers.project(moved) if id(w) in self.nonneg else moved
