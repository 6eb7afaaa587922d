"""What a student's or a teacher's file says about its own arguments: examples and constants."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import signature
from scratchnet.gradcheck.pair import Function


def example_names(name: str) -> list[str]:
    """What the example for `name` may be called. "" stands for plain forward and backward."""
    return [f"{name}_example", f"example_{name}"] if name else ["example"]


def examples_from(example: Function, rng: np.random.Generator) -> list[tuple[Any, ...]]:
    """The arguments that a NAME_example returns, or each set of them that it yields."""
    made = example(rng) if signature(example) else example()
    is_list_of_sets = type(made) is list and all(type(each) is tuple for each in made)
    several = made if isinstance(made, Iterator) or is_list_of_sets else [made]
    found = [tuple(args) if isinstance(args, tuple | list) else (args,) for args in several]
    if not found:
        raise InputError("Its example yields nothing.")
    return found


def constants_of(
    name: str, namespace: dict[str, Any], inputs: Sequence[str | int]
) -> list[str | int]:
    """NAME_CONSTANTS, or else those of the file's CONSTANTS that are among the `inputs`."""
    own = f"{name.upper()}_CONSTANTS"
    listed = namespace.get(own, namespace.get("CONSTANTS"))
    if listed is None or isinstance(listed, str):
        listed = [listed] if listed else []
    return [each for each in listed if own in namespace or each in inputs]
