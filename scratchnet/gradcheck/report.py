"""What a check found, as data, as text for a terminal and as HTML for a notebook."""

import html
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = {
    "constant_factor": "off by one factor everywhere",
    "missing_factor": "a factor is left out",
    "shape": "wrong shape, or summed over the wrong axes",
    "rearranged": "right values in wrong places",
    "position": "stride or padding forgotten",
    "overwrite": "= where += is needed",
    "missing_term": "a path through the graph is dropped",
    "ignores_dout": "the upstream gradient is not used as it must be",
    "wrong_variable": "the slope is taken at the wrong value",
    "wrong_branch": "one side of a piecewise function is wrong",
    "small_mismatch": "forward and backward differ in a detail",
    "state": "arrays are changed, or a second call differs",
    "ties": "tied maxima do not share the gradient",
    "non_finite": "NaN or infinity",
    "unknown": "wrong, but in no way that the checker knows",
    "wrong_value": "the forward pass gives other values than the reference",
    "error": "the code could not run",
    "missing": "not written",
    "convention": "a reminder of the expected arguments",
}

COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "error": "#cf222e", "inconclusive": "#9a6700"}


@dataclass(frozen=True)
class Finding:
    """One explanation of what is wrong. `kind` is one of `scratchnet.gradcheck.KINDS`."""

    kind: str
    message: str


@dataclass(repr=False, eq=False)
class Argument:
    """The verdict on one array: "pass", "fail", "inconclusive", or "skipped" if it has no gradient.

    `difference` is the largest gap between the two derivatives and `tolerance` the gap that the
    measured errors allow at that place, both relative to the largest slope. The three arrays are
    for one random upstream gradient, and exist if the array was compared entry by entry.
    """

    name: str
    verdict: str
    note: str = ""
    difference: float | None = None
    tolerance: float | None = None
    claimed: np.ndarray | None = None
    numerical: np.ndarray | None = None
    wrong: np.ndarray | None = None

    def details(self) -> str:
        """The figures and the note, in a line."""
        if self.difference is None:
            return self.note
        figures = f"differs by {self.difference:.1g}, allowed {self.tolerance:.1g}"
        return f"{figures}; {self.note}" if self.note else figures

    def __repr__(self) -> str:
        return f"Argument({self.name!r}, {self.verdict!r})"


@dataclass(repr=False, eq=False)
class Report:
    """`verdict` is "pass", "fail" or "inconclusive". `diagnosis` has the best explanation first.

    The check of a file can also end in "error" (the code could not run) or "missing" (it has not
    been written).
    """

    name: str
    verdict: str
    arguments: list[Argument] = field(default_factory=list)
    diagnosis: list[Finding] = field(default_factory=list)
    inputs: str = ""  # what it was checked on, if the caller did not choose that

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert check_gradients(...)` means what it says."""
        return self.verdict == "pass"

    def to_dict(self) -> dict[str, Any]:
        """The report in the form that `--json` prints."""
        keys = "name", "verdict", "difference", "tolerance", "note"
        return {
            "name": self.name,
            "verdict": self.verdict,
            "inputs": self.inputs,
            "arguments": [{key: getattr(a, key) for key in keys} for a in self.arguments],
            "diagnosis": [{"kind": f.kind, "message": f.message} for f in self.diagnosis],
        }

    def plot(self, argument: str | None = None) -> "Figure":
        """Draw backward's gradient, the numerical one and where they differ.

        By default this shows the arguments that failed, or all of them if none did.
        """
        from scratchnet.gradcheck.plot import draw

        return draw([self], argument)

    def __str__(self) -> str:
        width = max((len(a.name) for a in self.arguments), default=0)
        on = f"  (on {self.inputs})" if self.inputs else ""
        lines = [f"{self.name}: {self.verdict.upper()}{on}"]
        lines += [f"  {a.name:{width}}  {a.verdict:12}  {a.details()}" for a in self.arguments]
        for finding in self.diagnosis:
            first, *code = f"[{finding.kind}] {finding.message}".split("\n")
            wrapped = textwrap.wrap(first, 88, break_long_words=False, break_on_hyphens=False)
            lines += ["", *(f"  {line}" for line in [*wrapped, *code])]
        return printable("\n".join(line.rstrip() for line in lines))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        cell = '<td style="text-align:left;padding:0.1em 1.2em 0.1em 0">{}</td>'
        rows = "".join(
            "<tr>"
            + "".join(map(cell.format, [escape(a.name), badge(a.verdict), escape(a.details())]))
            + "</tr>"
            for a in self.arguments
        )
        findings = "".join(
            f'<p style="white-space:pre-wrap;max-width:50em"><code>{escape(f.kind)}</code>'
            f" {escape(f.message)}</p>"
            for f in self.diagnosis
        )
        on = f" <small>(on {escape(self.inputs)})</small>" if self.inputs else ""
        heading = f"<p><b>{escape(self.name)}</b>: {badge(self.verdict)}{on}</p>"
        return f"<div>{heading}<table>{rows}</table>{findings}</div>"


def worst(verdicts: Iterable[str]) -> str:
    """The verdict on a whole that has these parts. With no parts, nothing has been shown."""
    found = set(verdicts)
    order = "error", "fail", "missing", "inconclusive", "pass"
    return next((verdict for verdict in order if verdict in found), "inconclusive")


def merged(reports: Iterable[Report]) -> list[Report]:
    """For display: reports that only say the same thing, such as one syntax error, become one."""
    groups: dict[Any, list[Report]] = {}
    for report in reports:
        alike = report.diagnosis and not report.arguments
        groups.setdefault(tuple(report.diagnosis) if alike else id(report), []).append(report)
    return [replace(g[0], name=", ".join(r.name for r in g)) for g in groups.values()]


def printable(text: str) -> str:
    """`text` without the control characters that a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def escape(text: str) -> str:
    """`text` as HTML."""
    return html.escape(printable(text))


def badge(verdict: str) -> str:
    """A verdict as coloured HTML."""
    return f'<b style="color:{COLOURS.get(verdict, "#6e7781")}">{escape(verdict)}</b>'
