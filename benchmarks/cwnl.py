"""The paper's CWNL, forward plus backward on real digits, beside PyTorch.

python -m benchmarks.cwnl [--cases 8] [--rounds 5]
"""

import argparse
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.timing import race
from scratchnet import data, models, ops
from scratchnet.data.warp import warp_cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    images, controls, targets = warp_cases(data.load("digits").train.images[: args.cases], 0)
    model = models.cwnl_warp()

    def ours() -> list[Any]:
        y, cache = model.forward(images, controls)
        _, dy = ops.binary_cross_entropy(y, targets)
        return list(model.backward(dy, cache, input_grad=False)[1].values())

    omega, beta = (
        [torch.tensor(p, requires_grad=True) for p in model.cwnl.subnet(name)]
        for name in ("omega", "beta")
    )
    positions = torch.tensor(model.cwnl.state["p_in"])
    xs, ts = (torch.tensor(array).flatten(1) for array in (images, targets))
    signals = torch.tensor(model.controls.infer(controls))

    def subnet(h: Any, arrays: list[Any]) -> Any:
        h = h.flatten(0, -2)
        for w, b in zip(arrays[:-2:2], arrays[1:-2:2], strict=True):
            h = functional.elu(torch.addmm(b, h, w))
        return torch.addmm(arrays[-1], h, arrays[-2])

    def pytorch(skip_zeros: bool) -> list[Any]:
        for p in omega + beta:
            p.grad = None
        for x, s, t in zip(xs, signals, ts, strict=True):  # a case at a time keeps its tables small
            p_in, x = (positions[x != 0], x[x != 0]) if skip_zeros else (positions, x)
            i, j = len(positions), len(p_in)
            parts = positions[:, None].expand(i, j, 2), p_in.expand(i, j, 2), s.expand(i, j, 4)
            z = subnet(torch.cat(parts, dim=2), omega).view(i, j) @ x
            z = z + subnet(torch.cat([positions, s.expand(i, 4)], dim=1), beta)[:, 0]
            (functional.binary_cross_entropy_with_logits(z, t) / len(xs)).backward()
        return [p.grad.numpy() for p in omega + beta]

    for mine, theirs in zip(ours(), pytorch(skip_zeros=True), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=2e-3 * np.abs(theirs).max())
    print(f"{args.cases} digits, {(images != 0).mean():.1%} of inputs not zero; gradients agree")
    race(
        {
            "scratchnet": ours,
            "PyTorch, as the paper has it": lambda: pytorch(skip_zeros=False),
            "PyTorch, skipping zero inputs": lambda: pytorch(skip_zeros=True),
        },
        args.rounds,
    )


if __name__ == "__main__":
    main()
