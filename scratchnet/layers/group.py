"""Layers made of other layers: how their arrays are named and their gradients gathered."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from scratchnet import expect
from scratchnet.backend import Array
from scratchnet.errors import InputError
from scratchnet.layers.base import Grads, Layer


class Group(Layer):
    """Base class of layers that hold others. Child "0"'s parameter "w" is called "0.w".

    A layer that appears twice shares its weights: they are listed once, under their first name.
    """

    def __init__(self, children: Mapping[str, Layer], **config: Any) -> None:
        super().__init__(**config)
        for child in children.values():
            if not isinstance(child, Layer):
                raise InputError(f"Expected a layer, such as ReLU(), got {child!r}.")
        self.children = dict(children)
        self._list_arrays()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)
        self._list_arrays()  # a copy lists its own children's arrays

    def _list_arrays(self) -> None:
        params = list(_places(self, "params"))
        self.params = _View(params)
        self.state = _View(list(_places(self, "state")))
        first: dict[tuple[int, str], str] = {}
        self._shared = {
            name: first.setdefault((id(owner), key), name) for name, owner, key in params
        }

    def gather(self, grads: Mapping[str, Grads]) -> Grads:
        """Turn each child's gradients into the group's, adding up those of shared weights."""
        total: Grads = {}
        for child, child_grads in grads.items():
            for key, grad in child_grads.items():
                name = self._shared[f"{child}.{key}"]
                total[name] = total[name] + grad if name in total else grad
        return {name: total[name] for name in self.params}


_Place = tuple[str, MutableMapping[str, Array], str]  # full name, the dict that owns it, its key


def _places(layer: Layer, kind: str, prefix: str = "") -> Iterator[_Place]:
    if isinstance(layer, Group):
        for name, child in layer.children.items():
            yield from _places(child, kind, f"{prefix}{name}.")
    else:
        owner = getattr(layer, kind)
        for key in owner:
            yield prefix + key, owner, key


class _View(MutableMapping[str, Array]):
    """The children's arrays under their full names. Assigning to a name reaches the child."""

    def __init__(self, places: list[_Place]) -> None:
        unique: dict[tuple[int, str], _Place] = {}
        for name, owner, key in places:
            unique.setdefault((id(owner), key), (name, owner, key))
        self._places = {name: (owner, key) for name, owner, key in unique.values()}

    def __getitem__(self, name: str) -> Array:
        owner, key = self._places[name]
        return owner[key]

    def __setitem__(self, name: str, array: Array) -> None:
        owner, key = self._places[name]
        expect.shape(name, array, *owner[key].shape)
        owner[key] = array

    def __delitem__(self, name: str) -> None:
        raise TypeError("A model's arrays can be replaced but not removed.")

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def __repr__(self) -> str:
        return repr(dict(self))
