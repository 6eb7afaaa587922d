"""`scratchnet check`: check the gradients in one file."""

import argparse
import json
import sys
from typing import Any

from scratchnet.cli.options import add_backend, add_limits

EXIT_STATUS = {"pass": 0, "fail": 1, "error": 2, "missing": 2, "inconclusive": 3}

EPILOG = """\
FILE is your homework as it is: a script or notebook that trains a network, or a module of layers.
It runs in a scratch folder, as far as its first training step, and is never changed.

exit status: 0 pass, 1 fail, 2 could not run, 3 not all of it could be checked

examples:
  scratchnet check my_layers.py
  scratchnet check train_xor.py --show-fix
  scratchnet check homework.ipynb --plot differences.png
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="check the backward passes in a file, and explain any mistake",
        description="Check the backward passes in a file, and explain any mistake.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("file", metavar="FILE", help="a .py file or a notebook")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--plot", metavar="PNG", help="draw where the two gradients differ")
    parser.add_argument(
        "--show-fix", action="store_true", help="show a small edit that mends it, if one is found"
    )
    add_backend(parser)
    add_limits(parser)
    parser.set_defaults(run=run)


def show(text: str) -> None:
    """Print text that holds students' names, on a terminal that may not know their letters."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def run(args: argparse.Namespace) -> int:
    from scratchnet.gradcheck.student import Limits, check_file

    result = check_file(args.file, limits=Limits(args.timeout, args.memory))
    show(
        json.dumps(result.to_dict(args.show_fix), indent=2)
        if args.json
        else result.text(args.show_fix)
    )
    if args.plot:
        from scratchnet.gradcheck.plot import save

        if not save(result.reports, args.plot):
            print("No gradient was compared entry by entry, so none is drawn.", file=sys.stderr)
    return EXIT_STATUS[result.verdict]
