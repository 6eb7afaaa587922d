"""What the lessons call to show the library's code and to check their own formulas."""

import inspect
import textwrap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scratchnet.backend import to_host


def show_source(*objects: Any) -> None:
    """Display functions or classes as they are in the source, so that a lesson cannot drift."""
    source = "\n\n".join(textwrap.dedent(inspect.getsource(item)) for item in objects)
    try:
        from IPython.display import display
    except ImportError:
        print(source)
    else:
        display(_Listing(source))


def agree(name: str, derived: ArrayLike, expected: ArrayLike, tolerance: float = 1e-6) -> None:
    """Stop the lesson unless the two are equal, within `tolerance` of the largest value or of 1."""
    derived, expected = to_host(derived), to_host(expected)
    if derived.shape != expected.shape:
        raise AssertionError(f"{name}: the shapes differ, {derived.shape} and {expected.shape}")
    error = np.abs(np.subtract(derived, expected, dtype=float)).max()
    if not error <= tolerance * max(np.abs(expected).max(), 1):
        raise AssertionError(f"{name}: the values differ by up to {error:.1e}")
    print(f"{name}: agrees (largest difference {error:.0e})")


class _Listing:
    """Highlighted in a notebook, plain in a terminal."""

    def __init__(self, source: str) -> None:
        self.source = source

    def __repr__(self) -> str:
        return self.source

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.source}```"
