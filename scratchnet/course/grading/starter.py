"""Making a starter from a teacher's solution.

Nothing is cut out of the solution. The starter is put together from the few parts that are known
to be safe, so a helper, a comment, a test or an output cannot give an answer away.
"""

import ast
import re
import textwrap
from collections.abc import Iterable

import nbformat
import numpy as np

from scratchnet.course.grading.solution import Solution
from scratchnet.errors import InputError
from scratchnet.gradcheck.student import Problem
from scratchnet.gradcheck.student.source import Piece, parse, read_pieces

HIDDEN_TEXT = re.compile(
    r"^[^\n]*BEGIN SOLUTION.*?(?:END SOLUTION[^\n]*\n?|\Z)", re.MULTILINE | re.DOTALL
)
"""How nbgrader and Otter mark an answer in a text cell."""

Definition = ast.FunctionDef | ast.ClassDef
UNWRITTEN = "raise NotImplementedError"


def starter(solution: Solution) -> str:
    """The text of the starter: a .py file or a notebook, as the solution is."""
    pieces = read_pieces(solution.path)
    trees = [parse(piece)[0] for piece in pieces]
    writer = _Writer(solution, [node for tree in trees for node in tree.body])
    codes = {p.cell: writer.code(p, tree) for p, tree in zip(pieces, trees, strict=True)}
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

    def __init__(self, solution: Solution, statements: list[ast.stmt]) -> None:
        self.homework = solution.homework
        self.last = {name: node for node in statements for name in _binds(node)}
        self.exercises = {f: p for p in self.homework.problems for f in p.functions}
        for name, problem in self.exercises.items():
            unwritten = name not in solution.namespace and problem.form == "pair"
            if not unwritten and not isinstance(self.last.get(name), Definition):
                raise InputError(f"Write {name} with def or class, at the top level of the file.")
        for name in solution.given:
            if name not in self.last or name in self.exercises:
                why = "is part of an exercise" if name in self.exercises else "is not defined"
                raise InputError(f"GIVEN lists {name!r}, which {why}.")
        self.given = set(solution.given)
        self._give_what_is_needed()

    def code(self, piece: Piece, tree: ast.Module) -> str:
        lines, text = piece.code.split("\n"), ""
        for node in tree.body:
            if node is tree.body[0] and ast.get_docstring(tree) and piece.cell is None:
                part = _text(node, lines) + "\n"
            else:
                part = self._statement(node, lines)
            if part and isinstance(node, Definition):
                text = f"{text.rstrip()}\n\n\n{part}\n\n\n"
            elif part:
                text += f"{part}\n"
        return text.strip()

    def _statement(self, node: ast.stmt, lines: list[str]) -> str:
        names = [name for name in _binds(node) if self.last[name] is node]
        if isinstance(node, Definition) and names and node.name in self.exercises:
            problem = self.exercises[node.name]
            points = self.homework.points[problem.title]
            heading = f"# {problem.title}: {points:g} point{'s' * (points != 1)}\n"
            text = heading * (node.name == problem.functions[0]) + _blanked(node, lines)
            return text + "".join(
                _backward(problem, f) for f in problem.functions[1:] if f not in self.last
            )
        if isinstance(node, ast.Import | ast.ImportFrom):
            return ast.unparse(node) if self.given.intersection(names) else ""
        return _text(node, lines) if self.given.intersection(names) else ""

    def _give_what_is_needed(self) -> None:
        """What the parts that are kept use, and the imports and numbers that the answers do."""
        pending = [self.last[name] for name in [*self.exercises, *self.given] if name in self.last]
        seen: set[tuple[str, bool]] = set()
        work = [(node, True) for node in pending]
        while work:
            node, kept = work.pop()
            shown = _names(_kept_parts(node) if self._is_exercise(node) else [node]) if kept else []
            for name in _names([node]):
                source = self.last.get(name)
                if source is None or name in self.exercises or (name, name in shown) in seen:
                    continue
                seen.add((name, name in shown))
                if name in shown and name not in self.given and isinstance(source, Definition):
                    self._refuse_if_shared(name, node)
                if name in shown or _is_harmless(source):
                    self.given.add(name)
                work.append((source, name in self.given))

    def _is_exercise(self, node: ast.stmt) -> bool:
        return isinstance(node, Definition) and node.name in self.exercises

    def _refuse_if_shared(self, name: str, user: ast.stmt) -> None:
        """A base class or a helper of __init__ is given, unless it may hold a part of an answer."""
        source = self.last[name]
        methods = source.body if isinstance(source, ast.ClassDef) else []
        written = any(isinstance(m, ast.FunctionDef) and not _is_given_method(m) for m in methods)
        hidden = [
            part for e in self.exercises if e in self.last for part in _hidden_parts(self.last[e])
        ]
        if written or name in _names(hidden):
            raise InputError(
                f"The starter of {_binds(user)[0]} needs {name}, which may hold a part of the"
                f' answer. If students may see it, add GIVEN = ["{name}"].'
            )


def _blanked(node: Definition, lines: list[str]) -> str:
    """The signature and the docstring. A class keeps its __init__, and loses private methods."""
    indent = " " * node.col_offset
    documented = ast.get_docstring(node) is not None
    stub = type(node)(**{**vars(node), "body": [ast.Pass()]})
    head = textwrap.indent(ast.unparse(stub).removesuffix("\n    pass"), indent)
    inner = node.body[0].col_offset * " " if node.body[0].lineno > node.lineno else indent + "    "
    head += f"\n{inner}{_text(node.body[0], lines)}" if documented else ""
    if isinstance(node, ast.FunctionDef):
        return f"{head}\n{inner}{UNWRITTEN}"
    members = []
    for member in node.body[documented:]:
        if isinstance(member, ast.FunctionDef) and not _is_given_method(member):
            if member.name == "__call__" or not member.name.startswith("_"):
                members.append(_blanked(member, lines))
        elif isinstance(member, ast.FunctionDef) or _is_harmless(member):
            members.append(inner + _text(member, lines))
    return head + "\n" * (1 + documented) + "\n\n".join(members or [f"{inner}pass"])


def _backward(problem: Problem, name: str) -> str:
    """For a teacher who wrote only the forward pass."""
    outputs = len(problem.reference(*problem.examples(np.random.default_rng(0))[0])) - 1
    upstream = ", ".join(f"dout{k + 1}" for k in range(outputs)) if outputs > 1 else "dout"
    wanted = ", ".join(problem.gradients)
    docstring = f'"""Return the gradients of: {wanted}."""'
    return f"\n\n\ndef {name}({upstream}, cache):\n    {docstring}\n    {UNWRITTEN}"


def _kept_parts(node: ast.stmt) -> list[ast.AST]:
    """The parts of an exercise whose names must exist in the starter."""
    if isinstance(node, ast.FunctionDef) and not _is_given_method(node):
        return [node.args, *node.decorator_list, *filter(None, [node.returns])]
    if isinstance(node, ast.ClassDef):
        methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
        return [*node.bases, *node.decorator_list, *(p for m in methods for p in _kept_parts(m))]
    return [node]


def _hidden_parts(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.ClassDef):
        return [part for member in node.body for part in _hidden_parts(member)]
    return node.body if isinstance(node, ast.FunctionDef) and not _is_given_method(node) else []


def _is_given_method(method: ast.FunctionDef) -> bool:
    """__init__ fixes the names of the parameters, and an empty method hides nothing."""
    code = method.body[ast.get_docstring(method) is not None :]
    empty = all(isinstance(s, ast.Pass | ast.Raise) or ast.unparse(s) == "..." for s in code)
    return method.name in ("__init__", "__post_init__") or empty


def _is_harmless(node: ast.stmt) -> bool:
    """An import of somebody else's code, or a setting such as EPS = 1e-5."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "scratchnet" not in ast.unparse(node)
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return False
    return node.value is None or not any(
        isinstance(part, ast.Name | ast.Lambda | ast.Call) for part in ast.walk(node.value)
    )


def _is_written_answer(cell: nbformat.NotebookNode) -> bool:
    whole = cell.metadata.get("nbgrader", {}).get("solution") and "BEGIN SOL" not in cell.source
    return bool(whole or "solution" in cell.metadata.get("tags", []))


def _binds(node: ast.stmt) -> list[str]:
    if isinstance(node, Definition):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name).partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        parts = (part for target in targets for part in ast.walk(target))
        return [p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)]
    return []


def _names(nodes: Iterable[ast.AST]) -> list[str]:
    return [part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)]


def _text(node: ast.stmt, lines: list[str]) -> str:
    """A statement as it was written, without a comment that follows it."""
    decorators = "".join(
        f"@{ast.unparse(d)}\n{' ' * node.col_offset}" for d in getattr(node, "decorator_list", [])
    )
    return decorators + (ast.get_source_segment("\n".join(lines), node) or ast.unparse(node))
