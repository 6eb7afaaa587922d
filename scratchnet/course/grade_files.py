"""Writing a class's grades: a spreadsheet, JSON and a page."""

import csv
import io
import itertools
import json
import os
from pathlib import Path

from scratchnet.course.grade_page import page
from scratchnet.course.grading import Grades
from scratchnet.errors import InputError
from scratchnet.files import write_text
from scratchnet.gradcheck.report import printable

NAMES = ("grades.csv", "grades.json", "report.html")


def results_folder(out: str | os.PathLike[str] | None) -> Path:
    """`out`, or else the first free one of grades, grades-2, ... Nothing is ever replaced."""
    if out is None:
        names = itertools.chain(["grades"], (f"grades-{k}" for k in itertools.count(2)))
        return next(Path(name) for name in names if not os.path.lexists(name))
    if any(Path(out, name).exists() for name in NAMES):
        raise InputError(f"{out} holds earlier grades. Choose another folder with --out.")
    if Path(out).exists() and not Path(out).is_dir():
        raise InputError(f"Expected --out to name a folder, but {out} is a file.")
    return Path(out)


def write_grades(grades: Grades, folder: Path) -> list[Path]:
    """Write the three files, and return their paths."""
    paths = [results_folder(folder) / name for name in NAMES]
    for path, text in zip(paths, [as_csv(grades), as_json(grades), page(grades)], strict=True):
        write_text(path, text)
    return paths


def as_csv(grades: Grades) -> str:
    """One row for each student. The byte-order mark tells Excel that this is UTF-8."""
    table = [["student", "verdict", "passed", "total", *grades.exercises, "mistakes", "feedback"]]
    for student, result in grades.rows:
        reports = result.reports
        firsts = [(report.name, report.diagnosis[0]) for report in reports if report.diagnosis]
        table.append(
            [
                *(student, result.verdict, str(sum(map(bool, reports))), str(len(reports))),
                *(report.verdict for report in reports[: len(grades.exercises)]),
                " ".join(dict.fromkeys(finding.kind for _, finding in firsts)),
                " | ".join(f"{name}: {' '.join(f.message.split())}" for name, f in firsts),
            ]
        )
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_inert(c) for c in row] for row in table)
    return "\ufeff" + text.getvalue()


def as_json(grades: Grades) -> str:
    """Everything, with each student's entry in the form of `scratchnet check --json`."""
    content = {
        "version": 1,
        "exercises": grades.exercises,
        "students": [{"student": name} | result.to_dict() for name, result in grades.rows],
        "mistakes": [mistake._asdict() for mistake in grades.mistakes()],
        "ignored": grades.ignored,
    }
    return json.dumps(content, indent=1) + "\n"


def _inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    cell = printable(cell).replace("\n", " ")[:30_000]
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
