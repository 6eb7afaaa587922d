"""All that a student is told about one answer: the verdict, remarks on it, and hints."""

from dataclasses import dataclass, field

from scratchnet.course.catalogue import Exercise
from scratchnet.gradcheck.student import FileReport


@dataclass(frozen=True)
class Review:
    """`remarks` explain a slip in Python, or name a rule that is broken. They change no verdict."""

    exercise: Exercise
    result: FileReport
    remarks: list[str] = field(default_factory=list)
    untouched: bool = False

    @property
    def stage(self) -> int:
        """The stage at which the check stopped, from 0."""
        return len(self.result.reports) - 1

    @property
    def hints(self) -> list[str]:
        """Weakest first. The last is an edit of the student's own code, if one is known to work."""
        hints = self.exercise.hints(self.stage)
        if mend := next((finding for finding in self.result.diagnosis if finding.fix), None):
            where = f"line {mend.line}" if mend.line else "your code"
            code = "\n".join(f"    {line.strip()}" for line in str(mend.fix).strip().splitlines())
            hints.append(f"This edit to {where} has been tried, and it mends that mistake:\n{code}")
        return hints
