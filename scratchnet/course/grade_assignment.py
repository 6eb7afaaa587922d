"""What a class was asked to write, and checking one student's files against that."""

import inspect
import os
import runpy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from scratchnet.course.grade_submissions import is_code
from scratchnet.errors import InputError
from scratchnet.gradcheck.arguments import parameter_names
from scratchnet.gradcheck.report import Report
from scratchnet.gradcheck.student import FileReport, Limits, Problem, StudentError, StudentProcess
from scratchnet.gradcheck.student.answers import check_problem, failure
from scratchnet.gradcheck.student.files import answer_names, check_answer, own_answers, run_file
from scratchnet.gradcheck.student.library import library_name, library_problem
from scratchnet.gradcheck.student.problem import pair_names
from scratchnet.gradcheck.student.source import defined_names

BEST_FIRST = ("pass", "inconclusive", "fail", "error", "missing")


@dataclass
class Assignment:
    """The exercises, by name. None stands for the library's op of that name.

    With no exercises, whatever a student has written is checked.
    """

    exercises: dict[str, Problem | None] = field(default_factory=dict)

    def require(self, names: Sequence[str]) -> None:
        """Add some of the library's ops."""
        for name in names:
            library_problem(name)  # refuses a name that is not one
            self.exercises.setdefault(self.title(name), None)

    def read(self, path: str | os.PathLike[str]) -> None:
        """Add the pairs of a teacher's file. It is trusted, so it runs in this process."""
        try:
            module = runpy.run_path(str(path))
            for name in answer_names(key for key, value in module.items() if callable(value)):
                if problem := _teachers_problem(module, name):
                    self.exercises[name or "forward"] = problem
                elif library_name(name):
                    self.require([name])
                else:
                    wanted = f"{pair_names(name)[0]} and {name}_example".replace(" _", " ")
                    raise InputError(f"it must define both {wanted}")
        except Exception as error:
            raise InputError(f"Cannot use {path} as the assignment: {error}") from error
        if not self.exercises:
            raise InputError(f"{path} defines no NAME_forward with a NAME_example(rng).")

    def title(self, name: str) -> str:
        """The name under which an answer is listed: "dense" for "affine"."""
        return name if name in self.exercises else library_name(name) or name or "forward"

    def check(self, folder: Path, limits: Limits) -> FileReport:
        """Check one student's folder. Of two answers to one exercise, the better counts."""
        files = sorted(path for path in folder.rglob("*") if is_code(path) and path.is_file())
        titles = {path: self._titles_in(path) for path in files}
        chosen = [path for path in files if titles[path]] or files[:3]
        plain = [path for path in chosen if "forward" in titles[path]]
        result, found = FileReport(str(folder), []), dict[str, Report]()
        for path in chosen:
            part = run_file(path, limits, titles[path] or [*self.exercises], self._answers)
            result.notes += part.notes
            for report in part.reports:
                if report.name == "forward" and len(plain) > 1 and not self.exercises:
                    report.name = path.relative_to(folder).with_suffix("").as_posix()
                rival = found.get(report.name, report)
                if rival is not report:
                    result.notes.append(f"{report.name} is in several files. The best one counts.")
                found[report.name] = min(rival, report, key=lambda r: BEST_FIRST.index(r.verdict))
        if not files:
            nothing = StudentError("The folder holds no .py file or notebook.", "missing")
            found = {name: failure(name, nothing) for name in self.exercises or ["(nothing)"]}
        result.reports = list(found.values())
        return result

    def _titles_in(self, path: Path) -> list[str]:
        try:
            titles = map(self.title, answer_names(defined_names(path)))
        except InputError:
            return []
        return list(dict.fromkeys(t for t in titles if t in self.exercises or not self.exercises))

    def _answers(self, process: StudentProcess) -> list[Report]:
        own = [name for name, signature in process.functions.items() if not signature.borrowed]
        reports = []
        for name in answer_names(own) if self.exercises else own_answers(process):
            title = self.title(name)
            if problem := self.exercises.get(title):
                reports.append(check_problem(process, problem))
            elif title in self.exercises or not self.exercises:
                reports.append(check_answer(process, name, strict=True))
            else:
                continue
            reports[-1].name = title
        return reports


def _teachers_problem(module: dict[str, Any], name: str) -> Problem | None:
    forward = module.get(pair_names(name)[0])
    example = module.get(f"{name}_example" if name else "example")
    if forward is None or example is None:
        return None

    def examples(rng: np.random.Generator) -> list[tuple[Any, ...]]:
        draws = [example(rng) for _ in range(2)]
        return [tuple(args) if isinstance(args, tuple | list) else (args,) for args in draws]

    args = examples(np.random.default_rng(0))[0]
    if not isinstance(forward(*args), tuple):  # better to find out now than in every student's row
        raise InputError(f"{forward.__name__} must return (output, cache)")
    listed = module.get(f"{name.upper()}_CONSTANTS", module.get("CONSTANTS", ()))
    names = parameter_names(forward, len(args))
    constants = [position for position, parameter in enumerate(names) if parameter in listed]
    return Problem(
        name, examples, forward, constants=constants, convention=inspect.getdoc(forward) or ""
    )
