"""`learn train`: real networks, on the student's functions and no others."""

import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from scratchnet import models, ops
from scratchnet.course.catalogue import EXERCISES
from scratchnet.course.rewards import REWARDS, bsconvnet, digits, warp
from scratchnet.course.rewards.yours import Yours
from scratchnet.training.warp import warp_scores


@pytest.fixture
def yours(workspace, answer):
    """yours(reward, **edits): the solutions that it needs, ready to load."""

    def yours(reward, **edits):
        for name in REWARDS[reward].needs:
            answer(name, *edits.get(name, ()))
        return Yours(workspace, [EXERCISES[name] for name in REWARDS[reward].needs])

    return yours


def library_calls(function, *args):
    called = set()

    def record(frame, event, _):
        module = frame.f_globals.get("__name__", "")
        if event == "call" and module.startswith(("scratchnet.ops", "scratchnet.fast")):
            called.add(frame.f_code.co_name)

    sys.setprofile(record)
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return called


def test_it_says_which_answers_it_still_needs(workspace, inline, answer, learn):
    answer("dense")
    answer("relu", "x > 0)", "x < 0)")
    status, text = learn("train", "digits")
    assert status == 2
    needed = re.findall(r"^  (\w+)", text, re.M)
    assert needed == ["relu", "softmax_cross_entropy", "momentum_step", "two_layer"]
    assert not (workspace.root / "results").exists()


def test_digits_are_learnt_and_no_picture_is_replaced(workspace, inline, yours, learn):
    yours("digits", relu=("    x = cache", "    print('debugging')\n    x = cache"))
    (workspace.root / "results").mkdir()
    (workspace.root / "results/digits-1.png").write_text("mine")
    assert "learn train digits" in learn("status")[1]
    status, text = learn("train", "digits", "--steps", 100)
    assert status == 0 and "debugging" not in text
    assert float(re.search(r"([\d.]+)%", text)[1]) > 85
    assert (workspace.root / "results/digits-1.png").read_text() == "mine"
    assert (workspace.root / "results/digits-2.png").read_bytes().startswith(b"\x89PNG")


def test_an_error_in_training_points_at_the_students_line(inline, yours, learn):
    yours("digits", dense=("    x, w = cache", "    x, w = cache\n    assert len(x) < 10"))
    status, text = learn("train", "digits")
    assert status == 2 and "dense.py, line" in text and "assert len(x) < 10" in text


def test_the_students_pieces_are_used_however_they_are_imported(yours):
    call = "import scratchnet.ops as ops\n    z, first = ops.dense_forward"
    with yours("digits", two_layer=("z, first = dense_forward", call)) as functions:
        assert (
            library_calls(digits.Training(functions, 9, np.random.default_rng(0)).step, 0) == set()
        )


def test_warp_computes_the_librarys_network_without_it(yours, monkeypatch):
    monkeypatch.setattr(warp, "START_STEPS", 50)
    monkeypatch.setattr(warp, "TEST_CASES", 2)
    with yours("warp") as functions:
        training = warp.Training(functions, 10, np.random.default_rng(0))
        assert library_calls(training.step, 0) <= {
            "activation_named",
            "identity_forward",
            "identity_backward",
            "per_channel",  # standardising the controls
        }
        losses = [training.step(step) for step in range(1, 10)]
        score, _ = training.finish(losses)
    bce, floor = warp_scores(training.model, training.task.test)
    assert float(re.search(r"BCE of (\d\.\d+)", score)[1]) == pytest.approx(bce - floor, abs=1e-4)


def test_bsconvnet_computes_the_librarys_network_without_it(yours):
    with yours("bsconvnet") as functions:
        training = bsconvnet.Training(functions, 10, np.random.default_rng(0))
        model = models.bsconvnet(image_shape=(1, 16, 16), seed=np.random.default_rng(0))
        training.rng = np.random.default_rng(1)
        assert library_calls(training.step, 0) == set()

        cases = np.random.default_rng(1).choice(len(training.images), bsconvnet.BATCH, False)
        logits, cache = model.forward(training.images[cases])
        _, dy = ops.softmax_cross_entropy(logits, training.digits.train.labels[cases])
        theirs = np.concatenate([g.ravel() for g in model.backward(dy, cache)[1].values()])
        ours = np.concatenate([10 * mean.ravel() for mean, _ in training.averages.values()])
        assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs)

        test = training.digits.test
        training.digits = SimpleNamespace(
            test=SimpleNamespace(images=test.images[:20], labels=test.labels[:20])
        )
        x = bsconvnet.shrink(test.images[:20])
        np.testing.assert_allclose(training.infer(x), training.model.infer(x), atol=1e-4)
        assert " 0 are negative" in training.finish([2.3])[0]
