"""Taking arguments apart into single arrays and numbers, and putting them together again."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from scratchnet.backend import backend_of, to_host
from scratchnet.errors import InputError

Path = tuple[Any, ...]
FEW_INTEGERS = 16  # a longer list or dict of whole numbers is data, such as labels or a vocabulary

# From Python 3.14 on, a signature would evaluate annotations, which may name what does not exist.
UNEVALUATED: dict[str, Any] = {"annotation_format": 4} if sys.version_info >= (3, 14) else {}


class Leaf(NamedTuple):
    """An argument, or one item of an argument that is a list or a dict."""

    name: str
    path: Path  # the argument's position, then the indices or keys that lead to the array
    kind: str  # "floats", "integers", "number" (a Python float), "constant" or "setting"
    value: Any  # a host array for arrays and numbers; a plain setting as it is; otherwise None
    gradient: str = ""  # what the code under test calls its gradient


def is_array(value: Any) -> bool:
    """Whether `value` is a NumPy or a CuPy array."""
    return isinstance(value, np.ndarray) or backend_of(value) == "cupy"


def is_numeric(value: Any) -> bool:
    """Whether `value` is a real number or an array of them."""
    if is_array(value) or isinstance(value, np.generic):
        return value.dtype.kind in "fiub"
    return isinstance(value, int | float)


def is_mask(value: np.ndarray) -> bool:
    """Two values, such as 0 and 1, in any pattern but that of a weight matrix's usual start."""
    if value.ndim == 2 and np.array_equal(value, np.eye(*value.shape)):
        return False
    distinct = np.unique(value).tolist()
    return distinct in ([0, 1], [-1, 1]) or (distinct[1:] == [0] and distinct[0] <= -1e4)


def is_nested(value: Any) -> bool:
    """Whether `value` is a list, a tuple or a dict with something inside that has a gradient."""
    if not isinstance(value, list | tuple | dict):
        return False
    numbers = float | np.floating | (int if len(value) <= FEW_INTEGERS else float)
    return any(
        is_array(item) or isinstance(item, numbers) or is_nested(item)
        for _, item in items_of(value)
    )


def walk(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Every array, number and setting inside `value`, with the way to it."""
    if is_nested(value):
        for key, item in items_of(value):
            yield from walk(item, (*path, key))
    else:
        yield path, value


def rebuild(value: Any, leaves: Iterator[Any]) -> Any:
    """The inverse of `walk`: the structure of `value`, filled with `leaves`."""
    if not is_nested(value):
        return next(leaves)
    return map_items(lambda item: rebuild(item, leaves), value)


def map_items(change: Callable[[Any], Any], value: Any) -> Any:
    """A dict, a list or a tuple like `value`, with each item changed. Anything else stays."""
    if isinstance(value, dict):
        filled = copy.copy(value)
        for key, item in value.items():
            filled[key] = change(item)
        return filled
    if not isinstance(value, list | tuple):
        return value
    items = [change(item) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with each array changed, however deep it lies in dicts, lists and tuples."""
    if is_array(value):
        return change(value)
    return map_items(lambda item: map_arrays(change, item), value)


def flat(arrays: Sequence[Any]) -> np.ndarray:
    """All their entries in one vector of float64, on the host."""
    return np.concatenate([to_host(array).ravel() for array in arrays], dtype=np.float64)


def signature(function: Any) -> list[inspect.Parameter]:
    """The parameters of anything that can be called. A function written in C may show none."""
    try:
        return list(inspect.signature(function, **UNEVALUATED).parameters.values())
    except (TypeError, ValueError):
        return []


def required(function: Any) -> list[str]:
    """The names of the positional parameters that have no default."""
    named = [p for p in signature(function) if p.kind is p.POSITIONAL_OR_KEYWORD]
    return [p.name for p in named if p.default is p.empty]


def parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    """What `function` calls its first `count` arguments."""
    parameters = signature(function)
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
            elif type(value) is int and abs(value) < 2**53:  # as in b = 0
                kind, value = "integers", np.array(value)
            else:
                kind, value = "setting", value if isinstance(value, int | str) else None
            if kind != "setting" and (name in constants or position in constants):
                kind = "constant"
            leaves.append(Leaf(name + "".join(f"[{k!r}]" for k in path[1:]), path, kind, value))
    return leaves


def items_of(container: Any) -> Any:
    """Each key or index, with its item."""
    return container.items() if isinstance(container, dict) else enumerate(container)
