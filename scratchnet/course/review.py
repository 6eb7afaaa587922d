"""All that a student is told about one answer: the verdict, remarks on it, and hints."""

import ast
import linecache
import sys
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from scratchnet.course import rehearsal, rules, slips
from scratchnet.course.catalogue import Exercise
from scratchnet.course.practice import Practice
from scratchnet.course.practice.lines import line_by_line
from scratchnet.course.trial import Trial
from scratchnet.errors import InputError
from scratchnet.gradcheck.student import FileReport, Limits, StudentError
from scratchnet.gradcheck.student.source import read_pieces

DEBUGGING = (
    "The answer has a breakpoint(), so it first runs here, on the check's simplest example.\n"
    "At the prompt: p x prints x, n runs the next line, c carries on, and q goes to the check."
)


@dataclass(frozen=True)
class Review:
    """Attributes:
    stage: where the student is stuck, from 0: a stage of the check, or a line of a practice.
    remarks: they explain a slip in Python, or name a rule that is broken, and change no verdict.
    """

    exercise: Exercise
    result: FileReport
    stage: int = 0
    remarks: list[str] = field(default_factory=list)
    untouched: bool = False

    @property
    def hints(self) -> list[str]:
        """Weakest first. The last is an edit of the student's own code, if one is known to work."""
        hints = self.exercise.hints(self.stage)
        if mend := next((finding for finding in self.result.diagnosis if finding.fix), None):
            where = f"line {mend.line}" if mend.line else "your code"
            code = "\n".join(f"    {line.strip()}" for line in str(mend.fix).strip().splitlines())
            hints.append(f"This edit to {where} has been tried, and it mends that mistake:\n{code}")
        return hints


def review_of(exercise: Exercise, path: Path, result: FileReport, limits: Limits) -> Review:
    """What there is to add to the result of a check."""
    stage = len(result.reports) - 1 if exercise.hints_by_stage else 0
    review = Review(exercise, result, stage, untouched=exercise.is_starter(path))
    raised = any(finding.exception for finding in result.diagnosis)
    if review.untouched or (result.verdict == "error" and not raised):  # it met a limit
        return review
    try:
        with Trial(exercise, path, limits) as trial:
            if isinstance(exercise, Practice):
                report, stage = line_by_line(trial, exercise.forward, result.reports[0])
                review = replace(review, result=replace(result, reports=[report]), stage=stage)
            explain = {
                "pass": rules.broken_rules,
                "fail": slips.explain_wrong_values,
                "error": slips.explain_crash,
            }.get(result.verdict)
            return replace(review, remarks=explain(trial) if explain else [])
    except (StudentError, InputError, OSError, SyntaxError) as error:
        if result.verdict != "pass":
            return review  # the report says what is wrong with the file
        return replace(review, remarks=[f"The lesson's rules were not checked. {error}"])


def debug(exercise: Exercise, path: Path) -> None:
    """If the answer has a `breakpoint()`, run it in this process, so that it stops there."""
    with suppress(InputError, OSError, SyntaxError, ValueError):  # the check reports these
        code = read_pieces(path)[0].code
        calls = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))
        if any(getattr(call.func, "id", "") == "breakpoint" for call in calls):
            print(DEBUGGING, flush=True)
            linecache.checkcache(str(path))
            sys.path.append(str(path.parent))
            try:
                rehearsal.debug(exercise, code, str(path))
            finally:
                sys.path.remove(str(path.parent))
            print()
