"""`scratchnet.check()`: checking what a notebook's cells have defined, in its own process."""

import copy
import enum
import inspect
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from scratchnet.gradcheck.arguments import is_array
from scratchnet.gradcheck.student.discovery.survey import is_own
from scratchnet.gradcheck.student.files import FileReport, report_on
from scratchnet.gradcheck.student.found import check_all
from scratchnet.gradcheck.student.local import LocalProcess
from scratchnet.gradcheck.student.program import names_used
from scratchnet.layers import Layer

DATA = list, tuple, dict, set, Layer, np.random.Generator, np.random.RandomState, random.Random


def check_namespace(namespace: dict[str, Any]) -> FileReport:
    """Check what is defined in `namespace`, and leave it as it was."""
    with _on_copies(namespace):
        return report_on(LocalProcess("This notebook", namespace=namespace), check_all)


@contextmanager
def _on_copies(namespace: dict[str, Any]) -> Iterator[None]:
    """Swap in copies of the data that the user's code can reach, and put the originals back."""
    definitions = [value for value in namespace.values() if _is_users(value)]
    used = {name for value in definitions for name in names_used(value)}
    before, memo = dict(namespace), dict[int, Any]()

    def copied(value: Any) -> Any:
        if isinstance(value, DATA) or is_array(value) or _is_users(type(value)):
            with suppress(Exception):  # one that holds an open file or a lock has no copy
                return copy.deepcopy(value, memo)
        return value

    with ExitStack() as stack:
        for owner, name, value in _held_by(definitions):
            stack.callback(setattr, owner, name, value)
            setattr(owner, name, copied(value))
        stack.callback(namespace.update, before)
        stack.callback(lambda: [namespace.pop(name) for name in set(namespace) - set(before)])
        namespace.update({name: copied(before[name]) for name in used.intersection(before)})
        yield


def _held_by(definitions: list[Any]) -> Iterator[tuple[Any, str, Any]]:
    """The data that classes and functions hold: attributes, defaults and closed-over variables."""
    for definition in dict.fromkeys(definitions):
        for name, value in list(vars(definition).items()):
            if inspect.isfunction(value) and inspect.isclass(definition):
                yield from _held_by([value])
            elif isinstance(value, np.ndarray | list | dict | int | float) and name[0] != "_":
                yield definition, name, value
        if inspect.isfunction(definition):
            yield definition, "__defaults__", definition.__defaults__
            for cell in definition.__closure__ or ():
                with suppress(ValueError):  # it is still empty
                    yield cell, "cell_contents", cell.cell_contents


def _is_users(value: Any) -> bool:
    if isinstance(value, enum.EnumType):  # its members cannot be replaced
        return False
    functions = list(vars(value).values()) if inspect.isclass(value) else [value]
    return any(inspect.isfunction(f) and is_own(f) for f in functions)
