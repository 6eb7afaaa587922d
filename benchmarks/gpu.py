"""Every benchmark's network on CuPy, beside PyTorch on the same card.

python -m benchmarks.gpu [--rounds 5]
"""

import argparse
import sys
from collections.abc import Callable, Mapping
from functools import partial

import torch

import scratchnet
from benchmarks import bsconvnet, cwnl, networks
from benchmarks.timing import Contenders, race
from scratchnet.backend import gpu_name

RACES = {
    **{f"CWNL, {n} digits": partial(cwnl.contenders, n) for n in (16, 96)},
    **{f"BSconvnet, batch {n:,}": partial(bsconvnet.contenders, n) for n in (128, 1000)},
    **{str(f.__doc__): partial(networks.contenders, name) for name, f in networks.NETWORKS.items()},
}


def compare(races: Mapping[str, Callable[..., Contenders]], device: str, rounds: int) -> None:
    for title, contenders in races.items():
        print(f"\n{title}, on {gpu_name()}")
        race(contenders("cupy", device), rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    try:
        scratchnet.set_backend("cupy")
    except scratchnet.ScratchnetError as error:
        sys.exit(str(error))
    if not torch.cuda.is_available():
        sys.exit("This PyTorch finds no GPU. Install a CUDA build of it.")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # CuPy computes in full float32
    compare(RACES, "cuda", rounds)


if __name__ == "__main__":
    main()
