"""Making a random function, such as dropout, draw the same numbers on every call."""

import gc
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_ONE_AT_A_TIME = threading.RLock()  # the global generators belong to all threads

States = tuple[Any, Any]


def states() -> States:
    """The states of the global generators, `random` and `np.random`, to give to `restore`."""
    return random.getstate(), np.random.get_state()  # noqa: NPY002


def restore(states: States) -> None:
    """Put the global generators back, so that they draw again what they drew after `states()`."""
    python, legacy = states
    random.setstate(python)
    np.random.set_state(legacy)  # noqa: NPY002


class Dice:
    """Rewinds the sources of randomness before each forward pass."""

    def __init__(self) -> None:
        self._generators: list[tuple[Any, Any]] = []

    def find_generators(self) -> None:
        """Also rewind every generator object that exists now. This searches the whole heap."""
        self._generators = [
            (item, _state(item))
            for item in gc.get_objects()
            if issubclass(type(item), np.random.Generator | np.random.RandomState | random.Random)
            and not isinstance(item, random.SystemRandom)
            and item is not np.random.rand.__self__  # type: ignore[attr-defined]
            and item is not random.random.__self__  # type: ignore[attr-defined]
        ]

    def rewind(self) -> None:
        """Call this inside `borrowed`."""
        np.random.seed(0)  # noqa: NPY002
        random.seed(0)
        for generator, state in self._generators:
            _set_state(generator, state)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Take over the global generators, and hand them back as they were."""
        # A generator that is made without a seed gets one from `randbits`, however it is spelled.
        seeds: Any = np.random.bit_generator
        with _ONE_AT_A_TIME:
            before = states()
            randbits, seeds.randbits = seeds.randbits, random.getrandbits
            try:
                yield
            finally:
                seeds.randbits = randbits
                self.rewind()
                restore(before)


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)
