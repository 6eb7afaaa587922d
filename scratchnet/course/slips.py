"""A beginner's first errors in Python and NumPy, explained.

Each slip comes with the edit that undoes it. It is named only if that edit removes the error.
"""

import ast
import re
from typing import NamedTuple

from scratchnet.course.rehearsal import Crash
from scratchnet.course.trial import Trial

MOST_AT_ONCE = 3  # more than this is a wall of text, and the next check will find the rest
FUNCTIONS = "sin|cos|tan|tanh|exp|expm1|log|log1p|sqrt|fabs|floor|ceil"
AMBIGUOUS = "ValueError: The truth value of an array"


class Slip(NamedTuple):
    error: str  # a pattern for "Exception: message"
    written: str  # a pattern for the line
    meant: str
    explanation: str  # in both of these, \1 is the first group of `written`
    can_be_silent: bool = False  # it may give wrong values instead of an error


SLIPS = [
    Slip(
        "TypeError",
        r"\^",
        "**",
        "In Python `^` is not a power: it works on the bits of whole numbers. Write `x**2` for x"
        " squared, and `np.exp(x)` for e to the x.",
        can_be_silent=True,
    ),
    Slip(
        "TypeError|NameError: name 'math'",
        rf"\bmath\.({FUNCTIONS})\b",
        r"np.\1",
        r"`math.\1` takes one number. NumPy's `np.\1` works on every entry of an array.",
    ),
    Slip(
        "TypeError|NameError",
        rf"(?<![\w.])({FUNCTIONS})(?=\()",
        r"np.\1",
        r"The `\1` that works on every entry of an array is NumPy's: write `np.\1`.",
    ),
    Slip(
        AMBIGUOUS,
        r"(?<![\w.])(max|min)\(",
        r"np.\1imum(",
        r"Python's `\1` picks one of its arguments whole. To compare entry by entry, write"
        r" `np.\1imum(a, b)`.",
    ),
    Slip(
        "TypeError|AxisError",
        r"\bnp\.(max|min)\((?=[^()=]*,[^()=]*\))",
        r"np.\1imum(",
        r"`np.\1` searches within one array, and its second argument is an axis. To compare entry"
        r" by entry, write `np.\1imum(a, b)`.",
        can_be_silent=True,
    ),
    Slip(
        AMBIGUOUS,
        r"\b(if|elif|while)\b(.+?)(?=:\s*(?:#|$|return|\w+ *=)|\belse\b)",
        r"\1 np.all(\2) ",
        r"`\1` needs one yes or no, but a comparison on an array has an answer for every entry."
        " To choose entry by entry, use `np.where(condition, a, b)`, or multiply by the condition.",
    ),
    Slip(
        AMBIGUOUS,
        r"(?<=\)) *\b(and|or)\b *(?=\()",
        " & ",
        r"`\1` needs one yes or no on each side. Between arrays of them, write `&` for and, and `|`"
        " for or, keeping the brackets.",
    ),
    Slip(
        "TypeError: '.*' object is not callable",
        r"(?<![\w.])(?!(?:len|abs|max|min|sum|if|in|or|and|not)\b)(\w{1,3}) *\(",
        r"\1 * (",
        r"Python reads `\1(...)` as calling a function. A product needs its star: `\1 * (...)`.",
    ),
    Slip(
        "SyntaxError",
        r"(?<![\w.])(\d+(?:\.\d+)?) *(?!e-?\d|if\b|else\b|for\b)([a-z]\w*)",
        r"\1 * \2",
        r"A product needs its star in Python: `\1 * \2`.",
    ),
]


def explain_crash(trial: Trial) -> list[str]:
    """Mend one slip after another in a copy, for as long as each moves the error on."""
    remarks: list[str] = []
    code, crash = trial.code, _crash(trial, trial.code)
    while crash and len(remarks) < MOST_AT_ONCE:
        if remark := _missing_from_the_cache(code, crash):
            return [*remarks, trial.at_line(crash[0], remark)]
        if not (mended := _mend(trial, code, crash)):
            break
        remark, code, crash = mended
        remarks.append(remark)
    return remarks


def explain_wrong_values(trial: Trial) -> list[str]:
    """A slip that raises nothing is named only if the answer passes without it."""
    lines, numbers = trial.code.split("\n"), _lines_of_code(trial.code)
    for slip in (slip for slip in SLIPS if slip.can_be_silent):
        found = {n: m for n in numbers if (m := re.search(slip.written, _code_of(lines[n - 1])))}
        edited = [_edit(slip, line) if n in found else line for n, line in enumerate(lines, 1)]
        if found and trial.check("\n".join(edited)).verdict == "pass":
            return [trial.at_line(min(found), found[min(found)].expand(slip.explanation))]
    return []


def _mend(trial: Trial, code: str, crash: Crash) -> tuple[str, str, Crash | None] | None:
    """The explanation, the code without the slip, and how that code crashes."""
    (number, exception, message), lines = crash, code.split("\n")
    for slip in SLIPS if 0 < number <= len(lines) else []:
        found = re.search(slip.written, _code_of(lines[number - 1]))
        if found and re.match(slip.error, f"{exception}: {message}"):
            edited = "\n".join(
                [*lines[: number - 1], _edit(slip, lines[number - 1]), *lines[number:]]
            )
            after = _crash(trial, edited)
            if after != crash and (after is None or after[:2] != (number, "SyntaxError")):
                return trial.at_line(number, found.expand(slip.explanation)), edited, after
    return None


def _missing_from_the_cache(code: str, crash: Crash) -> str | None:
    """The backward pass uses a name that only its forward pass has."""
    number, exception, message = crash
    if exception not in ("NameError", "UnboundLocalError"):
        return None
    functions = {f.name: f for f in ast.parse(code).body if isinstance(f, ast.FunctionDef)}
    for name, backward in functions.items():
        forward = functions.get(name.removesuffix("backward") + "forward")
        if forward and backward.lineno <= number <= (backward.end_lineno or 0):
            stored = (n for n in ast.walk(forward) if isinstance(getattr(n, "ctx", 0), ast.Store))
            known = [a.arg for a in forward.args.args] + [getattr(n, "id", "") for n in stored]
            if variable := next((v for v in known if v and f"'{v}'" in message), None):
                return (
                    f"`{variable}` belongs to {forward.name}, and is gone when that"
                    f" returns. To use it in {name}, put it in the cache, which is the last thing"
                    f" that {forward.name} returns, and take it out again: `{variable} = cache`, or"
                    " `a, b = cache` for several."
                )
    return None


def _crash(trial: Trial, code: str) -> Crash | None:
    crash: Crash | None = trial.rehearse("first_crash", trial.exercise.name, code)
    return crash


def _edit(slip: Slip, line: str) -> str:
    return re.sub(slip.written, slip.meant, line)


def _code_of(line: str) -> str:
    return line.partition("#")[0]


def _lines_of_code(code: str) -> set[int]:
    """The lines that have an operator or a call, which those of a docstring have not."""
    nodes = [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.BinOp | ast.Call)]
    return {line for n in nodes for line in range(n.lineno, (n.end_lineno or n.lineno) + 1)}
