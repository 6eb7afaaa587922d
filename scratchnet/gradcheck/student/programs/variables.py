"""Finding every number that a running program holds, wherever it keeps it, and changing it."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from scratchnet.gradcheck.student.lines.recording import LARGEST
from scratchnet.gradcheck.student.tracing import is_traced

# Beyond these, a container holds data or a history, not the parts of a network.
MOST_ITEMS, MOST_LISTED_NUMBERS, DEEPEST = 300, 50_000, 7


class Slot(NamedTuple):
    """The way to a value: a frame or a namespace, then keys, indices and attributes' names."""

    root: Any
    keys: tuple[Any, ...]

    def get(self) -> Any:
        """What is there now, or None."""
        value = self.root
        try:
            for key in self.keys:
                value = _contents(value)[key]
        except (LookupError, TypeError, ValueError):
            return None
        return value

    def set(self, new: np.ndarray) -> None:
        """In place where that can be, so that every other name for the array sees it."""
        old, holder = self.get(), Slot(self.root, self.keys[:-1]).get()
        if isinstance(old, np.ndarray) and old.dtype == np.float64 and old.flags.writeable:
            old[...] = new
        elif isinstance(old, list):
            _fill(old, new)
        elif not isinstance(holder, tuple):
            value = new.copy() if isinstance(old, np.ndarray) or new.ndim else float(new)
            _contents(holder)[self.keys[-1]] = value
            if isinstance(holder, FrameType) and sys.version_info < (3, 13):
                ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(holder), ctypes.c_int(0))


def numbers(value: Any) -> np.ndarray | None:
    """A number, an array or a rectangular list of numbers, as a new float64 array."""
    if isinstance(value, list):
        size, first = 1, value
        while isinstance(first, list) and first:
            size, first = size * len(first), first[0]
        if not isinstance(first, float | int) or size > MOST_LISTED_NUMBERS:
            return None
        try:
            value = np.array(value)
        except ValueError:  # ragged
            return None
    if isinstance(value, bool) or not isinstance(value, float | int | np.ndarray | np.number):
        return None
    array = np.asarray(value)
    return array.astype(np.float64) if array.dtype.kind in "fi" and array.size <= LARGEST else None


def roots_of(frame: FrameType | None) -> list[Any]:
    """The student's frames on the stack, innermost first, and then their modules' namespaces."""
    frames = []
    while frame is not None:
        frames += [frame] * is_traced(frame.f_code)
        frame = frame.f_back
    namespaces = {id(f.f_globals): f.f_globals for f in frames}
    return [*(f for f in frames if f.f_locals is not f.f_globals), *namespaces.values()]


def find_slots(roots: Sequence[Any]) -> dict[str, Slot]:
    """Every number and array that can be reached, by the shortest name that the student has."""
    found: dict[str, Slot] = {}
    opened: set[int] = set()
    level = [(Slot(root, ()), "", root) for root in roots]
    for _ in range(DEEPEST):
        deeper = []
        for slot, name, holder in level:
            for key, text, value in _children(holder, top=not slot.keys):
                child = Slot(slot.root, (*slot.keys, key))
                if _is_numeric(value):
                    unique = name + text
                    while unique in found:  # an outer frame uses the same name
                        unique += "'"
                    found[unique] = child
                elif id(value) not in opened:
                    opened.add(id(value))
                    deeper.append((child, name + text, value))
        level = deeper
    return found


def _is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "fi" and 0 < value.size <= LARGEST
    return numbers(value) is not None


def _children(holder: Any, top: bool) -> Iterator[tuple[Any, str, Any]]:
    contents = _contents(holder)
    if not top and len(contents) > MOST_ITEMS:
        return
    indexed = isinstance(holder, dict | list | tuple | np.ndarray) and not top
    items = contents.items() if hasattr(contents, "items") else enumerate(contents)
    for key, value in list(items):
        if indexed:
            yield key, f"[{key!r}]", value
        elif not str(key).startswith("__"):
            yield key, f"{key}" if top else f".{key}", value


def _contents(holder: Any) -> Any:
    """What `holder` holds, as something that can be indexed."""
    if isinstance(holder, FrameType):
        return holder.f_locals
    if isinstance(holder, dict | list | tuple):
        return holder
    if isinstance(holder, np.ndarray):
        return holder if holder.dtype == object and holder.ndim == 1 else ()
    if isinstance(holder, FunctionType):
        return _Closure(holder) if is_traced(holder.__code__) else ()
    if isinstance(holder, type | ModuleType):
        return ()
    methods = (m for cls in type(holder).__mro__ for m in vars(cls).values())
    own = any(isinstance(m, FunctionType) and is_traced(m.__code__) for m in methods)
    plain = type(holder).__module__ in ("__main__", "types")
    library = type(holder).__module__.startswith("scratchnet.layers")
    return getattr(holder, "__dict__", ()) if own or plain or library else ()


class _Closure(dict[str, Any]):
    """The variables that a function has taken from the one around it."""

    def __init__(self, function: FunctionType) -> None:
        names = function.__code__.co_freevars
        self.cells = dict(zip(names, function.__closure__ or (), strict=True))
        for name, cell in self.cells.items():
            try:
                super().__setitem__(name, cell.cell_contents)
            except ValueError:  # not yet assigned
                continue

    def __setitem__(self, name: str, value: Any) -> None:
        self.cells[name].cell_contents = value


def _fill(rows: list[Any], new: np.ndarray) -> None:
    for k, part in enumerate(new):
        if isinstance(rows[k], list):
            _fill(rows[k], part)
        else:
            rows[k] = float(part)
