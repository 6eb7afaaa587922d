"""Both networks on CuPy, beside PyTorch on the same card and beside NumPy.

python -m benchmarks.gpu [--rounds 9]
"""

import argparse
import sys

import torch

import scratchnet
from benchmarks import bsconvnet, cwnl
from benchmarks.timing import race
from scratchnet.backend import gpu_name


def compare(device: str, cases: int, batch: int, rounds: int) -> None:
    for title, contenders, size in (
        (f"CWNL, {cases} digits", cwnl.contenders, cases),
        (f"BSconvnet, batch of {batch}", bsconvnet.contenders, batch),
    ):
        print(f"\n{title}, on {gpu_name()}")
        on_cpu = "scratchnet on numpy"
        race({**contenders(size, "cupy", device), on_cpu: contenders(size)[on_cpu]}, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    try:
        scratchnet.set_backend("cupy")
    except scratchnet.ScratchnetError as error:
        sys.exit(str(error))
    if not torch.cuda.is_available():
        sys.exit("This PyTorch finds no GPU. Install a CUDA build of it.")
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # CuPy computes in full float32
    compare("cuda", cases=8, batch=128, rounds=rounds)


if __name__ == "__main__":
    main()
