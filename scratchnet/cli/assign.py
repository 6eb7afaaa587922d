"""`scratchnet assign`: turn a solution into a homework."""

import argparse
from typing import Any

from scratchnet.cli.check import show

EPILOG = """\
SOLUTION holds pairs NAME_forward and NAME_backward, layer classes, losses and plain functions.
NAME_example(rng) gives the arguments to check one on, and POINTS = {"NAME": 4, ...} its points.

examples:
  scratchnet assign hw3_solution.py
  scratchnet assign solution.ipynb --out week3
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "assign",
        help="turn your solution into a starter, a self-check and an autograder",
        description="Turn your solution into a starter, a self-check and a Gradescope autograder.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("solution", metavar="SOLUTION", help="a .py file or a notebook")
    parser.add_argument("--out", metavar="DIR", help="default: hw3 for hw3_solution.py")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from scratchnet.course.grading.assign import assign

    homework, (starter, self_check, autograder) = assign(args.solution, args.out)
    exercises = ", ".join(f"{name} ({points:g})" for name, points in homework.points.items())
    show(
        f"{sum(homework.points.values()):g} points: {exercises}.\n"
        f"For the students: {starter} and {self_check}.\n"
        f"For Gradescope only, as it holds your solution: {autograder}."
    )
    return 0
