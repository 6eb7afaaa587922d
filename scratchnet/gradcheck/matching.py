"""Finding, in whatever backward returned, the gradient that belongs to each argument."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from scratchnet.backend import to_host
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import (
    Leaf,
    Path,
    is_array,
    is_nested,
    is_numeric,
    signature,
    walk,
)

ABSENT = "absent"
"""Stands for a gradient that backward left out, as opposed to one that it gave as None."""
DATA = "data"
"""Stands for a gradient that was left out and is not owed, such as that of a loss's targets."""

SPELLINGS = "{}", "d{}", "d_{}", "grad_{}", "grad{}", "{}_grad", "dL_d{}", "dLd{}"


def match_gradients(returned: Any, leaves: Sequence[Leaf], optional: Sequence[int]) -> list[Any]:
    """For each leaf: a host array, None, ABSENT, DATA, or the name of a type that is no gradient.

    Backward may return a dict by name, or a gradient for every argument, for the leading ones, or
    for just those that hold floats. The arguments at the positions in `optional` are owed none.
    """
    found = _by_name(returned, leaves) if isinstance(returned, Mapping) else None
    found = dict.fromkeys(optional, DATA) | (found or _by_position(returned, leaves))
    return [_follow(found.get(leaf.path[0], ABSENT), leaf.path[1:]) for leaf in leaves]


def match_loss_gradients(returned: Any, leaves: Sequence[Leaf]) -> list[Any]:
    """The same for the `grads` of `(loss, grads)`. An argument that gets nothing is data."""
    if isinstance(returned, Mapping):
        found = _by_name(returned, leaves) or _by_shape(list(returned.values()), leaves)
    else:
        found = _by_shape(returned if isinstance(returned, list | tuple) else [returned], leaves)
    return [_follow(found.get(leaf.path[0], DATA), leaf.path[1:]) for leaf in leaves]


def returned_names(backward: Callable[..., Any], leaves: Sequence[Leaf]) -> dict[str, str]:
    """By leaf name, the variables in backward's `return dx, dW`, if its source can be read."""
    try:
        last = ast.parse(textwrap.dedent(inspect.getsource(backward))).body[0]
        value = last.body[-1].value if isinstance(last, ast.FunctionDef) else None  # type: ignore[attr-defined]
        found = _by_position(value.elts if isinstance(value, ast.Tuple) else [value], leaves)
    except (OSError, TypeError, SyntaxError, AttributeError, IndexError, InputError):
        return {}
    # `return dy`, or gradients in the wrong order, would only make the messages confusing.
    taken = {s.format(leaf.name) for leaf in leaves for s in SPELLINGS[:2]}
    taken |= {parameter.name for parameter in signature(backward)}
    nodes = {leaf.name: _item_of(found.get(leaf.path[0]), leaf.path[1:]) for leaf in leaves}
    return {
        name: node.id
        for name, node in nodes.items()
        if isinstance(node, ast.Name) and node.id not in taken
    }


def _item_of(node: Any, path: Path) -> Any:
    """The part of a list that is written out, such as [dw1, db1], or None."""
    for step in path:
        items = node.elts if isinstance(node, ast.List | ast.Tuple) else []
        if step not in range(len(items)) or any(isinstance(item, ast.Starred) for item in items):
            return None
        node = items[step]
    return node


def _by_position(returned: Any, leaves: Sequence[Leaf]) -> dict[int, Any]:
    count = leaves[-1].path[0] + 1
    wanted = _positions(leaves, "floats") or _positions(leaves, "number")
    only_a_list = len(wanted) == 1 and any(
        leaf.path[0] == wanted[0] and len(leaf.path) > 1 for leaf in leaves
    )
    if not isinstance(returned, tuple | list) or (
        only_a_list and not any(is_nested(item) for item in returned)
    ):
        returned = [returned]
    if any(item is not None for item in returned[count:]):
        raise InputError(
            f"backward returned {len(returned)} gradients, but forward was given only {count}"
            " argument(s). Return one gradient for each, in the same order."
        )
    positions = wanted if len(returned) == len(wanted) else range(len(returned))
    return dict(zip(positions, returned, strict=True))


def _by_name(returned: Mapping[Any, Any], leaves: Sequence[Leaf]) -> dict[int, Any]:
    """Each key names an argument, or an item of an argument that is a dict. Empty if none does."""
    found, used = {}, set()
    for leaf in leaves:
        if (key := _key(returned, leaf.name.partition("[")[0])) is not None:
            found[leaf.path[0]] = returned[key]
        elif len(leaf.path) > 1 and (key := _key(returned, leaf.path[1])) is not None:
            found[leaf.path[0]] = returned
        used.add(key)
    stray = [key for key, value in returned.items() if key not in used and is_array(value)]
    if found and stray:
        raise InputError(
            f"Expected each gradient to be named after its argument, as in 'w' or 'dw', got"
            f" {stray}. The arguments are {[leaf.name for leaf in leaves]}."
        )
    return found


def _by_shape(items: Sequence[Any], leaves: Sequence[Leaf]) -> dict[int, Any]:
    """Each item goes to the first argument of its shape that is still free."""
    free = {
        position: [np.shape(leaf.value) for leaf in leaves if leaf.path[0] == position]
        for position in _positions(leaves, "floats", "number", "integers")
    }
    lists = {leaf.path[0] for leaf in leaves if len(leaf.path) > 1}
    for position, shapes in free.items():
        alike = [a == b for a, b in zip(shapes, _shapes(items), strict=False)]
        if position in lists and len(shapes) == len(_shapes(items)) and any(alike):
            return {position: items[0] if len(items) == 1 and is_nested(items[0]) else items}
    if len(items) > leaves[-1].path[0]:
        return {k: item for k, item in _by_position(items, leaves).items() if item is not None}
    floats = _positions(leaves, "floats", "number")
    found = {}
    for item in [item for item in items if item is not None] or [None]:
        ranked = sorted(free, key=lambda k: (k not in floats, free[k] != _shapes(item)))
        if ranked:
            found[ranked[0]] = item
            del free[ranked[0]]
    return found


def _follow(value: Any, path: Path) -> Any:
    for step in path:
        if value is None or value is ABSENT or value is DATA:
            break
        if isinstance(value, Mapping):
            value = value.get(_key(value, step), ABSENT)
        elif isinstance(step, int) and (isinstance(value, list | tuple) or _has_rows(value)):
            value = value[step] if step < len(value) else ABSENT
        else:
            return type(value).__name__
    if value is None or value is ABSENT or value is DATA:
        return value
    return to_host(value).copy() if is_numeric(value) else type(value).__name__


def _key(gradients: Mapping[Any, Any], name: Any) -> Any:
    """The key under which `gradients` holds the gradient of `name`, or None."""
    if name in gradients:
        return name
    keys = {str(key).lower(): key for key in gradients} | {key: key for key in gradients}
    spelled = [spelling.format(name) for spelling in SPELLINGS]
    return next((keys[s] for s in [*spelled, *map(str.lower, spelled[1:])] if s in keys), None)


def _has_rows(value: Any) -> bool:
    return is_array(value) and value.ndim > 0


def _positions(leaves: Sequence[Leaf], *kinds: str) -> list[int]:
    return sorted({leaf.path[0] for leaf in leaves if leaf.kind in kinds})


def _shapes(value: Any) -> list[tuple[int, ...]]:
    return [getattr(item, "shape", ()) for _, item in walk(value)]
