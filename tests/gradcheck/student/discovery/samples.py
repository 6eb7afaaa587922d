"""Running discovery on a sample, in this process."""

import ast
import linecache
from textwrap import dedent

import numpy as np

from scratchnet.gradcheck.judge import judge
from scratchnet.gradcheck.report import worst
from scratchnet.gradcheck.student.discovery import discover

STATUSES = {"unchecked": "inconclusive", "error": "fail", "broken": "error", "missing": "missing"}


def load(source):
    source = dedent(source)
    label = f"sample {hash(source)}"
    linecache.cache[label] = len(source), None, source.splitlines(True), label
    namespace = {"__name__": "sample", "np": np}
    exec(compile(source, label, "exec"), namespace)
    return namespace


def verdict_of(found):
    if found.status != "ready":
        return STATUSES[found.status]
    verdict = worst(judge("", found.pair(case)).verdict for case in range(len(found.cases)))
    return "inconclusive" if verdict == "fail" and not found.certain else verdict


def verdicts(source):
    return {found.name: verdict_of(found) for found in discover(load(source))}


def verdict(source):
    return worst(verdicts(source).values())


def edited(source, old, new):
    assert source.count(old) == 1
    return source.replace(old, new)


def renamed(source):
    """The same code, with meaningless names for its arguments, variables and attributes."""
    tree, places = ast.parse(dedent(source)), []
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            places.append((node, "arg"))
        elif isinstance(node, ast.Name | ast.Attribute):
            places.append((node, "id" if isinstance(node, ast.Name) else "attr"))
    stored = [place for place in places if not isinstance(getattr(place[0], "ctx", 0), ast.Load)]
    own = sorted({getattr(*place) for place in stored} - {"self"})
    for node, field in places:
        name = getattr(node, field)
        is_numpys = field == "attr" and ast.unparse(node.value) != "self" and hasattr(np, name)
        if name in own and not is_numpys:
            setattr(node, field, "q" + "j" * own.index(name) + "q")
    return ast.unparse(tree)
