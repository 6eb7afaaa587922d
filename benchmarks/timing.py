"""Timing several contenders in one run."""

import platform
import statistics
import time
from collections.abc import Callable, Mapping

import numpy as np
import torch

from scratchnet.fast.threads import thread_count


def race(contenders: Mapping[str, Callable[[], object]], rounds: int) -> None:
    """Print each one's median time, and how much faster the first is.

    They take turns, so that a change in the machine's speed affects all alike. Each turn is a
    pause, for the last one's threads to fall asleep, an untimed call and a timed one.
    """
    print(
        f"{platform.machine()}, NumPy {np.__version__} on {thread_count()} threads,"
        f" PyTorch {torch.__version__} on {torch.get_num_threads()}; median of {rounds}"
    )
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(0.1)
            run()
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    ours = statistics.median(next(iter(seconds.values())))
    for name, times in seconds.items():
        median, spread = statistics.median(times), f"{1e3 * min(times):.0f}-{1e3 * max(times):.0f}"
        print(f"{name:<36}{1e3 * median:7.0f} ms  ({spread:>11})  {median / ours:5.2f}x our time")
