"""Matching a download with a roster, so that every student has exactly one place."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

from scratchnet.course.grading.downloads import Download, some
from scratchnet.course.grading.roster import Roster, same_id
from scratchnet.course.grading.submissions import Submission
from scratchnet.errors import InputError

GROUP_WORK = (
    "The files seem to be named after groups, and Canvas lists each under one member. No mark was"
    " entered for this student: copy their group's."
)


def enrolled_ids(roster: Roster | None) -> set[str]:
    """Everything by which the roster knows its students."""
    if roster is None:
        return set()
    columns = roster.id_columns + roster.name_columns
    return {roster.id(row, column) for row in range(len(roster.students)) for column in columns}


def enrol(download: Download, roster: Roster) -> list[Submission]:
    """One submission for each student, in the roster's order, and then those of nobody on it."""
    rows_of = _group_rows(download, roster) or _own_rows(download, roster)
    if not any(rows_of):
        ids = [roster.id(row) for row in range(len(roster.students))]
        raise InputError(
            f"Nobody in {download.path} is in {roster.path}. The download has"
            f" {some([s.id for s in download.submissions], 3)}, and the roster {some(ids, 3)}."
            " Are they from the same course and assignment?"
        )
    handed_in = defaultdict(list)
    for submission, rows in zip(download.submissions, rows_of, strict=True):
        for row in rows:
            handed_in[row].append(submission)
    strangers = [s for s, rows in zip(download.submissions, rows_of, strict=True) if not rows]
    certain = download.system == roster.system != ""  # so a stranger has left the course
    groups = _named_after_groups(download, roster, rows_of)
    students: dict[str, Submission] = {}
    for row in range(len(roster.students)):
        key = same_id(roster.id(row)) or f"row {row}"  # two sections may list one student twice
        if key not in students:
            students[key] = _student(roster, row, handed_in[row], download.system)
            if not handed_in[row] and strangers and not certain:
                students[key].review.append("No work was found, but some work matches nobody.")
            if not handed_in[row] and groups:
                students[key].review.append(GROUP_WORK)
        if handed_in[row] or not groups:
            students[key].roster_rows.append(row)
    for stranger in strangers:
        stranger.review.append("Not on the roster, so this mark is not in it.")
    return [*students.values(), *strangers]


def _own_rows(download: Download, roster: Roster) -> list[list[int]]:
    """For each submission, the rows of its author."""

    def index(column: int) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row in range(len(roster.students)):
            rows[same_id(roster.id(row, column))].append(row)
        # A value that two students share, such as a name, says nothing.
        return {k: r for k, r in rows.items() if k and len({roster.id(row) for row in r}) == 1}

    columns = roster.id_columns + roster.name_columns
    if download.system == roster.system != "":
        columns = columns[:1]
    indexes = [index(column) for column in columns]
    # One student's id may be another's in a different column, so a number is sought in one only.
    best = max(indexes, key=lambda rows: sum(same_id(s.id) in rows for s in download.submissions))

    def rows(submission: Submission) -> list[int]:
        others = [submission.email, submission.id, submission.student * (not download.system)]
        words = [same_id(word) for word in others if not word.isdecimal()]
        found = (rows[word] for word in words for rows in indexes if word in rows)
        return best.get(same_id(submission.id)) or next(found, [])

    return [rows(submission) for submission in download.submissions]


def _group_rows(download: Download, roster: Roster) -> list[list[int]]:
    """If Moodle named the folders after groups, the rows of each one's members."""
    members = defaultdict(list)
    for row in range(len(roster.students)):
        members[roster.cell(row, "Group").replace("_", " ").strip()].append(row)
    rows = [members.get(submission.student, []) for submission in download.submissions]
    return rows if download.system == "Moodle" and 2 * sum(map(bool, rows)) > len(rows) else []


def _named_after_groups(download: Download, roster: Roster, rows_of: list[list[int]]) -> bool:
    """Whether most of a Canvas download's names are not those of the students who handed it in."""

    def letters(name: str) -> list[str]:
        return sorted(re.findall("[a-z]", unicodedata.normalize("NFC", name).lower()))

    strange = [
        letters(submission.student) != letters(roster.name(rows[0]))
        for submission, rows in zip(download.submissions, rows_of, strict=True)
        if rows and submission.student != submission.id  # anonymous grading gives no name
    ]
    return download.system == roster.system == "Canvas" and 2 * sum(strange) > len(strange)


def _student(roster: Roster, row: int, work: list[Submission], system: str) -> Submission:
    number = roster.id(row) or roster.name(row)
    first = work[0] if work else Submission(number, number)
    student = replace(first, review=list(first.review), roster_rows=[])
    student.student = roster.name(row) or first.student
    if len(work) > 1:
        student.entries = [e.moved(s.id, *e.parts) for s in work for e in s.entries]
    if system == roster.system == "Moodle" and first.id != number:  # a member of a group
        student.id, student.moodle_folder = number, ""
    status = roster.cell(row, "Status") if roster.system == "Moodle" else ""
    student.late |= bool(work and re.search(r"\blate\b", status))
    if not work and status.startswith("Submitted"):
        student.review.append("The roster says that work was handed in, but the download has none.")
    return student
