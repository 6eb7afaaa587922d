"""`scratchnet train`."""

import argparse
from contextlib import nullcontext
from typing import Any

from scratchnet import plain_ops
from scratchnet.cli.options import add_backend
from scratchnet.training import launched_team, train
from scratchnet.training.recipes import MODELS, RECIPE_NAMES

EXAMPLES = """examples:
  scratchnet train cwnl                       learn to warp digits, in about a minute
  scratchnet train bsconvnet --data digits    classify the embedded digits, offline
  scratchnet train bsconvnet                  classify CIFAR-10, which is downloaded first
  scratchnet train bsconvnet --data pets      classify your pictures in pets/cat, pets/dog, ...
  scratchnet train bsconvnet --resume         continue the latest run in runs/
  scratchnet train dense-warp --cases 6000    one of the CWNL's baselines
  mpiexec -n 2 scratchnet train cwnl          share each batch between two processes"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "train",
        help="train one of the papers' networks",
        description="Train a network, and write model.npz, metrics.json and pictures.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("model", choices=MODELS)
    add("--recipe", choices=RECIPE_NAMES, help="quick (the default), or the paper's")
    add(
        "--data",
        metavar="PATH",
        help="a folder (of pictures, a subfolder for each class), an archive, an .npz, or a name:"
        " digits, mnist, fashion-mnist, cifar10"
        " (default: digits for the warp task, cifar10 for the classifiers)",
    )
    add_backend(parser)
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--steps", type=int, metavar="N", help="the run's length (default: the recipe's)")
    add("--epochs", type=int, metavar="N", help="the run's length, in passes over the data")
    add("--cases", type=int, metavar="N", help="training cases (default: 96 warps, or every image)")
    add("--lr", type=float, metavar="RATE", help="the peak learning rate (default: the recipe's)")
    add("--variant", metavar="NAME", help="an ablation, such as random-start or no-batch-norm")
    add("--plain-ops", action="store_true", help="run the readable ops/, not the tuned fast/")
    add("--out", metavar="DIR", help="default: a new folder in runs/")
    add("--resume", action="store_true", help="continue from the folder's checkpoint")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    names = ("recipe", "data", "seed", "steps", "epochs", "cases", "lr", "variant", "out", "resume")
    processes = launched_team()
    with plain_ops() if args.plain_ops else nullcontext():
        options = {name: getattr(args, name) for name in names}
        folder, metrics = train(args.model, team=processes, **options)
    if processes.rank > 0:
        return 0
    if "excess_bce" in metrics:
        result = "BCE {test_bce:.4f} - floor {floor_bce:.4f} = excess {excess_bce:.4f}"
    else:
        result = "accuracy {test_accuracy:.1%}"
    print(f"On {metrics['test_cases']:,} unseen images: {result.format(**metrics)}")
    print(f"The model, metrics and pictures are in {folder}")
    return 0
