"""Score the gradient checker on planted mistakes, beside PyTorch's.

python -m benchmarks.checker --torch
"""

import argparse
import warnings
from collections import Counter
from typing import Any

import numpy as np

from benchmarks.mistakes import PARTS, Sample, samples
from scratchnet.gradcheck import Report, check_gradients
from scratchnet.gradcheck.arguments import parameter_names, rebuild, walk


def check(sample: Sample, seed: int) -> Report:
    """The corpus counts a habit, such as changing dy in place, as a mistake, so this is strict."""
    module = sample.load()
    args = module["example"](np.random.default_rng(seed))
    return check_gradients(
        module["forward"], module["backward"], args, constants=module["CONSTANTS"], strict=True
    )


def torch_accepts(sample: Sample, seed: int) -> bool:
    """`torch.autograd.gradcheck` with its defaults, in float64, seeding NumPy for every call."""
    import torch

    module = sample.load()
    args = list(module["example"](np.random.default_rng(seed)))
    names = parameter_names(module["forward"], len(args))
    leaves = list(walk(args))
    varied = [
        k
        for k, (path, value) in enumerate(leaves)
        if isinstance(value, np.ndarray)
        and value.dtype.kind == "f"
        and not {path[0], names[path[0]]} & set(module["CONSTANTS"])
    ]

    def forward(context: Any, *tensors: Any) -> Any:
        arrays = {k: t.detach().numpy() for k, t in zip(varied, tensors, strict=True)}
        values = (arrays.get(k, value) for k, (_, value) in enumerate(leaves))
        np.random.seed(0)  # noqa: NPY002
        y, context.cache = module["forward"](*rebuild(args, values))
        outputs = y if isinstance(y, tuple) else (y,)
        return tuple(torch.tensor(np.array(output, dtype=float)) for output in outputs)

    def backward(context: Any, *dy: Any) -> Any:
        arrays = tuple(part.numpy() for part in dy)
        result = module["backward"](arrays if len(arrays) > 1 else arrays[0], context.cache)
        found = dict(walk(result if isinstance(result, tuple) else (result,)))
        gradients = [found.get(leaves[k][0]) for k in varied]
        return tuple(g if g is None else torch.tensor(np.array(g, dtype=float)) for g in gradients)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type("Pair", (torch.autograd.Function,), methods)
    inputs = [torch.tensor(leaves[k][1], dtype=torch.float64, requires_grad=True) for k in varied]
    fast = sum(tensor.numel() for tensor in inputs) > 1000
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return bool(torch.autograd.gradcheck(function.apply, inputs, fast_mode=fast))
        except RuntimeError:
            return False


def score(
    part: str, seeds: range, torch: bool = False, verbose: bool = False, only: str = ""
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for sample in (sample for sample in samples(part) if only in sample.name):
        for seed in filter(sample.shows, seeds):
            report = check(sample, seed)
            kind = report.diagnosis[0].kind if report.diagnosis else None
            group = "wrong" if sample.kind else "right"
            judged = report.verdict == ("fail" if sample.kind else "pass")
            counts[group] += 1
            counts[f"{group} judged"] += judged
            if sample.kind:
                counts["named"] += kind == sample.kind
                counts["unknown"] += kind == "unknown"
            if torch:
                counts[f"{group} torch"] += torch_accepts(sample, seed) != bool(sample.kind)
            if verbose and not (judged and kind == sample.kind):
                said = report.diagnosis[0].message[:70] if report.diagnosis else ""
                print(f"{sample.name} seed {seed}: {sample.kind} -> {report.verdict} {kind} {said}")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=3, help="draws of each sample's arguments")
    parser.add_argument("--first-seed", type=int, default=100, help="lower ones were tuned on")
    parser.add_argument("--only", default="", help="samples whose name contains this")
    parser.add_argument("--torch", action="store_true", help="score PyTorch's checker too")
    parser.add_argument("--verbose", action="store_true", help="list every miss")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for part in args.parts:
        c = score(part, seeds, args.torch, args.verbose, args.only)
        print(
            f"{part}: right code passes {c['right judged']}/{c['right']}, wrong code fails"
            f" {c['wrong judged']}/{c['wrong']}, first diagnosis right {c['named']}"
            f" ({c['named'] / max(c['wrong'], 1):.0%}), unknown {c['unknown']}",
            flush=True,
        )
        if args.torch:
            print(
                f"  PyTorch: passes {c['right torch']}/{c['right']},"
                f" fails {c['wrong torch']}/{c['wrong']}"
            )


if __name__ == "__main__":
    main()
