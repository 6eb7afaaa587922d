"""A lesson runs on a student's functions only if they pass."""

import numpy as np

from scratchnet.course.passed import passed_functions


def test_an_answer_is_used_only_if_it_passes(workspace, inline, answer, monkeypatch, capsys):
    monkeypatch.chdir(workspace.root)
    answer("product", "return a * b, (a, b)", "return a * b, [a, b]")
    forward, _ = passed_functions("product")
    assert forward(2, 3) == (6, [2, 3])
    assert capsys.readouterr().out == "product: yours\n"

    answer("product", "dy * b, dy * a", "dy * a, dy * b")
    _, backward = passed_functions("product")
    assert backward(1, (2, 3)) == (3, 2)
    assert "does not pass yet" in capsys.readouterr().out


def test_outside_a_workspace_the_solution_is_used(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    [loss] = passed_functions("softmax_cross_entropy")
    assert np.isclose(loss(np.zeros((1, 4)), np.array([2]))[0], np.log(4))
    assert "no workspace" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())
