"""Making a starter from a teacher's solution.

Nothing is cut out of the solution. The starter is put together from the few parts that are known
to be safe, so a helper, a comment, a test or an output cannot give an answer away.
"""

import ast
import re
from collections.abc import Iterable

import nbformat

from scratchnet.course.grading.outlines import (
    UNWRITTEN,
    Definition,
    Outline,
    as_written,
    class_outline,
    computes,
    function_outline,
)
from scratchnet.course.grading.solution import Solution
from scratchnet.errors import InputError
from scratchnet.gradcheck.student import Problem
from scratchnet.gradcheck.student.discovery.routine import from_data
from scratchnet.gradcheck.student.loading import names_bound
from scratchnet.gradcheck.student.source import Piece, parse, read_pieces

HIDDEN_TEXT = re.compile(
    r"^[^\n]*BEGIN SOLUTION.*?(?:END SOLUTION[^\n]*\n?|\Z)", re.MULTILINE | re.DOTALL
)
"""How nbgrader and Otter mark an answer in a text cell."""


def starter(solution: Solution) -> str:
    """The text of the starter: a .py file or a notebook, as the solution is."""
    trees = {piece: parse(piece)[0] for piece in read_pieces(solution.path)}
    writer = _Writer(solution, trees)
    codes = {piece.cell: writer.code(piece, tree) for piece, tree in trees.items()}
    if None in codes:
        return codes[None] + "\n"
    cells = []
    notebook = nbformat.convert(nbformat.reader.reads(solution.path.read_bytes()), 4)
    for number, cell in enumerate(notebook.cells, 1):
        if codes.get(number):
            cells.append(nbformat.v4.new_code_cell(codes[number]))
        elif cell.cell_type == "markdown" and not _is_written_answer(cell):
            cells.append(nbformat.v4.new_markdown_cell(HIDDEN_TEXT.sub("", cell.source)))
            if cell.get("attachments"):
                cells[-1].attachments = cell.attachments
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}))


class _Writer:
    """Decides, for each statement at the top of the solution, what the starter has of it."""

    def __init__(self, solution: Solution, trees: dict[Piece, ast.Module]) -> None:
        self.solution = solution
        self.sources = {node: piece.code for piece, tree in trees.items() for node in tree.body}
        self.last = {name: node for node in self.sources for name in _binds(node)}
        self.outlines = {
            name: self._outline(name, problem)
            for problem in solution.homework.problems
            for name in problem.functions
            if name in solution.namespace
        }
        for name in solution.given:
            if name in self.outlines or name.partition(".")[0] not in self.last:
                why = "is part of an exercise" if name in self.outlines else "is not defined"
                raise InputError(f"GIVEN lists {name!r}, which {why}.")
        self.given = self._given()

    def code(self, piece: Piece, tree: ast.Module) -> str:
        """What is left of a file or a cell."""
        described = piece.cell is None and ast.get_docstring(tree)
        text = f"{as_written(tree.body[0], piece.code)}\n\n" if described else ""
        for node in tree.body:
            names = [name for name in _binds(node) if self.last[name] is node]
            if names and names[0] in self.outlines:
                part = self.outlines[names[0]].text
            elif self.given.intersection(names):
                part = as_written(node, piece.code)
            else:
                continue
            spaced = f"{text.rstrip()}\n\n\n{part}\n\n\n"
            text = spaced if isinstance(node, Definition) else f"{text}{part}\n"
        return text.strip()

    def _outline(self, name: str, problem: Problem) -> Outline:
        node = self.last.get(name)
        if isinstance(node, ast.ClassDef):
            problems = [p for p in self.solution.homework.problems if name in p.functions]
            methods = {method for each in problems for method in each.methods}
            outline = class_outline(node, self.sources[node], methods, self.solution.given)
        elif isinstance(node, ast.FunctionDef):
            outline = function_outline(node, self.sources[node])
        else:
            raise InputError(f"Write {name} with def or class, at the top level of the file.")
        if name != problem.functions[0]:
            return outline
        points = self.solution.homework.points[problem.title]
        heading = f"# {problem.title}: {points:g} point{'s' * (points != 1)}\n"
        if places := ", ".join(_gradient_places(problem)):
            heading += f"# The parameters' gradients go in {places}.\n"
        unwritten = [f for f in problem.functions if f not in self.solution.namespace]
        below = "".join(f"\n\n\n{_backward(problem, function)}" for function in unwritten)
        return outline._replace(text=heading + outline.text + below)

    def _given(self) -> set[str]:
        """What the shown parts need, and the imports and constants that the hidden ones use."""
        outlines = self.outlines.values()
        secret = self._used([part for outline in outlines for part in outline.hidden])
        listed = [name for name in self.solution.given if name in self.last]
        given = {*listed, *self._used([self.last[name] for name in listed])}
        for name, outline in self.outlines.items():
            for needed in self._used(outline.shown) - given:
                node = self.last[needed]
                base = isinstance(node, ast.ClassDef) and computes(node)
                if base or (needed in secret and isinstance(node, Definition)):
                    raise InputError(
                        f"The starter of {name} needs {needed}, which may hold a part of the"
                        f' answer. If students may see it, add GIVEN = ["{needed}"].'
                    )
                given.add(needed)
        secret |= {"*", "annotations"} & self.last.keys()  # imports that no name leads to
        return given | {name for name in secret if _is_safe(self.last[name])}

    def _used(self, parts: Iterable[ast.AST]) -> set[str]:
        """The top-level names, besides the exercises, that these parts need at any remove."""
        found, pending = set[str](), list(parts)
        while pending:
            new = (_free_names(pending.pop()) & self.last.keys()) - found - self.outlines.keys()
            found |= new
            pending += [self.last[name] for name in new]
        return found


def _gradient_places(problem: Problem) -> list[str]:
    """Where the teacher's class keeps its parameters' gradients, such as "self.dw"."""
    plans = [case.args[0] for case in problem.cases] if problem.planned else []
    variables = [v for plan in plans if "steps" in plan for v in from_data(plan).variables]
    return list(dict.fromkeys(v.gradient for v in variables if v.source and v.source[0] == "self"))


def _backward(problem: Problem, name: str) -> str:
    """For a teacher who wrote only the forward pass."""
    outputs = len(problem.cases[0].results[0])
    upstream = ", ".join(f"dout{k + 1}" for k in range(outputs)) if outputs > 1 else "dout"
    docstring = f'"""Return the gradients of: {", ".join(problem.gradients)}."""'
    return f"def {name}({upstream}, cache):\n    {docstring}\n    {UNWRITTEN}"


def _is_safe(node: ast.stmt) -> bool:
    """An import of somebody else's code, or a setting such as EPS = 1e-5."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "scratchnet" not in ast.unparse(node)
    value = getattr(node, "value", None)
    code = ast.Name | ast.Lambda | ast.Call
    return value is not None and not any(isinstance(part, code) for part in ast.walk(value))


def _is_written_answer(cell: nbformat.NotebookNode) -> bool:
    whole = cell.metadata.get("nbgrader", {}).get("solution") and "BEGIN SOL" not in cell.source
    return bool(whole or "solution" in cell.metadata.get("tags", []))


def _free_names(node: ast.AST) -> set[str]:
    """The names that a piece of code reads, and does not itself assign or take as arguments."""
    if isinstance(node, ast.ClassDef):
        return set().union(*map(_free_names, [*node.bases, *node.decorator_list, *node.body]))
    parts = list(ast.walk(node))
    read = {part.id for part in parts if isinstance(part, ast.Name)}
    own = {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    return read - own - {part.arg for part in parts if isinstance(part, ast.arg)}


def _binds(node: ast.stmt) -> list[str]:
    """The names that it defines, if it is simple enough to be copied by itself."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return [name for target in targets for name in names_bound(target)]
    return names_bound(node) if isinstance(node, Definition | ast.Import | ast.ImportFrom) else []
