"""Peak memory of whole processes, each with its data loaded. Needs Linux or macOS.

python -m benchmarks.memory [--cifar FOLDER]
"""

import argparse
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from typing import Any

from scratchnet import data, models, ops
from scratchnet.data.warp import warp_cases
from scratchnet.training import full_batch_gradient
from scratchnet.training.classify import ClassifyJob
from scratchnet.training.job import Settings


def cwnl_gradient(cases: int) -> None:
    images, controls, targets = warp_cases(data.load("digits").train.images[:cases], 0)
    full_batch_gradient(models.cwnl_warp(), ops.binary_cross_entropy, [images, controls], targets)


def bsconvnet_steps(source: str, recipe: str) -> None:
    job = ClassifyJob(Settings("bsconvnet", source, recipe), data.resolve(source))
    for step in range(3):
        job.optimizer.step(job.gradient(step)[1])
    job.validate([])


def measure(title: str, work: Callable[..., None], *args: Any) -> None:
    start = time.perf_counter()
    work(*args)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    print(f"{title:<44}{peak / 1e6:7.0f} MB{time.perf_counter() - start:7.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifar", metavar="FOLDER", help="also measure BSconvnet on this data")
    cifar = parser.parse_args().cifar
    runs: list[tuple[Any, ...]] = [
        (f"CWNL, full gradient of {cases} cases", cwnl_gradient, cases) for cases in (96, 960)
    ]
    if cifar:
        runs.append(("BSconvnet, batch 128", bsconvnet_steps, cifar, "quick"))
        runs.append(("BSconvnet, batch 1,000", bsconvnet_steps, cifar, "paper"))
    for run in runs:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=run)
        process.start()
        process.join()


if __name__ == "__main__":
    main()
