"""The description of an exercise: what is to be written, and what it must compute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from scratchnet.gradcheck.pair import Function

Examples = Callable[[np.random.Generator], list[tuple[Any, ...]]]


@dataclass(frozen=True)
class Problem:
    """Everything here stays in the checker's process. Only the examples' values are sent.

    Attributes:
        name: the student writes NAME_forward and NAME_backward, or NAME for the other two forms.
            The name "" stands for plain `forward` and `backward`.
        examples: gives a list of argument tuples. Put the simplest first.
        reference: a right answer: the forward pass of a pair, or the whole function.
        form: "pair"; "loss", which returns (loss, gradient of the first argument); or "function",
            whose results are only compared with the reference's.
        constants: the positions of float arrays that need no gradient.
        variants: other references that are just as right, such as with another eps.
        convention: a sentence on shapes, added when the code crashes or gives other values.
        forbidden: library functions that the answer may not call, besides those of its own name.
        forward_given: the forward pass is not part of the exercise, so it may be the library's.
    """

    name: str
    examples: Examples
    reference: Function
    form: Literal["pair", "loss", "function"] = "pair"
    constants: Sequence[int] = ()
    variants: Sequence[Function] = ()
    convention: str = ""
    forbidden: Sequence[str] = ()
    forward_given: bool = False

    @property
    def functions(self) -> tuple[str, ...]:
        """The names of the functions that the student must write."""
        return pair_names(self.name) if self.form == "pair" else (self.name,)


def pair_names(name: str) -> tuple[str, str]:
    """("relu_forward", "relu_backward") for "relu"."""
    return (f"{name}_forward", f"{name}_backward") if name else ("forward", "backward")
