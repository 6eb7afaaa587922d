"""Checking a project's folder: each file that its author runs, and one report on them all."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from scratchnet.gradcheck.report import Report, not_checked, severity
from scratchnet.gradcheck.student.project import Source, sources_in
from scratchnet.gradcheck.student.results import SKIPPED, FileReport, nothing_found


class Told(NamedTuple):
    """A report, and the file whose run gave it."""

    source: Source
    report: Report


def check_folder(folder: Path, check: Callable[[Path, bool], FileReport]) -> FileReport:
    """`check(path, patient)` checks one file. A file that shows no sign of learning gets less time.

    The drivers run first. A module then runs by itself unless a driver that imports it was judged.
    """
    sources, whole = sources_in(folder), FileReport(str(folder), [])
    imported = {module for source in sources for module in source.imports}
    drivers = [source for source in sources if source not in imported or source.has_main()]
    drivers.sort(key=lambda source: not source.may_learn())
    modules = [source for source in sources if source not in drivers]
    modules.sort(key=lambda source: -len(source.reach()))
    told: list[Told] = []
    covered: set[Source] = set()
    aside = []
    for source in [*drivers, *modules]:
        is_empty = source.tree and not source.tree.body
        if source in covered.intersection(modules) or is_empty:
            continue
        name = source.path.relative_to(folder).as_posix()
        try:
            result = check(source.path, any(s.may_learn() for s in source.reach()))
        except KeyboardInterrupt as interrupt:
            so_far = [f"{_titled(t, folder).name}: {t.report.verdict}" for t in told]
            raise KeyboardInterrupt("\n  ".join([str(interrupt), *so_far])) from None
        whole.protection = result.protection or whole.protection
        reports = [report for report in result.reports if _matters(source, report)]
        stop = _where_it_stopped(result)
        if stop and not reports and source.may_learn():
            reports = [not_checked(source.path.name, f"it could not run {stop}")]
        if not reports:
            aside.append(f"{name} (which stopped at {stop.partition(': ')[0]})" if stop else name)
            continue
        if any(map(_is_judged, reports)):
            covered.update(source.reach())
        told += [Told(source, report) for report in reports]
        whole.notes += [note for note in result.notes if note not in whole.notes]
    whole.reports = [_titled(each, folder) for each in _once_each(told)]
    if aside:
        whole.notes.append(f"No backward pass was found by running {', '.join(aside)}.")
    whole.reports = whole.reports or [nothing_found(folder.name)]
    return whole


def _is_judged(report: Report) -> bool:
    return report.verdict in ("pass", "fail") or bool(report.arguments)


def _matters(source: Source, report: Report) -> bool:
    """A script that only plots or prepares data may stop for any reason, and spoils nothing."""
    if report.diagnosis == nothing_found(source.path.name).diagnosis:
        return False
    about_a_backward_pass = any(s.defines(_subject(report)) for s in source.reach())
    return _is_judged(report) or source.may_learn() or about_a_backward_pass


def _where_it_stopped(result: FileReport) -> str:
    """As in "plot.py, line 3: NameError: ...", or else empty."""
    stops = [
        f"{finding.location}: {finding.message}" for finding in result.diagnosis if finding.line
    ]
    stops += [note.removeprefix(SKIPPED) for note in result.notes if note.startswith(SKIPPED)]
    return stops[0] if stops else ""


def _once_each(told: list[Told]) -> list[Told]:
    """Of the reports on one backward pass, the worst that came to a verdict."""
    groups: dict[object, list[Told]] = {}
    for each in told:
        groups.setdefault(_identity(each), []).append(each)
    kept = []
    for group in groups.values():
        chosen = max(group, key=lambda t: (_is_judged(t.report), severity(t.report.verdict)))
        kept += [each for each in group if each.source is chosen.source]
    return kept


def _identity(told: Told) -> object:
    """The line that is blamed, or else the definition that was checked."""
    first = next(iter(told.report.diagnosis), None)
    for source in told.source.reach():
        blamed = first and first.line and first.file == source.path.name
        if first and blamed and told.report.verdict in ("fail", "error"):
            return source, first.cell, first.line
    homes = [source for source in told.source.reach() if source.defines(_subject(told.report))]
    return homes[0] if homes else told.source, told.report.name


def _subject(report: Report) -> str:
    """ "Dense" for "Dense.backward"."""
    return report.name.partition(".")[0] if "." in report.name[:-6] else report.name


def _titled(told: Told, folder: Path) -> Report:
    file, name = told.source.path.relative_to(folder).as_posix(), told.report.name
    return replace(told.report, name=file if name == told.source.path.name else f"{name} in {file}")
