"""Taking arguments apart into single arrays, and finding the gradient that belongs to each."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnet.backend import backend_of, to_host
from scratchnet.errors import InputError

Path = tuple[Any, ...]


class Leaf(NamedTuple):
    """An argument, or one array of an argument that is a list or a dict."""

    name: str
    path: Path  # the argument's position, then the indices or keys that lead to the array
    kind: str  # "floats", "integers", "number" (a Python float), "constant" or "setting"
    value: Any  # a host array for arrays and floats; a plain setting as it is; otherwise None
    gradient: str = ""  # what the code under test calls its gradient


def is_array(value: Any) -> bool:
    """Whether `value` is a NumPy or a CuPy array."""
    return isinstance(value, np.ndarray) or backend_of(value) == "cupy"


def is_numeric(value: Any) -> bool:
    """Whether `value` is a real number or an array of them."""
    if is_array(value) or isinstance(value, np.generic):
        return value.dtype.kind in "fiub"
    return isinstance(value, int | float)


def holds_arrays(value: Any) -> bool:
    """Whether `value` is a list, a tuple or a dict with an array somewhere inside."""
    if not isinstance(value, list | tuple | dict):
        return False
    return any(is_array(item) or holds_arrays(item) for _, item in _items(value))


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every array and setting inside `value`, with the way to it."""
    if holds_arrays(value):
        for key, item in _items(value):
            yield from walk(item, (*path, key))
    else:
        yield path, value


def rebuild(value: Any, leaves: Iterator[Any]) -> Any:
    """The inverse of `walk`: the structure of `value`, filled with `leaves`."""
    if not holds_arrays(value):
        return next(leaves)
    if isinstance(value, dict):
        return {key: rebuild(item, leaves) for key, item in value.items()}
    items = [rebuild(item, leaves) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """What `function` calls its first `count` arguments."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a function written in C
        parameters = []
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"arg{k}" for k in range(len(names), count))][:count]


def find_leaves(
    args: Sequence[Any], names: Sequence[str], constants: Sequence[str | int]
) -> list[Leaf]:
    """The leaves of `args`. `constants` holds the names or positions that need no gradient."""
    for constant in constants:
        if isinstance(constant, str) and constant not in names:
            raise InputError(f"The constant {constant!r} is not one of the arguments {names}.")
    leaves = []
    for position, (name, arg) in enumerate(zip(names, args, strict=True)):
        for path, value in walk(arg, (position,)):
            if is_array(value) and value.dtype.kind == "c":
                raise InputError(f"Expected real numbers in {name}, got {value.dtype}.")
            if is_array(value) and is_numeric(value):
                kind = "floats" if value.dtype.kind == "f" else "integers"
                value = to_host(value).copy()
            elif isinstance(value, float | np.floating):
                kind, value = "number", np.array(value, dtype=np.float64)
            else:
                kind, value = "setting", value if isinstance(value, int | str) else None
            if kind != "setting" and (name in constants or position in constants):
                kind = "constant"
            leaves.append(Leaf(name + "".join(f"[{k!r}]" for k in path[1:]), path, kind, value))
    return leaves


ABSENT = "absent"
"""Stands for a gradient that backward left out, as opposed to one that it gave as None."""


def match_gradients(returned: Any, leaves: Sequence[Leaf]) -> list[Any]:
    """For each leaf, what backward returned for it: a host array, None, ABSENT or a type's name.

    Backward may return a gradient for every argument, for the leading ones, or for just those
    that hold floats, as an embedding's backward does.
    """
    count = leaves[-1].path[0] + 1
    wanted = sorted({leaf.path[0] for leaf in leaves if leaf.kind == "floats"})
    only_a_list = len(wanted) == 1 and any(
        leaf.path[0] == wanted[0] and len(leaf.path) > 1 for leaf in leaves
    )
    if not isinstance(returned, tuple | list) or (
        only_a_list and not any(holds_arrays(item) for item in returned)
    ):
        returned = [returned]
    if len(returned) > count and any(item is not None for item in returned[count:]):
        raise InputError(
            f"backward returned {len(returned)} gradients, but forward was given only {count}"
            " argument(s). Return one gradient for each, in the same order."
        )
    positions = wanted if len(returned) == len(wanted) else range(len(returned))
    by_position = dict(zip(positions, returned, strict=True))
    return [_follow(by_position, leaf.path) for leaf in leaves]


def _follow(value: Any, path: Path) -> Any:
    for key in path:
        if value is None:
            return None
        if not isinstance(value, list | tuple | dict):
            return type(value).__name__
        value = dict(_items(value)).get(key, ABSENT)
    if value is None or value is ABSENT:
        return value
    return to_host(value).copy() if is_numeric(value) else type(value).__name__


def _items(container: Any) -> Any:
    return container.items() if isinstance(container, dict) else enumerate(container)
