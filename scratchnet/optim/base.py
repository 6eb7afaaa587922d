"""What every optimiser does around its update rule."""

from collections.abc import Callable, Mapping
from typing import ClassVar, TypeAlias

from scratchnet import expect
from scratchnet.backend import Array, array_module, backend_of, to_backend
from scratchnet.errors import InputError
from scratchnet.layers import Layer

Schedule: TypeAlias = Callable[[int], float]
"""The learning rate for each step, counted from 0."""

Trainable: TypeAlias = Layer | Mapping[str, Array]
"""A model, its `params`, or any dict of arrays."""


class Optimizer:
    """Base class. `step(grads)` changes the parameters in place.

    A parameter whose name ends in "nonneg" is clipped at zero after every update. That is how
    Boolean-structured layers keep their constraint under any optimiser.

    Attributes:
        state: for each parameter, the arrays that the rule remembers between steps.
        steps: the number of steps taken.
    """

    remembers: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, params: Trainable, lr: float | Schedule, lr_scale: Mapping[str, float] | None = None
    ) -> None:
        self.params = params.params if isinstance(params, Layer) else params
        self.lr, self.lr_scale = lr, dict(lr_scale or {})
        if not callable(lr) and not 0 <= lr < float("inf"):
            raise InputError(f"Expected a finite learning rate of 0 or more, got {lr}.")
        if unknown := self.lr_scale.keys() - self.params.keys():
            raise InputError(f"lr_scale names {sorted(unknown)}, not among {list(self.params)}.")
        self.steps = 0
        self.state = {name: self.new_state(w) for name, w in self.params.items()}

    def step(self, grads: Mapping[str, Array]) -> None:
        """Update every parameter. If a gradient does not fit, none is changed."""
        for name, w in self.params.items():
            if name not in grads:
                raise InputError(f"Expected a gradient for {name!r}, got only {list(grads)}.")
            expect.floats(**{name: w, "its gradient": grads[name]})
            expect.shape(f"the gradient of {name}", grads[name], *w.shape)

        lr = float(self.lr(self.steps) if callable(self.lr) else self.lr)
        self.steps += 1
        for name, w in self.params.items():
            state = self.state[name]
            for slot in state:  # follow a model that was moved or converted
                state[slot] = to_backend(state[slot], backend_of(w)).astype(w.dtype, copy=False)
            self.update(w, grads[name], state, lr * self.lr_scale.get(name, 1.0))
            if name.endswith("nonneg"):
                array_module(w).maximum(w, 0, out=w)

    def new_state(self, w: Array) -> dict[str, Array]:
        """What is remembered about a parameter before the first step."""
        return {slot: array_module(w).zeros_like(w) for slot in self.remembers}

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        """The rule: change w and `state` in place, given the gradient g."""
        raise NotImplementedError
