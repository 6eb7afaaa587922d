"""`scratchnet assign`: turn a solution into a homework."""

import argparse
from typing import Any

from scratchnet.cli.check import show

EPILOG = """\
SOLUTION holds pairs NAME_forward and NAME_backward, classes, losses and plain functions.
NAME_example(rng) gives the arguments to check one on, and POINTS = {"NAME": 4, ...} its points.
PRACTICE = {"NAME": LEVEL, ...} adds made-up exercises that differ for each student.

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

    solution, (*handout, autograder) = assign(args.solution, args.out)
    points = solution.homework.points
    by_value = [p.title for p in solution.homework.problems if p.form == "function"]
    exercises = ", ".join(f"{name} ({most:g})" for name, most in points.items())
    total = sum(points.values())
    lines = [f"{total:g} {'point' if total == 1 else 'points'}: {exercises}."]
    if by_value:
        lines.append(f"Compared by their values, with no gradient check: {', '.join(by_value)}.")
    lines += [*solution.warnings, f"For the students: {' and '.join(map(str, handout))}."]
    if solution.homework.levels:
        lines.append(f"Each gets their own exercises with: python {handout[-1].name} --start ID")
    lines.append(f"For Gradescope only, as it holds your solution: {autograder}.")
    show("\n".join(lines))
    return 0
