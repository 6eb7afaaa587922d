"""What the check of a file or a folder found."""

import html
from dataclasses import dataclass, field
from typing import Any

from scratchnet.gradcheck.report import Finding, Report, Verdict, merged, printable, worst

SKIPPED = "Skipped "  # how the note on a statement that could not run begins

NOTHING = (
    "holds no backward pass that could be found. Write forward(*args), backward(dy, cache) and"
    " example(rng), pairs such as dense_forward and dense_backward, or a class with both methods."
)


@dataclass
class FileReport:
    """One report for each pair or function. If the file did not load, each says why."""

    file: str
    reports: list[Report]
    notes: list[str] = field(default_factory=list)
    printed: str = ""
    protection: str = ""  # what confined the code

    @property
    def verdict(self) -> Verdict:
        return worst(report.verdict for report in self.reports)

    @property
    def diagnosis(self) -> list[Finding]:
        """All the findings. The first is the one to read first."""
        return list(dict.fromkeys(f for report in self._by_urgency() for f in report.diagnosis))

    def __bool__(self) -> bool:
        """True only for a pass."""
        return self.verdict == "pass"

    def to_dict(self, show_fix: bool = False) -> dict[str, Any]:
        """What `scratchnet check --json` prints."""

        def gathered(key: str, reports: list[Report]) -> list[dict[str, Any]]:
            return [x | {"function": r.name} for r in reports for x in r.to_dict(show_fix)[key]]

        return {
            "version": 1,
            "file": self.file,
            "verdict": self.verdict,
            "arguments": gathered("arguments", self.reports),
            "diagnosis": gathered("diagnosis", self._by_urgency()),
            "cautions": gathered("cautions", self.reports),
            "functions": [report.to_dict(show_fix) for report in self.reports],
            "notes": self.notes,
            "printed": self.printed,
            "protection": self.protection,
        }

    def text(self, show_fix: bool = False) -> str:
        """The report for a terminal."""
        parts = [report.text(show_fix) for report in merged(self.reports)]
        return printable("\n\n".join([*parts, *self._remarks()]))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        parts = [report._repr_html_() for report in merged(self.reports)]
        remarks = [f"<pre>{html.escape(printable(remark))}</pre>" for remark in self._remarks()]
        return "\n".join([*parts, *remarks])

    def _by_urgency(self) -> list[Report]:
        """Wrong gradients come before code that does not run, and that before the rest."""

        def urgency(report: Report) -> tuple[int, ...]:
            first = report.diagnosis[0] if report.diagnosis else Finding("", "")
            right = sum(argument.verdict == "pass" for argument in report.arguments)
            kind = report.verdict != "fail", report.verdict != "error"
            return *kind, not first.fix, not first.line, -right  # the narrowest evidence first

        return sorted(self.reports, key=urgency)

    def _remarks(self) -> list[str]:
        remarks = [f"Note: {note}" for note in self.notes]
        if self.printed.strip():
            lines = self.printed.splitlines()[:10]
            remarks.append("\n  ".join(["The code's printed output begins:", *lines]))
        if self.protection:
            remarks.append(f"Protection: {self.protection}")
        if len(self.reports) > 1:
            passed = sum(map(bool, self.reports))
            remarks.append(f"{self.verdict.upper()}: {passed} of {len(self.reports)} pass.")
        return remarks


def nothing_found(title: str) -> Report:
    return Report(title, "missing", diagnosis=[Finding("missing", f"{title} {NOTHING}")])
