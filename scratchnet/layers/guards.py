"""Guards against three accidents of a loop written by hand. None of this is mathematics.

`Layer` puts them round the `forward` and `backward` of each subclass that a user writes.

1. `x += y` changes an array that a cache holds. The library's layers copy what they keep. A layer
   of your own works on a copy of its input, and hands out a copy of its output.
2. The weights change between a `forward` and its `backward`, which would then mix old activations
   with new weights. The library's layers keep copies of their weights too. A layer of your own
   reads `self.params` again, so its `backward` is refused if their checksum has changed.
3. A model is built again, and its optimiser is not. Each gradient's name knows the array that it
   was computed for, so `step` refuses, even after `{name: clip(g) for name, g in grads.items()}`.
   Under new names, it refuses if the latest `backward` was a look-alike's, and its own had none.
"""

import functools
import inspect
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from scratchnet.backend import Array, is_array, to_host
from scratchnet.errors import InputError
from scratchnet.layers.modes import are_weights_steady

Pass: TypeAlias = Callable[..., Any]

REMEMBERED = 100_000  # caches, so that a long run takes no more and more memory

_awaiting: set[int] = set()  # the ids of parameters that have had a gradient since their last step
_latest: dict[str, Any] = {}  # the shapes of the latest gradients, unless a step came later
_checksums: dict[tuple[int, int], int | None] = {}  # by the ids of a user's layer and of its cache


def guard_passes(cls: Any, base: Any) -> None:
    """Put the guards round the passes that a user has written for this subclass of `base`."""
    for name, guard in ("forward", _guarded_forward), ("backward", _guarded_backward):
        owner = next(parent for parent in cls.__mro__ if name in vars(parent))
        is_new = owner is cls or not issubclass(owner, base)  # its own, or a mixin's
        method = vars(owner)[name]
        if is_new and inspect.isfunction(method) and _is_users(method):
            setattr(cls, name, guard(method))

    is_librarys = not _is_users(cls.forward) and cls.forward is not base.forward
    if is_librarys and _is_users(cls.backward):  # somebody has to take the checksum

        @functools.wraps(cls.forward)
        def inherited(layer: Any, *inputs: Any, **options: Any) -> Any:
            return super(cls, layer).forward(*inputs, **options)

        cls.forward = _guarded_forward(inherited)


def _guarded_forward(forward: Pass) -> Pass:
    @functools.wraps(forward)
    def guarded(layer: Any, *inputs: Any, **options: Any) -> Any:
        if type(layer).forward is not guarded:  # a call through super(), inside a guarded pass
            return forward(layer, *inputs, **options)
        options = {name: kept(value) for name, value in options.items()}
        result = forward(layer, *map(kept, inputs), **options)
        if not _is_pair(result):
            return result
        y, cache = result
        _checksums[id(layer), id(cache)] = None if are_weights_steady() else _checksum(layer)
        if len(_checksums) > REMEMBERED:
            _checksums.pop(next(iter(_checksums)), None)
        return kept(y), cache

    return guarded


def _guarded_backward(backward: Pass) -> Pass:
    @functools.wraps(backward)
    def guarded(layer: Any, *args: Any, **options: Any) -> Any:
        if type(layer).backward is guarded:  # super() may be given only a part of the cache
            _refuse_if_updated(layer, args[1] if len(args) > 1 else options.get("cache"))
        result = backward(layer, *args, **options)
        if _is_pair(result) and isinstance(result[1], dict):
            return result[0], _marked(result[1], getattr(layer, "params", {}))
        return result

    return guarded


def kept(x: Array) -> Array:
    """A copy of an input for the cache, so that `x += y` after `forward` cannot reach it."""
    return x.copy(order="K") if is_array(x) else x  # the op refuses what is no array


def note_update(params: Iterable[Array]) -> None:
    """An optimiser has changed these arrays."""
    _awaiting.difference_update(map(id, params))
    forget_latest()


def forget_latest() -> None:
    """The gradients so far cannot be those of an optimiser's next step."""
    _latest.clear()


def _checksum(layer: Any) -> int:
    total = 0
    for w in getattr(layer, "params", {}).values():
        total = zlib.crc32(to_host(w).tobytes(), total)
    return total


def _refuse_if_updated(layer: Any, cache: Any) -> None:
    then = _checksums.get((id(layer), id(cache)))
    if then is not None and then != _checksum(layer):
        raise InputError(
            f"The weights of this {type(layer).__name__} have changed since the forward pass that"
            " made this cache, so the gradients would be wrong. Call backward before"
            " optimizer.step or your own update, or run forward again."
        )


class Name(str):
    """A gradient's name, with the parameter and the gradient that it was made for."""

    __slots__ = ("gradient", "parameter")
    parameter: Array
    gradient: Array

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # a copy does not drag the model along


class Gradients(dict[str, Array]):
    """What `backward` returns: gradients, under names that know whose they are."""

    def add(self, key: str, w: Array, g: Array) -> None:
        if not self:
            forget_latest()
        _latest[key] = getattr(w, "shape", ())
        _awaiting.add(id(w))
        name = Name(key)
        name.parameter, name.gradient = w, g
        self[name] = g


def _marked(grads: dict[str, Array], params: Mapping[str, Array]) -> dict[str, Array]:
    if not grads.keys() <= params.keys():
        return grads
    marked = Gradients()
    for name, g in grads.items():
        marked.add(name, params[name], g)
    return marked


def is_for_another(name: str, w: Array) -> bool:
    """Whether the gradient of this name is known to be that of another array than w."""
    return isinstance(name, Name) and name.parameter is not w


def is_from_a_look_alike(grads: Mapping[str, Array], params: Mapping[str, Array]) -> bool:
    """For plain names: whether only another model of the same shapes has just had gradients."""
    if not _latest or any(isinstance(name, Name) for name in grads):
        return False
    fits = all(_latest.get(name) == getattr(w, "shape", ()) for name, w in params.items())
    return fits and _awaiting.isdisjoint(map(id, params.values()))


def is_deliberate(grads: Mapping[str, Array]) -> bool:
    """Whether this is `dict(grads)`, which asks to apply gradients whoever's they are."""
    unchanged = (getattr(name, "gradient", g) is g for name, g in grads.items())
    return not isinstance(grads, Gradients) and all(unchanged)


def _is_users(method: Pass) -> bool:
    return not str(method.__module__).startswith("scratchnet.")


def _is_pair(result: Any) -> bool:
    """A pass that returns anything else is left for `check_layer` to explain."""
    return isinstance(result, tuple) and len(result) == 2
