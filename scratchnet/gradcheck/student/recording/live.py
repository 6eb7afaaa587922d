"""Making functions that exist already report their values, as those of a running notebook do."""

import ast
import builtins
import gc
import linecache
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FunctionType

from scratchnet.gradcheck.student.discovery.survey import is_own
from scratchnet.gradcheck.student.recording.hooks import HOOKS, is_rewritten
from scratchnet.gradcheck.student.recording.rewriting import NAME, SITES, rewritten
from scratchnet.gradcheck.watching import watch

MOST_LINES = 30_000  # in one pass. A search takes some hundred passes


@contextmanager
def reporting(run: Callable[[], object]) -> Iterator[bool]:
    """Have the student's code that `run` goes through report. False if it is too long for that."""
    lines: list[CodeType] = []
    with suppress(Exception):
        watch(run, on_line=lambda frame: lines.append(frame.f_code), only=is_own)
    codes = {code for code in set(lines) if linecache.getlines(code.co_filename)}
    if not all(map(is_rewritten, codes)):  # those that the loader ran report already
        setattr(builtins, NAME, HOOKS)
    with rewriting(codes):
        yield bool(codes) and len(lines) <= MOST_LINES


@contextmanager
def rewriting(codes: set[CodeType]) -> Iterator[None]:
    """Give the functions that have this code its rewritten twin, for a while."""
    plain = [code for code in codes if not is_rewritten(code)]
    holders = gc.get_referrers(*plain) if plain else []
    originals = {each: each.__code__ for each in holders if isinstance(each, FunctionType)}
    sites = len(SITES)
    twins = {label: _rewritten_codes(label, plain) for label in {c.co_filename for c in plain}}
    try:
        for function, code in originals.items():
            twin = twins[code.co_filename].get(_key(code))
            if twin and twin.co_freevars == code.co_freevars:
                function.__code__ = twin
        yield
    finally:
        for function, code in originals.items():
            function.__code__ = code
        del SITES[sites:]


def _rewritten_codes(label: str, used: list[CodeType]) -> dict[tuple[object, ...], CodeType]:
    """The rewritten twins of a file's or a cell's functions, for the parts that are used."""
    ran = {line for code in used if code.co_filename == label for *_, line in code.co_lines()}
    try:
        tree = ast.parse("".join(linecache.getlines(label)))
        parts = (n for n in tree.body if ran.intersection(range(n.lineno, (n.end_lineno or 0) + 1)))
        waiting = [compile(rewritten(node, tree, label), label, "exec") for node in parts]
    except SyntaxError:
        return {}
    found = {}
    while waiting:
        code = waiting.pop()
        found[_key(code)] = code
        waiting += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return found


def _key(code: CodeType) -> tuple[object, ...]:
    return code.co_qualname, code.co_firstlineno, code.co_varnames[: code.co_argcount]
