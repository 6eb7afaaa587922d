"""What every layer has: parameters, two passes, and a way to predict."""

from collections.abc import MutableMapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scratchnet import expect
from scratchnet.backend import Array, backend_of, get_backend, to_backend, to_host
from scratchnet.errors import InputError

Grads: TypeAlias = dict[str, Array]
"""A gradient for each name in a layer's `params`."""


class Layer:
    """Base class of layers and models. A subclass writes `forward` and `backward`.

    Attributes:
        params: the trainable arrays, by name.
        state: the arrays that are saved and moved with the layer but not trained.
        config: the constructor's arguments, from which `scratchnet.load` builds the layer again.
    """

    def __init__(self, **config: Any) -> None:
        self.params: MutableMapping[str, Array] = {}
        self.state: MutableMapping[str, Array] = {}
        self.config = config

    def forward(self, *inputs: Any, **options: Any) -> tuple[Array, Any]:
        """The training pass: the output, and the cache that `backward` needs."""
        raise NotImplementedError

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        """The input's gradient (a tuple for several inputs) and the parameters' gradients.

        With `input_grad=False` the first is skipped, and None stands in its place.
        """
        raise NotImplementedError

    def infer(self, *inputs: Any, **options: Any) -> Array:
        """The inference pass on one batch: `forward` with no cache and no change of state."""
        return self.forward(*inputs, **options)[0]

    def probabilities(self, y: Array) -> Array:
        """What `predict` makes of the output. A model whose output is logits overrides this."""
        return y

    def predict(self, *inputs: ArrayLike, batch_size: int = 128) -> np.ndarray:
        """Inference on any number of cases: host arrays in and out, in the model's dtype."""
        expect.counts(batch_size=batch_size)
        arrays = [to_host(array) for array in inputs]
        self.check_inputs(*arrays)
        dtype, outputs = self.dtype or np.result_type(arrays[0], np.float32), []
        for start in range(0, len(arrays[0]), batch_size):
            batch = [np.asarray(array[start : start + batch_size], dtype) for array in arrays]
            y = self.infer(*(to_backend(array, self.backend) for array in batch))
            outputs.append(to_host(self.probabilities(y)))
        return np.concatenate(outputs)

    def check_inputs(self, *inputs: np.ndarray) -> None:
        """Refuse whole data that `predict` could only turn into nonsense."""
        shapes = [array.shape for array in inputs]
        if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
            raise InputError(
                f"Expected one or more cases, and as many in each input; got shapes {shapes}."
            )
        for position, array in enumerate(inputs, start=1):
            expect.finite(f"input {position}", array)

    def to(self, backend: str) -> Self:
        """Move the layer to "numpy" or "cupy", in place."""
        for arrays in self.params, self.state:
            for name in list(arrays):
                arrays[name] = to_backend(arrays[name], backend)
        return self

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert the layer to float32 or float64, in place."""
        for arrays in self.params, self.state:
            for name in list(arrays):
                arrays[name] = arrays[name].astype(float_dtype(dtype))
        return self

    @property
    def backend(self) -> str:
        """Where the layer's arrays are. A layer with none follows the current backend."""
        arrays = [*self.params.values(), *self.state.values()]
        return backend_of(arrays[0]) if arrays else get_backend()

    @property
    def dtype(self) -> np.dtype | None:
        """The dtype of the layer's arrays, or None if it has none."""
        arrays = [*self.params.values(), *self.state.values()]
        return arrays[0].dtype if arrays else None

    @property
    def n_params(self) -> int:
        """How many numbers are trained."""
        return sum(array.size for array in self.params.values())

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}=<array {value.shape}>"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, value in self.config.items()
        )
        return f"{type(self).__name__}({settings})"


def float_dtype(dtype: DTypeLike) -> np.dtype:
    """`dtype`, if the library computes in it."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"Expected dtype float32 or float64, got {np.dtype(dtype)}.")
    return np.dtype(dtype)
