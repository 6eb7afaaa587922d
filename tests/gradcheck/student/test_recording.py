"""Rewritten code computes what the code does, and a replay computes what the code would."""

import ast

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scratchnet.gradcheck.student.recording.hooks import HOOKS
from scratchnet.gradcheck.student.recording.replay import Replay, Stretch
from scratchnet.gradcheck.student.recording.rewriting import NAME, rewritten
from scratchnet.gradcheck.student.recording.tape import Tape
from scratchnet.gradcheck.watching import watch

EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "d['k']", "0.5", "a[::-1]", "next(ticks)", "a[0]", "view", "a.sum()"]),
    lambda part: st.one_of(
        st.builds("({} - {})".format, part, part),
        st.builds("np.tanh(-{})".format, part),
        st.builds("np.subtract({}, {})".format, part, part),
        st.builds("(lambda a: {})(a)".format, part),
        st.builds("sum([{} for _ in range(2)])".format, part),
        st.builds("np.array([math.sin(v) for v in a * {}])".format, part),
    ),
    max_leaves=5,
)
STATEMENTS = st.builds(
    "{} {} 0.3 * a * {}".format,
    st.sampled_from(["a", "d['k']", "a[:]", "alias", "view", "view[[1, 0]]"]),
    st.sampled_from(["=", "+=", "-="]),
    EXPRESSIONS,
)
PROGRAMS = st.lists(STATEMENTS, min_size=1, max_size=3).map(
    lambda lines: "for _ in range(2):\n" + "".join(f"    {line}\n" for line in lines)
)


def run(code, a, tape=None, rewrite=True):
    """The variables at the end."""
    tree = ast.parse(f"import math\nd = {{'k': 2 * a}}\nview = a[::-1]\n{code}")
    names = {"np": np, "a": a, "alias": a, "ticks": iter(range(999)), NAME: HOOKS}
    parts = [rewritten(node, tree, "<test>") for node in tree.body] if rewrite else [tree]
    with HOOKS.heard_by(None, tape), np.errstate(all="ignore"):
        for part in parts:
            exec(compile(part, "<test>", "exec"), names)
    return [names["a"], names["alias"], names["d"]["k"], names["view"]]


def replayed(code, recorded_at, replayed_at):
    tape, a = Tape(), np.array(recorded_at)
    node = tape.operand(a)
    ends = [tape.moment(tape.operand(end)) for end in run(code, a, tape)]
    changes = {node: lambda _: np.array(replayed_at)}
    with np.errstate(all="ignore"):
        return Replay(Stretch(tape, 0, len(tape)), ends, changes).results


@given(PROGRAMS, st.booleans())
def test_rewritten_code_computes_what_the_code_does(code, recording):
    plain = run(code, np.array([0.5, -1.0]), rewrite=False)
    found = run(code, np.array([0.5, -1.0]), Tape() if recording else None)
    np.testing.assert_array_equal(found, plain)


@given(PROGRAMS)
def test_a_replay_from_other_values_is_a_run_from_those(code):
    plain = run(code, np.array([0.25, 0.75]), rewrite=False)
    np.testing.assert_allclose(replayed(code, [0.5, -1.0], [0.25, 0.75]), plain, rtol=1e-12)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("a = np.maximum(a, 0)", [-2.0, 0.0]),
        ("a = abs(a)", [-2.0, -3.0]),
        ("a = np.clip(a, 0, 1)", [-2.0, 0.0]),
        ("a = a - a.max()", [0.0, 5.0]),
        ("a = a * (a > 0)", [-2.0, 0.0]),
    ],
)
def test_a_replay_stays_on_the_recorded_side_of_a_kink(code, expected):
    np.testing.assert_array_equal(replayed(code, [0.5, -1.0], [-2.0, 3.0])[0], expected)


def test_a_replay_of_float32_code_keeps_the_digits_of_float64():
    found = replayed("a = a.astype('float32') * 3", [0.5, -1.0], [0.5 + 1e-12, -1.0])[0]
    assert found[0] - 1.5 == pytest.approx(3e-12, rel=1e-3)


def test_the_body_of_a_loop_that_never_runs_is_not_seen_to_run():
    lines = set()
    watch(
        lambda: run("for k in []:\n    a += 1\n", np.ones(2)),
        on_line=lambda frame: lines.add(frame.f_lineno),
        only=lambda code: code.co_filename == "<test>",
    )
    assert lines == {1, 2, 3, 4}
