"""What every optimiser does around its update rule."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import ClassVar, TypeAlias

from scratchnet import expect
from scratchnet.backend import Array, array_module, backend_of, to_backend
from scratchnet.errors import InputError
from scratchnet.layers.base import Layer, belongs, not_frozen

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
    entrywise: ClassVar[bool] = False  # does the rule treat each number alone? Not inherited.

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
        """Update every parameter that is not frozen. If a gradient does not fit, none changes."""
        params = not_frozen(self.params)
        _expect_gradients(params, grads)
        lr = float(self.lr(self.steps) if callable(self.lr) else self.lr)
        self.steps += 1
        alike = defaultdict(list)
        for name, w in params.items():
            state, rate = self.state[name], lr * self.lr_scale.get(name, 1.0)
            for slot, array in state.items():  # follow a model that was moved or converted
                if (backend_of(array), array.dtype) != (backend_of(w), w.dtype):
                    state[slot] = to_backend(array, backend_of(w)).astype(w.dtype)
            if backend_of(w) == "cupy" and vars(type(self)).get("entrywise"):
                alike[rate, w.dtype].append(name)
            else:
                self.update(w, grads[name], state, rate)
        for (rate, _), names in alike.items():
            self._update_as_one(names, grads, rate)
        for name, w in params.items():
            if name.endswith("nonneg"):
                array_module(w).maximum(w, 0, out=w)

    def _update_as_one(self, names: list[str], grads: Mapping[str, Array], lr: float) -> None:
        """A GPU pays for each call, so the rule is applied once, to the arrays laid end to end."""
        xp = array_module(self.params[names[0]])
        w, g = (
            xp.concatenate([arrays[name].ravel() for name in names])
            for arrays in (self.params, grads)
        )
        state = {
            slot: xp.concatenate([self.state[name][slot].ravel() for name in names])
            for slot in self.remembers
        }
        self.update(w, g, state, lr)
        start = 0
        for name in names:
            own, shape = slice(start, start + self.params[name].size), self.params[name].shape
            self.params[name][...] = w[own].reshape(shape)
            self.state[name].update({slot: state[slot][own].reshape(shape) for slot in state})
            start = own.stop

    def new_state(self, w: Array) -> dict[str, Array]:
        """What is remembered about a parameter before the first step."""
        return {slot: array_module(w).zeros_like(w) for slot in self.remembers}

    def update(self, w: Array, g: Array, state: dict[str, Array], lr: float) -> None:
        """The rule: change w and `state` in place, given the gradient g."""
        raise NotImplementedError


def _expect_gradients(params: Mapping[str, Array], grads: Mapping[str, Array]) -> None:
    """Raise InputError unless each parameter has a gradient that fits it."""
    if not params:
        raise InputError("This optimiser has nothing to train: no parameters, or all frozen.")
    for name, w in params.items():
        if name not in grads:
            raise InputError(f"Expected a gradient for {name!r}, got only {list(grads)}.")
        if not belongs(grads, name, w):
            raise InputError(
                f"These gradients are for another {name!r} than the one this optimiser trains:"
                " the model, or that array, was replaced after the optimiser was made. Make a"
                " new optimiser or, if you mean it, pass dict(grads)."
            )
        expect.floats(**{name: w, "its gradient": grads[name]})
        expect.shape(f"the gradient of {name}", grads[name], *w.shape)
