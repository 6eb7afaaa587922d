"""What a training step asks of a GPU, counted on the stand-in, and that it ends as on the CPU."""

import dataclasses

import numpy as np
import pytest

import scratchnet
from scratchnet import data, fast, ops, optim, to_backend, to_host
from scratchnet.training.job import Settings
from scratchnet.training.run import JOBS
from tests.twins import assert_same, run_pair, upstream


def job_for(model, side=28, **options):
    digits = data.load("digits")
    train = dataclasses.replace(digits.train, images=digits.train.images[:, :, :side, :side].copy())
    dataset = dataclasses.replace(digits, name="cifar10", train=train)  # so that it is augmented
    return JOBS[model][0](Settings(model, "digits", **options), dataset)


@pytest.mark.parametrize(
    ("model", "options", "logged"),
    [
        ("cwnl", {}, 1),
        ("cwnl", {"recipe": "paper", "cases": 8}, 1),
        ("dense-warp", {}, 1),
        ("conv-warp", {}, 1),
        ("bsconvnet", {"side": 8}, 2),
        ("bsconvnet", {"side": 8, "recipe": "paper"}, 2),
        ("bsconvnet", {"side": 8, "variant": "adam"}, 2),
    ],
)
def test_a_step_takes_hundreds_of_calls_and_fetches_only_what_is_logged(
    standin, model, options, logged
):
    scratchnet.set_backend("cupy")
    job = job_for(model, **options)
    standin.counts.reset()
    job.optimizer.step(job.gradient(0)[1])
    counts = standin.counts
    assert counts.calls < 1000
    assert counts.syncs == counts.downloads == counts.values_down == logged  # loss, accuracy
    assert counts.values_up < job.batch * options.get("side", 28) ** 2  # less than its images


@pytest.mark.parametrize(
    ("model", "options"),
    [("cwnl", {}), ("cwnl", {"recipe": "paper", "cases": 2}), ("conv-warp", {}), ("bsnet", {})],
)
def test_a_step_has_the_cpus_gradient(backend, model, options):
    figures, grads = job_for(model, **options).gradient(0)
    scratchnet.set_backend("numpy")
    expected_figures, expected = job_for(model, **options).gradient(0)
    assert figures == pytest.approx(expected_figures, rel=1e-4)
    for name, grad in expected.items():
        np.testing.assert_allclose(to_host(grads[name]), grad, atol=2e-3 * abs(grad).max())


@pytest.mark.parametrize("rule", [optim.SGD, optim.Adam, optim.RProp, optim.SOAP])
def test_optimisers_step_as_on_the_cpu(backend, rule):
    options = {} if rule is optim.RProp else {"lr": 0.1, "lr_scale": {"b": 0.5}}
    ends = []
    for place in backend, "numpy":
        rng, shapes = np.random.default_rng(0), {"a": (3, 3), "w_nonneg": (2, 2), "b": (1,)}
        draws = [
            {k: to_backend(rng.normal(size=s), place) for k, s in shapes.items()} for _ in "1234"
        ]
        optimizer = rule(draws[0], **options)
        for grads in draws[1:]:
            optimizer.step(grads)
        ends.append([to_host(w) for w in draws[0].values()])
    assert_same(*ends, 1e-6)


def test_a_large_batch_is_convolved_in_parts(backend, monkeypatch):
    monkeypatch.setattr(fast.whole, "MOST_VALUES", 500)
    args = [upstream(shape, float) for shape in ((5, 2, 4, 5), (3, 2, 3, 2), (3,))] + [1, "same"]
    assert_same(run_pair(fast, "conv2d", args), run_pair(ops, "conv2d", args))


def test_the_gpu_benchmark_runs_on_the_stand_in(standin, capsys, monkeypatch):
    pytest.importorskip("torch")
    from benchmarks import gpu

    monkeypatch.setattr("time.sleep", lambda seconds: None)
    scratchnet.set_backend("cupy")
    gpu.compare("cpu", cases=1, batch=2, rounds=1)  # it raises if the two libraries disagree
    assert capsys.readouterr().out.count("scratchnet on cupy") == 2
