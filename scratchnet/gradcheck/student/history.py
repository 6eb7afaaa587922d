"""Working out what a running notebook looks like, from the cells that have been run in it.

A kernel remembers every run of every cell, and not which cell each was. So a run that closely
resembles an earlier one is taken for an edit of that cell, and takes its place.
"""

import ast
import difflib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from scratchnet.gradcheck.student.loading import names_bound
from scratchnet.gradcheck.student.source import Piece, parse

RESEMBLANCE = 0.6  # the share of their lines that two versions of one cell have in common


class Cell(NamedTuple):
    number: int  # the n of In [n]
    code: str
    binds: frozenset[str]
    uses: frozenset[str]
    definitions: frozenset[str]  # its functions and classes


def cells_of(runs: Sequence[str], saved: Collection[str]) -> tuple[list[Cell], dict[int, int]]:
    """The cells in an order in which they can run, and for each older version its successor.

    `runs[n]` is the text of In [n]. Two texts that are both among the `saved` are two cells.
    """
    cells: list[Cell] = []
    replaced = {}
    for number, code in enumerate(runs):
        if not code.strip():
            continue
        cell = _cell(number, code)
        place = _place_of(cell, cells, saved)
        if place is None:
            cells.append(cell)
            continue
        if cells[place].code != code:
            replaced[cells[place].number] = number
        cells[place] = cell
    return _definitions_first(cells), replaced


def _cell(number: int, code: str) -> Cell:
    tree = parse(Piece("", number, code))[0]
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    uses = frozenset(node.id for node in names if isinstance(node.ctx, ast.Load))
    uses -= {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    definitions = (n.name for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef))
    return Cell(number, code, frozenset(names_bound(tree)), uses, frozenset(definitions))


def _place_of(cell: Cell, cells: list[Cell], saved: Collection[str]) -> int | None:
    """Where the earlier version of `cell` is, if it has one."""
    scores = {}
    for place, other in enumerate(cells):
        if other.code != cell.code and other.code.strip() in saved and cell.code.strip() in saved:
            continue
        lines = other.code.splitlines(), cell.code.splitlines()
        score = difflib.SequenceMatcher(None, *lines).ratio()
        redefines = bool(cell.definitions) and cell.definitions == other.definitions
        if redefines or score >= RESEMBLANCE:
            scores[place] = score
    return max(scores, key=scores.__getitem__, default=None)


def _definitions_first(cells: list[Cell]) -> list[Cell]:
    """An edited cell may use a name from a cell that was added later, and so stands further on."""
    ordered: list[Cell] = []
    started: set[int] = set()

    def add(cell: Cell) -> None:
        started.add(cell.number)
        for other in cells:
            lacking = cell.uses.difference(cell.binds, *(each.binds for each in ordered))
            can_go_first = other.number < cell.number and not other.uses & cell.definitions
            if other.number not in started and can_go_first and other.binds & lacking:
                add(other)
        ordered.append(cell)

    for cell in cells:
        if cell.number not in started:
            add(cell)
    return ordered
