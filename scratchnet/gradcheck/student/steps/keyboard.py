"""Answering input() for a program that asks for its settings before it trains."""

import ast
from collections.abc import Iterator
from typing import Self

from scratchnet.gradcheck.student.loading import Enough, Loader

ANSWERS = (3, "y"), (1, "1"), (2, "n")
"""The whole number and the word that are typed, in each try. 1 is often a menu's first entry."""

FRACTIONS = 0.3, 0.1, 0.45, 0.2, 0.35, 0.15, 0.4  # they serve as rates, and as weights
MOST_QUESTIONS = 200  # after these, it is a menu that will not be left


def answers_for(loader: Loader) -> Iterator[tuple[int, str]]:
    """The last try is a word that the program compares something with."""
    yield from ANSWERS
    nodes = (node for tree in loader.trees.values() for node in ast.walk(tree))
    compared = (node.comparators[0] for node in nodes if isinstance(node, ast.Compare))
    for part in (part for node in compared for part in ast.walk(node)):
        if isinstance(part, ast.Constant) and isinstance(part.value, str) and part.value.isalpha():
            yield 2, part.value
            return


class Typed(str):
    """An answer that suits int(input()), float(input()) and a plain input() alike."""

    whole: int
    fraction: float

    def __int__(self) -> int:
        return self.whole

    __index__ = __int__  # Python 2's input() gave a number

    def __float__(self) -> float:
        return self.fraction

    def strip(self, chars: str | None = None) -> Self:
        return self


class Keyboard:
    """Stands in for `input`."""

    def __init__(self, whole: int, word: str) -> None:
        self.whole, self.word, self.questions = whole, word, 0

    def __call__(self, prompt: object = "") -> Typed:
        self.questions += 1
        if self.questions > MOST_QUESTIONS:
            raise Enough
        typed = Typed(self.word)
        typed.whole, typed.fraction = self.whole, FRACTIONS[self.questions % len(FRACTIONS)]
        return typed

    def __str__(self) -> str:
        return f"{self.whole}, a small fraction or {self.word!r} typed for each input()"
