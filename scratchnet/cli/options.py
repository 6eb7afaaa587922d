"""Options that several commands share."""

import argparse

from scratchnet.backend import BACKENDS, get_backend


def add_backend(parser: argparse.ArgumentParser) -> None:
    """`main` switches to it before the command runs."""
    parser.add_argument(
        "--backend",
        choices=BACKENDS,
        default=get_backend(),
        help="numpy, or cupy for a GPU (default: %(default)s)",
    )


def add_limits(parser: argparse.ArgumentParser) -> None:
    """The options that limit a student's code."""
    parser.add_argument(
        "--timeout",
        type=float,
        default=20.0,
        metavar="S",
        help="processor seconds for loading a file, and for each pair (default: %(default)g)",
    )
    parser.add_argument(
        "--memory",
        type=int,
        default=2048,
        metavar="MB",
        help="memory for the code, enforced only on Linux with numpy (default: %(default)d)",
    )
