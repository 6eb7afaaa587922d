"""Spreading pieces of work over the cores.

NumPy releases Python's lock while it computes, so threads do run side by side. Left alone, only
matrix products would use every core; here each core takes whole pieces, and BLAS gets one thread.
"""

import contextvars
import functools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Result = TypeVar("Result")

_one_caller = threading.Lock()  # the BLAS thread count is shared by the whole process
_scratch = threading.local()
_most = contextvars.ContextVar("most_threads", default=0)  # 0 is no limit


def thread_count() -> int:
    """As many threads as BLAS would use, so OMP_NUM_THREADS and threadpoolctl both apply."""
    counts = [lib.num_threads for lib in _blas().lib_controllers]
    if not counts:  # Apple's Accelerate cannot be asked, so read the variable as OpenBLAS does
        asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        counts = [os.cpu_count() or 1, int(asked) if asked.isdecimal() else 0]
    return min(count for count in [*counts, _most.get()] if count)


@contextmanager
def at_most(threads: int) -> Iterator[None]:
    """Use no more threads than this inside the block, whether or not BLAS can be told so."""
    token = _most.set(min(threads, thread_count()))
    try:
        with _blas().limit(limits=_most.get()):
            yield
    finally:
        _most.reset(token)


def on_every_core(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`[work(piece) for piece in pieces]`. The results do not depend on the number of threads."""
    results: list[Any] = [None] * len(pieces)
    waiting = list(enumerate(pieces))[::-1]

    def take_pieces() -> None:
        while True:
            try:
                index, piece = waiting.pop()
            except IndexError:
                return
            results[index] = work(piece)

    with _one_caller:
        others = min(thread_count(), len(pieces)) - 1
        with _blas().limit(limits=1):
            pool = _pool(os.getpid())
            jobs = [pool.submit(contextvars.copy_context().run, take_pieces) for _ in range(others)]
            try:
                take_pieces()
            finally:  # after an error or Ctrl-C, the others stop at the end of their piece
                waiting.clear()
                wait(jobs)
    for job in jobs:
        job.result()
    return results


def blocks(length: int, most: int) -> list[slice]:
    """Cut range(length) into the fewest near-equal slices of at most `most` (at least 1) each."""
    count = math.ceil(length / max(most, 1))
    return [slice(k * length // count, (k + 1) * length // count) for k in range(count)]


def scratch(name: str, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """An uninitialised array that is this thread's until it asks for the same name again.

    Fresh memory from the operating system costs more than a pass of arithmetic over it, and
    reused memory is already in the cache.
    """
    buffers, size = _scratch.__dict__, math.prod(shape) * dtype.itemsize
    if name not in buffers or len(buffers[name]) < size:
        buffers[name] = np.empty(size, np.uint8)
    return np.ndarray(shape, dtype, buffers[name])


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="scratchnet")
