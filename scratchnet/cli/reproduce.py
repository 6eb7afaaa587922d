"""`scratchnet reproduce`."""

import argparse
from typing import Any

from scratchnet.cli.options import add_backend
from scratchnet.experiments import PAPERS, reproduce

EXAMPLES = """examples:
  scratchnet reproduce cwnl --preset small    a rehearsal: offline, in minutes
  scratchnet reproduce cwnl                   on MNIST, which is downloaded first
  scratchnet reproduce bsconvnet --data my/cifar --only bsconvnet ordinary"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "reproduce",
        help="run a paper's experiments",
        description="Run a paper's experiments, and write report.md, results.json and figures."
        "\nStopped and started again, it skips what is finished.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("paper", choices=list(PAPERS))
    add("--preset", choices=("full", "small"), default="full", help="default: full")
    add("--data", metavar="PATH", help="default: mnist or cifar10; with small, the embedded digits")
    add("--only", nargs="+", metavar="PART", help="run just these parts")
    add_backend(parser)
    add("--out", metavar="DIR", help="default: runs/reproduce-PAPER-PRESET")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    options = {name: getattr(args, name) for name in ("preset", "data", "out", "only")}
    folder, _ = reproduce(args.paper, **options)
    print((folder / "report.md").read_text("utf-8"))
    print(f"This report, its figures and results.json are in {folder}")
    return 0
