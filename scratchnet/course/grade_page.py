"""A class's grades as one HTML page, with no scripts and nothing to fetch."""

from collections.abc import Iterable

from scratchnet.course.grading import Grades, Row
from scratchnet.gradcheck.report import KINDS, badge, escape, merged

HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Grades</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2328; background: white;
       max-width: 62em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h2 { margin-top: 1.8em }
.wide { overflow-x: auto }
.wide table { border-collapse: collapse; min-width: 60% }
.wide th, .wide td { text-align: left; vertical-align: top; padding: 0.3em 1.2em 0.3em 0;
                     border-bottom: 1px solid #d8dee4 }
.bar { display: inline-block; height: 0.8em; background: #0969da; margin-right: 0.5em }
.count { white-space: nowrap }
.note { background: #fff8c5; padding: 0.5em 0.8em; white-space: pre-wrap }
section { border-top: 1px solid #d8dee4; padding: 0.3em 0; break-inside: avoid }
section h3 { margin: 0.5em 0 }
section table { font-size: 0.9em; color: #59636e }
section p { margin: 0.4em 0 }
section > div { margin: 0.8em 0 }
small { color: #59636e; font-weight: normal }
code { background: #eff1f3; padding: 0.1em 0.4em; border-radius: 4px }
a { color: #0969da }
</style>
"""
BAR = '<span class="count"><span class="bar" style="width:{:.2f}em"></span>{}</span>'


def page(grades: Grades) -> str:
    """The summary, the commonest mistakes, the table of verdicts and each student's feedback."""
    links = {
        row.student: f'<a href="#student-{k}">{escape(row.student)}</a>'
        for k, row in enumerate(grades.rows)
    }
    parts = [HEAD, "<h1>Grades</h1>", f"<p>{escape(grades.summary())}.</p>"]
    parts += [f'<p class="note">{escape(warning)}</p>' for warning in warnings(grades)]
    if mistakes := grades.mistakes():
        most = len(mistakes[0].students)
        rows = (
            [
                f"<code>{escape(kind)}</code><br>{escape(KINDS.get(kind, ''))}",
                BAR.format(6 * len(students) / most, len(students)),
                escape(", ".join(f"{name} ({n})" for name, n in exercises.most_common(6))),
                ", ".join(links[s] for s in students[:8]) + ", ..." * (len(students) > 8),
            ]
            for kind, students, exercises in mistakes
        )
        parts += ["<h2>Commonest mistakes</h2>", _table(["Kind", "Students", "In", "Who"], rows)]
    verdicts = (
        [
            links[student],
            badge(result.verdict),
            f"{sum(map(bool, result.reports))} of {len(result.reports)}",
            *(badge(report.verdict) for report in result.reports[: len(grades.exercises)]),
        ]
        for student, result in grades.rows
    )
    header = ["Student", "Verdict", "Passed", *grades.exercises]
    parts += ["<h2>Verdicts</h2>", _table(header, verdicts), "<h2>Feedback</h2>"]
    parts += [_feedback(k, row) for k, row in enumerate(grades.rows)]
    return "\n".join([*parts, "</html>\n"])


def warnings(grades: Grades) -> list[str]:
    """What a teacher must know before relying on these grades."""
    found = []
    if grades.ignored:
        found.append(f"Not graded, as they are not code: {', '.join(grades.ignored)}.")
    if names := grades.self_checked():
        found.append(
            f"Checked on each student's own example and forward pass: {', '.join(names)}. A pass"
            " there means that backward fits forward, not that forward is what you asked for."
            " To check that too, give your solution with --assignment."
        )
    return found


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = ["<tr>" + "".join(f"<th>{escape(cell)}</th>" for cell in header) + "</tr>"]
    lines += ["<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows]
    return '<div class="wide"><table>' + "\n".join(lines) + "</table></div>"


def _feedback(number: int, row: Row) -> str:
    student, result = row
    parts = [f"<h3>{escape(student)} <small>{escape(result.file)}</small></h3>"]
    if passed := [report.name for report in result.reports if report]:
        parts.append(f"<p><b>{escape(', '.join(passed))}</b>: {badge('pass')}</p>")
    parts += [report._repr_html_() for report in merged(result.reports) if not report]
    parts += [f'<p class="note">{escape(note)}</p>' for note in result.notes]
    return f'<section id="student-{number}">' + "\n".join(parts) + "</section>"
