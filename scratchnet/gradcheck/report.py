"""What a check found, as data, as text for a terminal and as HTML for a notebook."""

import textwrap
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Verdict = Literal["pass", "inconclusive", "missing", "fail", "error"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""From the best to the worst."""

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
    "not_checked": "not checked, for a reason that is given",
    "convention": "a reminder of the expected arguments",
}

HABITS = {
    "changes_upstream": "backward changes its upstream gradient in place",
    "ignored_guard": "backward ignores a guard, as in log(p + 1e-7)",
    "clipped": "gradients are clipped",
    "scaled": "gradients are scaled by one factor, such as 1 / the number of examples",
    "keeps_state": "an object keeps what backward needs, so it serves one call at a time",
    "mode_ignored": "a layer is random, or mixes its cases, inside evaluating()",
    "loose_shape": "a gradient lacks leading axes of length 1",
    "unused": "a derivative that training does not use is wrong, or was not checked",
    "other_loss": "the loss that the program works out is not the one that its step minimises",
    "not_trained": "an array takes part in the forward pass, and is never updated",
}
"""The kinds of caution: right values with a questionable habit."""

COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "error": "#cf222e", "inconclusive": "#9a6700"}


@dataclass(frozen=True)
class Finding:
    """One thing that was found. `kind` is one of `KINDS`, or for a caution one of `HABITS`.

    Attributes:
        argument: the name of the `Argument` whose gradient this is about.
        file, cell, line: where it is. Cells and lines count from 1, and text cells count.
        source: the text of that line.
        fix: the line as it should be. It is shown only to those who ask.
        exception: the name of the exception's type, if the code raised one.
    """

    kind: str
    message: str
    argument: str | None = None
    file: str | None = None
    cell: int | None = None
    line: int | None = None
    source: str | None = None
    fix: str | None = None
    exception: str | None = None

    @property
    def location(self) -> str:
        """ "layers.py, line 12", "cell 3, line 2", or "" if that is not known."""
        parts = self.file, self.cell and f"cell {self.cell}", self.line and f"line {self.line}"
        return ", ".join(part for part in parts if part)

    def listing(self, show_fix: bool = False) -> list[str]:
        """The lines that show where this is."""
        lines = [f"{self.location}:"] if self.location else []
        if self.source:
            lines.append(_as_code(self.source))
        if show_fix and self.fix:
            lines += ["This edit mends it:", _as_code(self.fix)]
        return "\n".join(lines).splitlines()

    def text(self, show_fix: bool = False) -> str:
        """For a terminal. Only the message's first line is wrapped: the others are code."""
        label = "caution" if self.kind in HABITS else self.kind
        first, *code = f"[{label}] {self.message}".split("\n")
        wrapped = textwrap.wrap(first, 88, break_long_words=False, break_on_hyphens=False)
        return "\n".join([*wrapped, *code, *self.listing(show_fix)])

    def to_dict(self, show_fix: bool = False) -> dict[str, Any]:
        """The finding in the form that `--json` prints."""
        return {key: value for key, value in asdict(self).items() if show_fix or key != "fix"}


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
    verdict: Verdict
    arguments: list[Argument] = field(default_factory=list)
    diagnosis: list[Finding] = field(default_factory=list)
    inputs: str = ""  # what it was checked on, if the caller did not choose that
    cautions: list[Finding] = field(default_factory=list)  # they do not change the verdict
    self_checked: bool = False  # a file's forward pass had no reference to be compared with

    # What an answer to a `Problem` earns, over all its examples.
    forward_right: bool = False
    gradients_right: dict[str, bool] = field(default_factory=dict)
    # What a teacher should look at: "autograd", "numerical", "library" or "waited", with a reason.
    flags: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        """True only for a pass, so that `assert check_gradients(...)` means what it says."""
        return self.verdict == "pass"

    def to_dict(self, show_fix: bool = False) -> dict[str, Any]:
        """The report in the form that `--json` prints."""
        keys = "name", "verdict", "difference", "tolerance", "note"
        return {
            "name": self.name,
            "verdict": self.verdict,
            "inputs": self.inputs,
            "arguments": [{key: getattr(a, key) for key in keys} for a in self.arguments],
            "diagnosis": [finding.to_dict(show_fix) for finding in self.diagnosis],
            "cautions": [finding.to_dict(show_fix) for finding in self.cautions],
        }

    def plot(self, argument: str | None = None) -> "Figure":
        """Draw backward's gradient, the numerical one and where they differ.

        By default this shows the arguments that failed, or all of them if none did.
        """
        from scratchnet.gradcheck.plot import draw

        return draw([self], argument)

    def text(self, show_fix: bool = False) -> str:
        """The report for a terminal."""
        width = max((len(a.name) for a in self.arguments), default=0)
        on = f"  (on {self.inputs})" if self.inputs else ""
        lines = [f"{self.name}: {self.verdict.upper()}{on}"]
        lines += [f"  {a.name:{width}}  {a.verdict:12}  {a.details()}" for a in self.arguments]
        for finding in [*self.diagnosis, *self.cautions]:
            lines += ["", *(f"  {line}" for line in finding.text(show_fix).split("\n"))]
        return printable("\n".join(line.rstrip() for line in lines))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__

    def _repr_html_(self) -> str:
        import jinja2  # here, to keep `import scratchnet` light

        pages = jinja2.Environment(autoescape=True, finalize=lambda value: printable(str(value)))
        return pages.from_string(HTML).render(report=self, colours=COLOURS, habits=HABITS)


HTML = """\
<div><p><b>{{ report.name }}</b>:
<b style="color:{{ colours.get(report.verdict, '#6e7781') }}">{{ report.verdict }}</b>
{% if report.inputs %}<small>(on {{ report.inputs }})</small>{% endif %}</p>
<table>{% for argument in report.arguments %}<tr>
{% set cell = "text-align:left;padding:0.1em 1.2em 0.1em 0" %}
<td style="{{ cell }}">{{ argument.name }}</td>
<td style="{{ cell }};color:{{ colours.get(argument.verdict, '#6e7781') }}">
<b>{{ argument.verdict }}</b></td>
<td style="{{ cell }}">{{ argument.details() }}</td>
</tr>{% endfor %}</table>
{% for finding in report.diagnosis + report.cautions %}
<p style="white-space:pre-wrap;max-width:50em"><code>
{{- "caution" if finding.kind in habits else finding.kind }}</code> {{ finding.message }}</p>
{% if finding.listing() %}<pre>{{ finding.listing() | join("\\n") }}</pre>{% endif %}
{% endfor %}</div>"""


def not_checked(name: str, because: str, add: str = "") -> Report:
    """The report on something that could not be checked, with the one thing that would help."""
    message = f"Not checked, because {because.rstrip('.')}." + (add and f" Add {add.rstrip('.')}.")
    return Report(name, "inconclusive", diagnosis=[Finding("not_checked", message)])


def severity(verdict: str) -> int:
    """0 for a pass, and more for each worse verdict: the key to sort verdicts by."""
    return VERDICTS.index(verdict)


def worst(verdicts: Iterable[str]) -> Verdict:
    """The verdict on a whole that has these parts. With no parts, nothing has been shown."""
    found = set(verdicts)
    return next((verdict for verdict in reversed(VERDICTS) if verdict in found), "inconclusive")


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


def _as_code(source: str) -> str:
    return textwrap.indent(textwrap.dedent(source.expandtabs(4)).strip("\n"), "    ")
