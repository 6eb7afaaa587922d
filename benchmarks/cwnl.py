"""The paper's CWNL, forward plus backward on real digits, beside PyTorch.

python -m benchmarks.cwnl [--cases 8] [--rounds 7]
"""

import argparse
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.timing import Contenders, race
from scratchnet import data, models, ops, to_backend, to_host
from scratchnet.data.warp import warp_cases


def contenders(cases: int, backend: str = "numpy", device: str = "cpu") -> Contenders:
    """Ours on `backend` and PyTorch on `device`, having checked that their gradients agree."""
    on_host = warp_cases(data.load("digits").train.images[:cases], 0)
    images, controls, targets = (to_backend(array, backend) for array in on_host)
    model, nonzero = models.cwnl_warp().to(backend), on_host.images != 0

    def ours() -> list[Any]:
        y, cache = model.forward(images, controls, nonzero=nonzero)
        _, dy = ops.binary_cross_entropy(y, targets)
        return list(model.backward(dy, cache, input_grad=False)[1].values())

    def tensor(array: Any) -> Any:
        return torch.tensor(to_host(array), device=device)

    omega, beta = (
        [tensor(p).requires_grad_() for p in model.cwnl.subnet(name)] for name in ("omega", "beta")
    )
    positions, signals = tensor(model.cwnl.state["p_in"]), tensor(model.controls.infer(controls))
    xs, ts = tensor(images).flatten(1), tensor(targets).flatten(1)

    def subnet(parts: list[Any], arrays: list[Any]) -> Any:
        """A value for each row of the parts and each output position."""
        rows, outputs = len(parts[0]), len(positions)
        parts = [
            positions.expand(rows, -1, -1),
            *(p[:, None].expand(-1, outputs, -1) for p in parts),
        ]
        h = torch.cat(parts, dim=2).flatten(0, 1)
        for w, b in zip(arrays[:-2:2], arrays[1:-2:2], strict=True):
            h = functional.elu(torch.addmm(b, h, w))
        return torch.addmm(arrays[-1], h, arrays[-2]).view(rows, outputs)

    def pytorch(skip_zeros: bool) -> list[Any]:
        for p in omega + beta:
            p.grad = None
        together = 1 if device == "cpu" else 8  # small tables suit a CPU, and large ones a GPU
        for x, s, t in zip(*(a.split(together) for a in (xs, signals, ts)), strict=True):
            n, j = (x if skip_zeros else torch.ones_like(x)).nonzero(as_tuple=True)
            terms = subnet([positions[j], s[n]], omega) * x[n, j, None]
            z = subnet([s], beta).index_add(0, n, terms)
            (functional.binary_cross_entropy_with_logits(z, t) * len(x) / len(xs)).backward()
        return [p.grad for p in omega + beta]

    for mine, theirs in zip(ours(), pytorch(skip_zeros=True), strict=True):
        np.testing.assert_allclose(
            to_host(mine), theirs.cpu(), atol=2e-3 * float(theirs.abs().max())
        )
    return {
        f"scratchnet on {backend}": ours,
        "PyTorch, as the paper has it": lambda: pytorch(skip_zeros=False),
        "PyTorch, skipping zero inputs": lambda: pytorch(skip_zeros=True),
    }


def flops(cases: int) -> float:
    """Three products for each of omega's layers after the first, on the inputs that are not 0."""
    pairs = 784 * np.count_nonzero(data.load("digits").train.images[:cases])
    return float(3 * 2 * (32 * 16 + 16 * 8 + 8) * pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    race(contenders(args.cases), args.rounds, flops(args.cases))


if __name__ == "__main__":
    main()
