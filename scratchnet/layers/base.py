"""What every layer has: parameters, two passes, and a way to predict."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any, Literal, Self, TypeAlias
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from scratchnet import expect
from scratchnet.backend import Array, array_module, backend_of, get_backend, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.layers.guards import Gradients, guard_passes, kept
from scratchnet.layers.modes import are_weights_steady, evaluating, is_evaluating, steady_weights
from scratchnet.layers.ties import find_ties, tie

Grads: TypeAlias = dict[str, Array]
"""A gradient for each name in a layer's `params`."""

InputGrad: TypeAlias = bool | Literal["signals"]
"""Which input gradients are wanted: all, none, or that of a CWNL's signals alone."""

_frozen_layers: "WeakValueDictionary[int, Layer]" = WeakValueDictionary()


class Layer:
    """Base class of layers and models. A subclass writes `forward` and `backward`.

    Attributes:
        params: the trainable arrays, by name.
        state: the arrays that are saved and moved with the layer but not trained.
        config: the constructor's arguments, from which `scratchnet.load` builds the layer again.
        class_names: the name of each output of a classifier, or None. Saved with the model.
        takes_signals: whether its last input is the signals, which a `Sequential` then hands it.
        takes_integers: whether `predict` must leave an integer input as it is.
        takes_float64: whether `predict` must not round an input to float32.
    """

    class_names: tuple[str, ...] | None = None
    takes_signals = False
    takes_integers = False
    takes_float64 = False
    frozen = False

    def __init__(self, **config: Any) -> None:
        self.params: MutableMapping[str, Array] = {}
        self.state: MutableMapping[str, Array] = {}
        self.config = config

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard_passes(cls, Layer)

    def forward(self, *inputs: Any, **options: Any) -> tuple[Array, Any]:
        """The output, and the cache that `backward` needs."""
        raise NotImplementedError

    def backward(self, dy: Array, cache: Any, input_grad: bool = True) -> tuple[Any, Grads]:
        """The input's gradient (a tuple for several inputs) and the parameters' gradients.

        With `input_grad=False` the first is skipped, and None stands in its place.
        """
        raise NotImplementedError

    def kept_params(self) -> Mapping[str, Array]:
        """Copies of `params` for the cache, so that a step after `forward` cannot reach it."""
        if are_weights_steady():
            return self.params
        return {name: kept(w) for name, w in self.params.items()}

    def gradients(self, grads: Mapping[str, Array]) -> Grads:
        """`grads` marked as this layer's, with zeros for whatever is frozen."""
        marked, params = Gradients(), dict(self.params.items())
        trainable = not_frozen(params) if _frozen_layers else params
        for name, w in params.items():
            if name not in trainable:
                marked.add(name, w, array_module(w).zeros_like(w))
            elif name in grads:
                marked.add(name, w, grads[name])
            else:
                raise InputError(f"Expected a gradient for {name!r}, got only {list(grads)}.")
        return marked

    def walk(self) -> Iterator["Layer"]:
        """This layer and every layer inside it."""
        yield self

    def freeze(self, frozen: bool = True) -> Self:
        """Stop its parameters and statistics from changing. Gradients still pass through it."""
        for layer in self.walk():
            layer.frozen = frozen
            if frozen:
                _frozen_layers[id(layer)] = layer
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_ties": find_ties(getattr(self, "params", {}))}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        ties = attributes.pop("_ties", {})
        self.__dict__.update(attributes)
        if ties:  # a copy of a transpose is an array of its own
            tie(self.params, ties)
        if self.frozen:  # so is a copy
            _frozen_layers[id(self)] = self

    @property
    def training(self) -> bool:
        """Whether `forward` may change `state`: not if frozen, nor inside `evaluating()`."""
        return not (self.frozen or is_evaluating())

    @property
    def own_params(self) -> Mapping[str, Array]:
        """The parameters that do not belong to a layer inside this one."""
        return self.params

    @property
    def trainable(self) -> dict[str, Array]:
        """The parameters that are not frozen."""
        return not_frozen(self.params)

    def infer(self, *inputs: Any, **options: Any) -> Array:
        """The output of `forward` inside `evaluating()`."""
        with evaluating(), steady_weights():
            return self.forward(*inputs, **options)[0]

    def probabilities(self, y: Array) -> Array:
        """What `predict` makes of the output. A model whose output is logits overrides this."""
        return y

    def predict(self, *inputs: ArrayLike, batch_size: int = 128) -> np.ndarray:
        """Evaluate any number of cases: host arrays in and out, in the model's dtype."""
        expect.counts(batch_size=batch_size)
        arrays = [to_host(array) for array in inputs]
        self.check_inputs(*arrays)
        outputs = []
        for start in range(0, len(arrays[0]), batch_size):
            with evaluating():
                y = self.infer(*(self.as_input(x[start : start + batch_size]) for x in arrays))
            outputs.append(to_host(self.probabilities(y)))
        return np.concatenate(outputs)

    def as_input(self, array: Array) -> Array:
        """`array` as `forward` takes it: on the layer's backend, in its dtype unless tokens."""
        if not (array.dtype.kind in "iu" and any(layer.takes_integers for layer in self.walk())):
            wide = np.result_type(array.dtype, np.float32)  # which loses nothing
            unrounded = wide == np.float64 and any(layer.takes_float64 for layer in self.walk())
            array = array.astype(wide if unrounded else self.dtype or wide, copy=False)
        return to_backend(array, self.backend)

    def check_inputs(self, *inputs: np.ndarray) -> None:
        """Refuse whole data that `predict` could only turn into nonsense."""
        shapes = [array.shape for array in inputs]
        if len({shape[:1] for shape in shapes}) != 1 or shapes[0][:1] in ((), (0,)):
            raise InputError(
                f"Expected one or more cases, and as many in each input; got shapes {shapes}."
            )
        for position, array in enumerate(inputs, start=1):
            if array.dtype.kind not in "biuf":
                raise InputError(f"Expected input {position} to hold numbers, got {array.dtype}.")
            expect.finite(f"input {position}", array)

    def to(self, backend: str) -> Self:
        """Move the layer to "numpy" or "cupy", in place."""
        ties = find_ties(self.params)
        for arrays in self.params, self.state:
            for name in list(arrays):
                arrays[name] = to_backend(arrays[name], backend)
        tie(self.params, ties)
        return self

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert the layer's floats to float32 or float64, in place."""
        ties = find_ties(self.params)
        for arrays in self.params, self.state:
            for name in list(arrays):
                if arrays is self.params or arrays[name].dtype.kind == "f":
                    arrays[name] = arrays[name].astype(float_dtype(dtype), copy=False)
        tie(self.params, ties)
        return self

    @property
    def backend(self) -> str:
        """Where the layer's arrays are. A layer with none follows the current backend."""
        arrays = [*self.params.values(), *self.state.values()]
        return backend_of(arrays[0]) if arrays else get_backend()

    @property
    def dtype(self) -> np.dtype | None:
        """The dtype of the layer's floats, or None if it has none."""
        arrays = [*self.params.values(), *self.state.values()]
        return next((array.dtype for array in arrays if array.dtype.kind == "f"), None)

    @property
    def n_params(self) -> int:
        """How many numbers `params` holds. Tied ones count once."""
        ties = find_ties(self.params)
        return sum(w.size for name, w in self.params.items() if name not in ties)

    def __repr__(self) -> str:
        settings = ", ".join(
            f"{name}=<array {value.shape}>"
            if isinstance(value, np.ndarray)
            else f"{name}={value!r}"
            for name, value in self.config.items()
        )
        return f"{type(self).__name__}({settings})"


def not_frozen(params: Mapping[str, Array]) -> dict[str, Array]:
    """Those of these arrays that no frozen layer owns, under whatever names they are listed."""
    if not _frozen_layers:
        return dict(params.items())
    layers = [layer for layer in _frozen_layers.values() if layer.frozen]
    frozen = {id(w) for layer in layers for w in layer.own_params.values()}
    return {name: w for name, w in params.items() if id(w) not in frozen}


def float_dtype(dtype: DTypeLike) -> np.dtype:
    """`dtype`, if the library computes in it."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise InputError(f"Expected dtype float32 or float64, got {np.dtype(dtype)}.")
    return np.dtype(dtype)
