"""Timing several contenders in one run."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np
import torch

from scratchnet.backend import synchronize
from scratchnet.fast.threads import thread_count

Contenders: TypeAlias = Mapping[str, Callable[[], object]]

SIDE = 1500

TURN = 0.1
"""Seconds of timed calls. The last contender's threads get twice as long to fall asleep."""


def race(contenders: Contenders, rounds: int, flops: float | None = None) -> None:
    """Print each one's median time, and its ratio to the first one's.

    They take turns, so that a change in the machine's speed affects all alike. Each turn is a
    pause, an untimed call, and the mean time of the calls after it. With `flops`, a last line is
    the time that so many would take in one large float32 matrix product.
    """
    print(
        f"{platform.machine()}, NumPy {np.__version__} on {thread_count()} threads,"
        f" PyTorch {torch.__version__} on {torch.get_num_threads()}; median of {rounds}"
    )
    matrix, floor = np.ones((SIDE, SIDE), np.float32), "floor"
    contenders = {**contenders, floor: lambda: matrix @ matrix} if flops else contenders
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(2 * TURN)
            run()
            start, calls = _clock(), 0
            while not calls or time.perf_counter() < start + TURN:
                run()
                calls += 1
            seconds[name].append((_clock() - start) / calls)
    if flops:
        products = seconds.pop(floor)
        rate = 2 * SIDE**3 / statistics.median(products) / 1e9
        title = f"floor: {flops / 1e9:.1f} GFLOP at {rate:.0f} a second"
        seconds[title] = [each * flops / (2 * SIDE**3) for each in products]
    first = statistics.median(next(iter(seconds.values())))
    for name, times in seconds.items():
        median, spread = statistics.median(times), f"{1e3 * min(times):.1f}-{1e3 * max(times):.1f}"
        print(f"{name:<38}{1e3 * median:8.2f} ms  ({spread:>13})  {median / first:5.2f}x")


def _clock() -> float:
    """The time once a GPU has done all that either library has asked of it."""
    synchronize()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()
