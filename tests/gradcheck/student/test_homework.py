"""The checker's score on the corpus of homework, with floors on verdicts and on lines."""

from collections import Counter

import pytest

from benchmarks.homework import PARTS, corpus, outcome, with_meaningless_names
from tests.gradcheck.student.programs import hurried

RIGHT_LINES = {"programs": 0.65, "projects": 0.65, "modules": 0.75}  # of the mistakes, at least


def in_a_hurry(homework, edits):
    path, code = next(iter(homework.files.items()))
    return homework._replace(files=homework.files | {path: hurried(code, edits=edits)})


@pytest.mark.long
@pytest.mark.parametrize("part", PARTS)
def test_every_verdict_is_right_and_no_right_line_is_blamed(part):
    outcomes = {each.name: outcome(in_a_hurry(each, True)) for each in corpus(part)}
    bad = "wrong verdict", "not checked", "another line"
    assert not {name: found for name, found in outcomes.items() if found in bad}
    counts = Counter(outcomes.values())
    mistakes = len(outcomes) - counts["right"]
    assert counts["right line"] >= RIGHT_LINES[part] * mistakes, outcomes


@pytest.mark.long
@pytest.mark.parametrize("part", PARTS)
def test_meaningless_names_change_no_verdict(part):
    """A module that nothing calls may no longer be found. A program that trains still is."""
    renamed = map(with_meaningless_names, corpus(part))
    outcomes = {each.name: outcome(in_a_hurry(each, False)) for each in renamed}
    bad = ["wrong verdict"] if part == "modules" else ["wrong verdict", "not checked"]
    assert not {name: found for name, found in outcomes.items() if found in bad}


def test_renaming_leaves_no_name_that_means_anything():
    first = next(corpus("programs"))
    renamed = with_meaningless_names(first).files["main.py"]
    assert "backward" in first.files["main.py"]
    assert not any(word in renamed for word in ("backward", "dW1", "alpha"))
