"""Checking a project's folder: each file that its author runs, and one report on them all."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from scratchnet.gradcheck.report import Report, not_checked
from scratchnet.gradcheck.student.project import Source, sources_in
from scratchnet.gradcheck.student.results import SKIPPED, FileReport, nothing_found


def check_folder(folder: Path, check: Callable[[Path, bool], FileReport]) -> FileReport:
    """`check(path, patient)` checks one file. A file that shows no sign of learning gets less time.

    The strongest evidence comes first: programs that train, then other programs, then modules.
    A module runs by itself only if no program that imports it came to a verdict.
    """
    sources = sources_in(folder)
    sources.sort(key=lambda s: (not s.is_program, not s.may_learn(), -len(s.reach())))
    whole, aside, imported = FileReport(str(folder), []), [], []
    told, settled = set[object](), set[Source]()
    for source in sources:
        file = source.path.relative_to(folder).as_posix()
        if source in settled and not source.is_program:
            imported.append(file)
            continue
        try:
            result = check(source.path, any(each.may_learn() for each in source.reach()))
        except KeyboardInterrupt as interrupt:
            so_far = [f"{report.name}: {report.verdict}" for report in whole.reports]
            raise KeyboardInterrupt("\n  ".join([str(interrupt), *so_far])) from None
        whole.protection = result.protection or whole.protection
        reports = _worth_telling(source, result, settled)
        if not reports:
            aside.append(file)
            continue
        if any(_is_decisive(source, report) for report in reports):
            settled.update(source.reach())
        for report in reports:
            if _identity(source, report) not in told:
                name = file if report.name == source.path.name else f"{report.name} in {file}"
                whole.reports.append(replace(report, name=name))
        told.update(_identity(source, report) for report in reports)
        whole.notes += [note for note in result.notes if note not in whole.notes]
    if imported:
        whole.notes.append(f"Checked only as other files use them: {', '.join(imported)}.")
    if aside:
        whole.notes.append(f"Nothing more to check was found by running {', '.join(aside)}.")
    whole.reports = whole.reports or [nothing_found(folder.name)]
    return whole


def _worth_telling(source: Source, result: FileReport, settled: set[Source]) -> list[Report]:
    """A script that only plots or predicts may stop for any reason, and spoils nothing."""
    nothing = nothing_found(source.path.name).diagnosis
    reports = [report for report in result.reports if report.diagnosis != nothing]
    if source.may_learn():
        stops = [note.removeprefix(SKIPPED) for note in result.notes if note.startswith(SKIPPED)]
        return reports or [not_checked(source.path.name, f"it stops at {at}") for at in stops[:1]]
    reports = [report for report in reports if _home(source, report) not in settled - {source}]
    return [r for r in reports if _is_decisive(source, r) or source.defines(r.name)]


def _is_decisive(source: Source, report: Report) -> bool:
    """Whether gradients were compared, or the program crashed in one of its modules."""
    crashed_in_a_module = report.verdict == "error" and _home(source, report) is not source
    return report.verdict in ("pass", "fail") or bool(report.arguments) or crashed_in_a_module


def _home(source: Source, report: Report) -> Source:
    """The file with the line that the report shows, or else with the definition that it names."""
    shown = [finding.file for finding in report.diagnosis[:1] if finding.line]
    homes = [each for each in source.reach() if each.path.name in shown]
    homes += [each for each in source.reach() if each.defines(report.name)]
    return homes[0] if homes else source


def _identity(source: Source, report: Report) -> object:
    """What two programs' reports on one mistake, or on one definition, have in common."""
    lines = [(finding.cell, finding.line) for finding in report.diagnosis[:1] if finding.line]
    return _home(source, report), report.verdict, lines[0] if lines else report.name
