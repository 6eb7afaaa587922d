"""BSconvnet, forward plus backward, beside PyTorch in its channels-last layout.

python -m benchmarks.bsconvnet [--batch 128] [--rounds 15]
"""

import argparse

import numpy as np

from benchmarks import pytorch
from benchmarks.pytorch import Twin
from benchmarks.timing import Contenders, race
from scratchnet import models


def contenders(batch: int, backend: str = "numpy", device: str = "cpu") -> Contenders:
    """Ours on `backend` and PyTorch on `device`."""
    rng = np.random.default_rng(0)
    images, labels = rng.random((batch, 3, 32, 32), "float32"), rng.integers(10, size=batch)
    twins = {
        "PyTorch, as the paper has it": Twin(device, channels_last=True),
        "PyTorch, folded": Twin(device, channels_last=True, folded=True),
    }
    return pytorch.contenders(models.bsconvnet().to(backend), images, labels, twins)


def flops(batch: int) -> float:
    """The eight large convolutions, folded: three products each, and two for the first."""
    return batch * 32 * 32 * 2.0 * 5 * 16 * (7 * 3 * 16 + 2 * 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    race(contenders(args.batch), args.rounds, flops(args.batch))


if __name__ == "__main__":
    main()
