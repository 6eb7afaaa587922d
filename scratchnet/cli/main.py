"""The `scratchnet` command. Each subcommand's module has `add_parser`, which sets `run`."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from scratchnet.cli import check, data, grade, learn, train
from scratchnet.errors import ScratchnetError


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The exit status is 2 if it could not run, and 130 after Ctrl-C."""
    parser = argparse.ArgumentParser(
        prog="scratchnet", description="Learn backpropagation by writing it."
    )
    parser.add_argument("--version", action="version", version=version("scratchnet-course"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in learn, check, grade, train, data:
        command.add_parser(commands)
    args = parser.parse_args(argv)
    try:
        return int(args.run(args))
    except (ScratchnetError, OSError, MemoryError) as error:
        print(f"scratchnet: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt as interrupt:
        print(f"scratchnet: interrupted. {interrupt}".rstrip(), file=sys.stderr)
        return 130
