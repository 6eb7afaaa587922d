"""BSconvnet, forward plus backward, beside PyTorch in its channels-last layout.

python -m benchmarks.bsconvnet [--batch 128] [--rounds 15]
"""

import argparse
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.timing import Contenders, race
from scratchnet import layers, models, ops, to_backend, to_host


def torch_layer(layer: layers.Layer, x: Any, params: list[Any], folded: bool) -> Any:
    """What `layer` does, in PyTorch: on [x, -x] as in the paper, or with folded weights."""
    if isinstance(layer, layers.BSConv2D | layers.BSDense):
        w, b = params
        if folded:
            w = torch.sub(*w.chunk(2, dim=layer.input_axis))
        else:
            x = torch.cat([x, -x], dim=1)
        if isinstance(layer, layers.BSDense):
            return torch.addmm(b, x, w)
        return functional.conv2d(x, w, b, padding=layer.config["padding"])
    match layer:
        case layers.BSMaxPool():
            return functional.max_pool2d(torch.cat([x, -x], dim=1), layer.config["size"])
        case layers.BatchNorm():
            return functional.batch_norm(x, None, None, params[0], params[1], training=True)
        case layers.ReLU():
            return x.relu_()
        case layers.Shift():
            return x + layer.config["amount"]
        case layers.Reshape():
            return x.flatten(1)
    return x  # Standardise, with the default mean of 0 and std of 1


def contenders(batch: int, backend: str = "numpy", device: str = "cpu") -> Contenders:
    """Ours on `backend` and PyTorch on `device`, having checked that their losses agree."""
    rng = np.random.default_rng(0)
    images = to_backend(rng.random((batch, 3, 32, 32), dtype=np.float32), backend)
    labels = to_backend(rng.integers(10, size=batch), backend)
    model = models.bsconvnet().to(backend)

    def ours() -> float:
        y, cache = model.forward(images)
        loss, dy = ops.softmax_cross_entropy(y, labels)
        model.backward(dy, cache, input_grad=False)
        return float(loss)

    def tensor(array: Any) -> Any:
        t = torch.tensor(to_host(array), device=device)
        return t.contiguous(memory_format=torch.channels_last) if t.ndim == 4 else t

    params = [[tensor(p).requires_grad_() for p in layer.params.values()] for layer in model.layers]
    inputs, targets = tensor(images), tensor(labels)

    def pytorch(folded: bool) -> float:
        x = inputs
        for layer, own in zip(model.layers, params, strict=True):
            x = torch_layer(layer, x, own, folded)
        loss = functional.cross_entropy(x, targets)
        torch.autograd.grad(loss, [p for own in params for p in own])
        return float(loss.detach())

    np.testing.assert_allclose([pytorch(False), pytorch(True)], ours(), rtol=1e-3)
    return {
        f"scratchnet on {backend}": ours,
        "PyTorch, as the paper has it": lambda: pytorch(folded=False),
        "PyTorch, folded": lambda: pytorch(folded=True),
    }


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
