"""A class's marks."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from scratchnet.course.grading.downloads import some
from scratchnet.course.grading.marks import Work
from scratchnet.course.grading.roster import Roster
from scratchnet.course.grading.submissions import Submission
from scratchnet.gradcheck.report import Report


@dataclass
class Row:
    """One student. `result` has a report for each exercise that was set, in order."""

    submission: Submission
    result: Work
    marks: dict[str, float]  # by exercise
    extras: list[Report]  # on what the student wrote besides, which earns nothing

    @property
    def student(self) -> str:
        return self.submission.student

    @property
    def id(self) -> str:
        return self.submission.id

    @property
    def points(self) -> float:
        return round(sum(self.marks.values()), 2)

    @property
    def review(self) -> list[str]:
        """Why a person should look at this mark."""
        return list(dict.fromkeys([*self.submission.review, *self.result.review]))


class Mistake(NamedTuple):
    kind: str
    rows: list[Row]
    exercises: Counter[str]


@dataclass
class Grades:
    points: dict[str, float]  # what each exercise is worth
    rows: list[Row]
    system: str = ""
    ignored: list[str] = field(default_factory=list)  # the files that are in no submission
    warnings: list[str] = field(default_factory=list)  # to read before relying on the marks
    roster: Roster | None = None
    protection: str = ""

    @property
    def exercises(self) -> list[str]:
        return list(self.points)

    @property
    def total(self) -> float:
        return round(sum(self.points.values()), 2)

    def mistakes(self) -> list[Mistake]:
        """The first diagnosis of every answer that did not pass, the commonest kind first."""
        found: dict[str, list[tuple[Row, str]]] = defaultdict(list)
        for row in self.rows:
            for report in row.result.reports:
                if report.diagnosis and not report:
                    found[report.diagnosis[0].kind].append((row, report.name))
        mistakes = [
            Mistake(kind, [*{id(r): r for r, _ in cases}.values()], Counter(e for _, e in cases))
            for kind, cases in found.items()
        ]
        return sorted(mistakes, key=lambda mistake: (-len(mistake.rows), mistake.kind))

    def summary(self) -> str:
        """ "30 students: 21 pass, 8 fail, 1 error. The mean is 8.2 of 10 points."."""
        counts = Counter(row.result.verdict for row in self.rows).most_common()
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts)
        mean = round(sum(row.points for row in self.rows) / len(self.rows), 2)
        students = f"{len(self.rows)} student{'s' * (len(self.rows) != 1)}"
        return f"{students}: {verdicts}. The mean is {mean:g} of {self.total:g} points."

    def roster_marks(self) -> dict[int, str]:
        """What to write in each row of the roster.

        Canvas's EX for excused stays. So does the mark of a student who has no files here, since
        it came from somewhere else.
        """
        if self.roster is None:
            return {}
        return {
            place: self.roster.scaled(sum(row.marks.values()), sum(self.points.values()))
            for row in self.rows
            for place in row.submission.roster_rows
            if not self.roster.entered(place)
            or (row.submission.files and not self.roster.is_excused(place))
        }

    def roster_notes(self) -> list[str]:
        """What `roster_marks` does, in words."""
        if (roster := self.roster) is None:
            return []
        scaled = roster.maximum not in (None, self.total)
        scale = f", scaled from {self.total:g} to {roster.maximum:g} points" if scaled else ""
        scale = scale if roster.maximum else f", out of {self.total:g}, as it gives no maximum"
        notes = [f"The marks are in the column {roster.header[roster.column]}{scale}."]
        marks = self.roster_marks()
        entered = [place for place in range(len(roster.students)) if roster.entered(place)]
        kept = [f"{roster.name(p)} ({roster.entered(p)})" for p in entered if p not in marks]
        if kept:
            notes.append(f"Left as they were in the roster: {some(kept)}.")
        if replaced := sum(place in marks for place in entered):
            notes.append(f"They replace {replaced} that the roster had already.")
        return notes
