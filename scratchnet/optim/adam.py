"""Adam (Kingma and Ba, 2015)."""

from collections.abc import Mapping

from scratchnet.backend import Array, array_module
from scratchnet.errors import InputError
from scratchnet.optim.base import Optimizer, Schedule, Trainable


class Adam(Optimizer):
    """Steps along the gradient's running mean, divided by its running root mean square.

    `lr` is a number or a schedule. `lr_scale` multiplies it for the parameters that it names.
    """

    remembers = ("mean", "square")
    entrywise = True

    def __init__(
        self,
        params: Trainable,
        lr: float | Schedule = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        lr_scale: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(params, lr, lr_scale)
        if not (all(0 <= beta < 1 for beta in betas) and eps > 0):
            raise InputError(f"Expected betas in [0, 1) and eps > 0, got {betas} and {eps}.")
        self.beta1, self.beta2, self.eps = float(betas[0]), float(betas[1]), float(eps)

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        w -= lr * self.direction(g, state)

    def direction(self, g: Array, state: dict[str, Array]) -> Array:
        """Add g to the running averages, and return the step for a rate of 1."""
        state["mean"] = self.beta1 * state["mean"] + (1 - self.beta1) * g
        state["square"] = self.beta2 * state["square"] + (1 - self.beta2) * g**2
        # Both averages began at zero. Dividing by the weight gathered so far removes that bias.
        mean = state["mean"] / (1 - self.beta1**self.steps)
        square = state["square"] / (1 - self.beta2**self.steps)
        return mean / (array_module(g).sqrt(square) + self.eps)
