"""`scratchnet grade`: check a whole class's submissions."""

import argparse
import os
from typing import Any

from scratchnet.cli.check import show
from scratchnet.cli.options import add_limits

EPILOG = """\
Grading runs the students' code with your rights: it can read and change your files and use the
network. The limits guard against accidents, not attacks. Use a container or a spare account.

examples:
  scratchnet grade submissions
  scratchnet grade submissions --require dense relu conv2d --out week3
  scratchnet grade submissions --assignment solution.py
  scratchnet grade workspaces --require 1-5 conv1d
"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "grade",
        help="check a class's submissions, into a spreadsheet and a report",
        description="Check a class's submissions. Writes grades.csv, grades.json and report.html.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("folder", metavar="FOLDER", help="one file or one folder for each student")
    parser.add_argument(
        "--require",
        nargs="+",
        default=[],
        metavar="NAME",
        help="the library's ops that were set or, for course workspaces, the exercises or lessons"
        " (default: what half of the class attempted)",
    )
    parser.add_argument(
        "--assignment", metavar="FILE", help="your own exercises: NAME_forward and NAME_example"
    )
    parser.add_argument("--out", metavar="DIR", help="default: grades, or grades-2 and so on")
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(4, os.cpu_count() or 1),
        metavar="N",
        help="submissions to run at once (default: %(default)d)",
    )
    add_limits(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from scratchnet.course.grade_files import results_folder, write_grades
    from scratchnet.course.grade_page import warnings
    from scratchnet.course.grading import grade, what_was_set
    from scratchnet.gradcheck.report import printable
    from scratchnet.gradcheck.student import Limits

    limits = Limits(args.timeout, args.memory)  # every refusal comes before the long wait
    check, names = what_was_set(args.folder, args.require, args.assignment)
    out = results_folder(args.out)
    grades = grade(args.folder, check, names, limits=limits, jobs=args.jobs, progress=True)
    lines = [f"{grades.summary()}."]
    if grades.exercises:
        why = "" if names else " (attempted by at least half of the class)"
        lines.append(f"Exercises{why}: {', '.join(grades.exercises)}.")
    if common := [f"{m.kind} ({len(m.students)})" for m in grades.mistakes()[:5]]:
        lines.append(f"Commonest mistakes: {', '.join(common)}.")
    paths = write_grades(grades, out)
    lines += [*warnings(grades), f"Wrote {', '.join(map(str, paths))}."]
    show(printable("\n".join(lines)))
    return 0
