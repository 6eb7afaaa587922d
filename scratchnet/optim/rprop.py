"""Resilient backpropagation (Riedmiller and Braun, 1993; Igel and Hüsken, 2000)."""

from scratchnet.backend import Array, array_module
from scratchnet.errors import InputError
from scratchnet.optim.base import Optimizer, Trainable


class RProp(Optimizer):
    """Each weight has its own step size, and only the gradient's sign is used.

    The step grows while the sign holds and shrinks when it flips. A flip is taken to mean that the
    weight jumped over a minimum, so the gradient must be free of noise: give it the whole training
    set's, from `scratchnet.training.full_batch_gradient`.

    Args:
        first_step: every weight's step size at the start.
        backtracking: True is the classic rule, which undoes the move that caused a flip. False is
            iRprop-, which stays put; it is what `torch.optim.Rprop` does.
        etas: the factors by which a step shrinks and grows.
        step_limits: the smallest and the largest step.
    """

    remembers = ("size", "sign", "previous")
    entrywise = True

    def __init__(
        self,
        params: Trainable,
        first_step: float = 0.01,
        backtracking: bool = True,
        etas: tuple[float, float] = (0.5, 1.2),
        step_limits: tuple[float, float] = (1e-6, 50.0),
    ) -> None:
        if not (0 < etas[0] < 1 < etas[1] and first_step > 0 < step_limits[0] <= step_limits[1]):
            raise InputError(
                "Expected 0 < etas[0] < 1 < etas[1], a positive first_step and positive, ordered"
                f" step_limits; got {etas}, {first_step} and {step_limits}."
            )
        super().__init__(params, first_step)
        self.backtracking = backtracking
        self.shrink, self.grow = map(float, etas)
        self.smallest, self.largest = map(float, step_limits)
        for state in self.state.values():
            state["size"] += first_step

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        xp = array_module(w)
        agreement = xp.sign(g) * state["sign"]  # signs, since two tiny gradients multiply to 0
        held, flipped = agreement > 0, agreement < 0

        size = xp.where(held, state["size"] * self.grow, state["size"])
        size = xp.where(flipped, size * self.shrink, size)
        state["size"] = size.clip(self.smallest, self.largest)
        state["sign"] = xp.sign(g) * ~flipped  # after a flip, the next step starts afresh

        moved = w - state["sign"] * state["size"]
        if self.backtracking:
            moved = xp.where(flipped, state["previous"], moved)
            state["previous"] = w.copy()
        w[...] = moved
