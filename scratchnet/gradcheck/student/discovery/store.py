"""All that a run touches lies in one dict, the store, and is addressed by a path into it.

("in", "x")                     an input
("self", "params", "W1")        something in the student's object
("globals", "Wxh")              a global variable
("forward", 0), ("backward",)   what a call returned
("up", 0)                       an upstream gradient

Arrays stay on the backend that the student's code has them on. `walk` and `fetch` give host copies.
"""

from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from scratchnet.backend import array_module, backend_of, to_host
from scratchnet.gradcheck.arguments import Path, is_array, items_of

Store = dict[str, Any]
ROOTS = "in", "self", "globals"
REST = "[1:]"  # in a path: all of a tuple but its first item
DEEPEST = 7  # self.blocks[0].layers[1].params["w"], and no endless chain of objects
LONGEST = 64  # a longer list is data or a history


def is_float(value: Any) -> bool:
    """Whether `value` is a float, or an array or a table of them that is not empty."""
    if isinstance(value, list):
        return is_table(value, lambda item: isinstance(item, float))
    if is_array(value):
        return value.dtype.kind == "f" and value.size > 0
    return isinstance(value, float | np.floating)


def is_table(value: Any, leaf: Callable[[Any], bool] = is_float) -> bool:
    """Whether `value` is a list of equal items that NumPy can stack, or a list of such lists."""
    if not isinstance(value, list) or not all(leaf(v) or is_table(v, leaf) for v in value):
        return False
    return len({np.shape(item) for item in on_host(value)}) == 1


def walk(
    value: Any, path: Path, wanted: Callable[[Any], bool] = is_float, above: tuple[int, ...] = ()
) -> Iterator[tuple[Path, Any]]:
    """Every float and float array in `value`, in containers and attributes too."""
    if wanted(value):
        yield path, on_host(value)
    elif len(above) < DEEPEST and id(value) not in above:
        items = _inside(value)
        if isinstance(items, dict | list | tuple) and len(items) <= LONGEST:
            for key, item in list(items_of(items)):
                yield from walk(item, (*path, key), wanted, (*above, id(value)))


def held(store: Store) -> dict[Path, Any]:
    """The floats in the inputs, the object and the global variables."""

    def is_float_or_zero(value: Any) -> bool:
        return is_float(value) or (type(value) is int and value == 0)  # as in `self.bias = 0`

    every = [*walk(store["in"], ("in",)), *walk(store["self"], ("self",), is_float_or_zero)]
    every += walk(store["globals"], ("globals",))
    return {path: value for path, value in every if path[:2] != ("in", "self")}


def _inside(value: Any) -> Any:
    if isinstance(value, dict | list | tuple | type | ModuleType | FunctionType | MethodType):
        return value
    if isinstance(value, np.ndarray) and value.dtype == object:
        return list(value)
    return getattr(value, "__dict__", value)


def on_host(value: Any) -> Any:
    """`value`, with a NumPy array for a CuPy array, also in a list."""
    if type(value) is list:
        return [on_host(item) for item in value]
    return to_host(value) if backend_of(value) == "cupy" else value


def fetch(store: Any, path: Path) -> Any:
    """The value at `path`, to be read."""
    return on_host(original(store, path))


def original(store: Any, path: Path) -> Any:
    """The very object that lies at `path`."""
    for key in path:
        store = store[1:] if key == REST else _inside(store)[key]
    return store


def put(store: Store, path: Path, value: Any) -> None:
    """Set what lies at `path` to a copy of `value`."""
    old, holder = original(store, path), _inside(original(store, path[:-1]))
    new = array_module(old).array(value) if is_float(value) else value
    if is_array(old) and old.dtype == np.float64 and old.shape == np.shape(value):
        old[...] = new  # so that views of it follow
    elif isinstance(old, list):
        old[:] = np.asarray(value).tolist()
    elif isinstance(holder, tuple):
        put(store, path[:-1], (*holder[: path[-1]], new, *holder[path[-1] + 1 :]))
    else:
        holder[path[-1]] = new[()] if is_array(new) else new


def spelled(path: Path, store: Store) -> str:
    """self.params['W1'], for a path into the store, or for a name and indices."""
    start = 1 if path[0] in ("in", "globals") else 0
    text = str(path[start])
    for k in range(start + 1, len(path)):
        holder = fetch(store, path[:k]) if path[0] in ROOTS else {}
        text += f"[{path[k]!r}]" if isinstance(holder, dict | list | tuple) else f".{path[k]}"
    return text
