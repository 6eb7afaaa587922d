"""The switches that a forward pass looks at. Each holds for one `with` block, in one thread."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

_evaluating = ContextVar("evaluating", default=False)
_plain = ContextVar("plain", default=False)
_steady = ContextVar("steady", default=False)


def evaluating() -> AbstractContextManager[None]:
    """Inside it `forward` uses running statistics, drops nothing and changes no state.

    The cache still serves `backward`, inside the block or after it.
    """
    return _switched_on(_evaluating)


def is_evaluating() -> bool:
    """Whether the caller is inside `evaluating()`."""
    return _evaluating.get()


def plain_ops() -> AbstractContextManager[None]:
    """Inside it layers call `scratchnet.ops`, never `scratchnet.fast`.

    A `backward` follows the `forward` that made its cache.
    """
    return _switched_on(_plain)


def is_plain() -> bool:
    """Whether the caller is inside `plain_ops()`."""
    return _plain.get()


def steady_weights() -> AbstractContextManager[None]:
    """A promise that no weight changes while a cache is in use, which saves copying them."""
    return _switched_on(_steady)


def are_weights_steady() -> bool:
    """Whether the caller is inside `steady_weights()`."""
    return _steady.get()


@contextmanager
def _switched_on(switch: ContextVar[bool]) -> Iterator[None]:
    before = switch.set(True)
    try:
        yield
    finally:
        switch.reset(before)
