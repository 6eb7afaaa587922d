"""`scratchnet reproduce`, on the smallest budget that still goes through every part."""

import functools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scratchnet
from scratchnet import assert_gradients, check_layer, data, layers, models
from scratchnet.cli.main import main
from scratchnet.data.warp import swirl, warp, warp_task
from scratchnet.experiments import bsconvnet, cwnl, straighten
from scratchnet.experiments.bsconvnet_report import _claims
from scratchnet.experiments.study import RATES, Study, choose_rate
from scratchnet.training.batches import Cases
from scratchnet.training.jobs import blur, plots
from scratchnet.training.jobs.job import Job, Settings
from scratchnet.training.jobs.warp import WarpJob, warp_scores
from tests.twins import assert_same, upstream


@pytest.fixture(autouse=True)
def tiny(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    digits = data.load("digits").train
    np.savez("digits.npz", images=digits.images[:60], labels=digits.labels[:60])
    np.savez("tiny.npz", images=digits.images[:60, :, 6:22:4, 6:22:4], labels=digits.labels[:60])
    preset = cwnl.Preset("digits.npz", 2, 1, 1, 2, (2, 8), (1,), (1, 2), 1, 1, 2, 1)
    monkeypatch.setitem(cwnl.PRESETS, "small", preset)
    monkeypatch.setattr(cwnl, "LARGEST_SEARCH", 2)
    monkeypatch.setitem(
        bsconvnet.PRESETS, "small", bsconvnet.Preset("tiny.npz", 20, 1, 2, 8, 2, 2, 1, 20)
    )
    monkeypatch.setattr("scratchnet.training.jobs.warp.VALIDATION_CASES", 1)
    for start in "blur_start", "narrow_start":
        brief = functools.partial(getattr(blur, start), steps=2)
        monkeypatch.setattr(f"scratchnet.training.jobs.warp.{start}", brief)
    monkeypatch.setattr("scratchnet.experiments.cwnl_report.SHOWN", 2)


def reproduce(arguments):
    return main(["reproduce", *arguments.split(), "--preset", "small", "--out", "study"])


@pytest.mark.long
@pytest.mark.parametrize(("paper", "parts", "figures"), [("cwnl", 16, 7), ("bsconvnet", 17, 2)])
def test_every_part_runs_and_is_reported(backend, paper, parts, figures, tmp_path, monkeypatch):
    if backend == "cupy":  # drawing is slow, and the same on both
        monkeypatch.setattr(plots, "save", lambda figure, path: path.touch())
    assert reproduce(f"{paper} --backend {backend}") == 0
    results = (tmp_path / "study/results.json").read_text()
    assert len(json.loads(results)["parts"]) == parts and str(tmp_path) not in results
    drawn, report = (
        list(tmp_path.glob("study/*.png")),
        (tmp_path / "study/report.md").read_text("utf-8"),
    )
    assert len(drawn) == figures and all(f"({path.name})" in report for path in drawn)


def test_a_restart_does_only_what_is_left(monkeypatch, capsys):
    trained, run = [], Job.run

    def counted(job, *rest):
        if len(trained) == 2 and not capsys.readouterr().err.count("interrupted"):
            trained.append(None)
            raise KeyboardInterrupt
        trained.append(job.settings)
        return run(job, *rest)

    monkeypatch.setattr(Job, "run", counted)
    assert reproduce("bsconvnet --only bsnet") == 130
    assert reproduce("bsconvnet --only bsnet") == 0
    assert "Expect about" in capsys.readouterr().err
    assert reproduce("bsconvnet --only bsnet") == 0
    assert len(trained) == len(set(trained)) == 5  # two rates, the interruption, two more seeds


def test_nothing_of_another_study_or_of_the_users_is_touched(tmp_path, capsys):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/report.md").write_text("mine")
    assert reproduce("bsconvnet") == 2 and "left untouched" in capsys.readouterr().err
    (tmp_path / "study/report.md").unlink()
    assert reproduce("bsconvnet --only bsnet") == 0
    for arguments, message in [
        ("cwnl", "another study (bsconvnet, small preset)"),
        ("bsconvnet --data digits.npz", "on other data"),
        ("bsconvnet --only this", "no part 'this'"),
        ("cwnl --data tiny.npz", "28 x 28"),
    ]:
        assert reproduce(arguments) == 2 and message in capsys.readouterr().err


@given(st.sampled_from(RATES), st.sampled_from(RATES))
def test_the_search_walks_to_the_best_rate(best, first):
    tried = choose_rate(lambda rate: abs(np.log(rate / best)), first, most=len(RATES))
    assert next(iter(tried)) == best
    assert len(tried) <= abs(RATES.index(best) - RATES.index(first)) + 3


def test_the_search_climbs_off_a_plateau_and_retreats_from_divergence():
    assert next(iter(choose_rate(lambda rate: 0.9 - (rate == 1), 0.03, most=5))) == 1
    assert next(iter(choose_rate(lambda rate: np.inf if rate > 0.01 else 0.5, 0.1, most=4))) == 0.01


def test_verdicts_follow_the_numbers():
    test = {
        "bsconvnet": [0.60, 0.61, 0.62],
        "ordinary-max-pool": [0.70, 0.71, 0.72],
        "bsconvnet-few": [0.40, 0.41, 0.42],
        "5x5-few": [0.30, 0.31, 0.32],
        "equal-kernels": [0.70, 0.71, 0.72],
        "adam": [0.59, 0.61, 0.62],
        "5x5": [0.50, 0.51, 0.52],
        "no-batch-norm": [0.1, 0.1, 0.1],
        "no-batch-norm-tuned": [0.1, 0.1, 0.5],
        "no-negation": [0.1, 0.2, 0.3],
    }
    train = dict.fromkeys(test, (0.9, 0.9, 0.9))
    verdicts = {claim[:6]: verdict for claim, _, verdict in _claims(train, test, chance=0.1)}
    assert verdicts == {
        "2. BSc": "does not hold",
        "3. It ": "unclear",
        "4. It ": "holds",
        "From t": "holds",
        "5 x 5 ": "holds",
        "Equal ": "holds",
        "Separa": "holds",
        "SGD be": "unclear",
    }


def test_a_baseline_ends_with_its_best_weights_even_if_resumed(tmp_path, monkeypatch):
    monkeypatch.setattr("scratchnet.training.record.CHECKPOINT_SECONDS", 0)
    dataset, settings = (
        data.resolve("digits.npz"),
        Settings("dense-warp", "", cases=2, steps=24, lr=0.01),
    )
    whole, broken = (Study(tmp_path / name, "", "", dataset, False) for name in "ab")
    excesses = [row["validation_excess"] for row in whole.train(settings)["history"]]
    assert np.argmin(excesses) < 19  # two cases are soon overfitted
    bce, floor = warp_scores(whole.model(settings), WarpJob(settings, dataset).task.validation)
    assert bce - floor == pytest.approx(min(excesses))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def stop_at_20(cases, size, step, seed):
            if step == 20:
                raise KeyboardInterrupt
            return batch(cases, size, step, seed)

        batch = Cases.batch
        patch.setattr(Cases, "batch", stop_at_20)
        broken.train(settings)
    assert_same(*(each.model(settings).params.values() for each in (whole, broken)), 0)


@pytest.mark.parametrize("name", ["dense-warp", "conv-warp"])
def test_train_takes_the_baselines(name, tmp_path):
    assert main(["train", name, "--data", "digits.npz", "--cases", "70", "--steps", "2"]) == 0
    metrics = json.loads((tmp_path / f"runs/{name}/metrics.json").read_text())
    assert (metrics["train_cases"], metrics["parameters"]) == (
        70,
        {"d": 222_896, "c": 217_409}[name[0]],
    )


def test_the_autoencoders_gradients(backend):
    model = models.conv_warp()
    encoder = layers.Sequential(layers.AvgPool(14), layers.Reshape([-1]), layers.Dense(4, 2, rng=0))
    small = models.WarpAutoencoder(encoder, model.controls, layers.Dense(6, 3, rng=1))
    assert_gradients(check_layer(small, [upstream((2, 1, 28, 28), float), upstream((2, 4), float)]))


@pytest.mark.parametrize("kind", [straighten.Straightener, straighten.SpatialTransformer])
def test_the_straighteners_gradients(kind):
    rng, images = np.random.default_rng(0), data.load("digits").train.images[:2].astype(float)
    model = kind(straighten.locator(rng), layers.Dense(121, 3, rng=rng))
    model.warper.astype("float64")
    np.testing.assert_allclose(model.locator.predict(images), 2 * [[0, 1, 0, 0]], atol=1e-6)
    model.astype("float64").params["locator.4.w"] += rng.normal(0, 0.1, (64, 4))
    y, cache = model.forward(images)
    for name, grad in model.backward(upstream(y.shape, float), cache)[1].items():
        direction, sides = rng.normal(size=grad.shape), []
        for nudge in 1e-6, -2e-6, 1e-6:
            model.params[name] += nudge * direction
            sides.append((model.infer(images) * upstream(y.shape, float)).sum())
        assert (sides[0] - sides[1]) / 2e-6 == pytest.approx((grad * direction).sum(), rel=1e-5)


def test_the_other_warps():
    image, y_x = data.load("digits").train.images[:1], np.indices((28, 28)) - 13.5
    np.testing.assert_allclose(swirl(image, [[0, 1, 2, -1]]), image, atol=1e-6)
    ramp = (y_x[1] / 28 + 0.5)[None, None]
    twisted, turned = swirl(ramp, [[45, 1, 0, 0]])[0, 0], warp(ramp, [[90, 1, 0, 0]])[0, 0]
    np.testing.assert_allclose(twisted[13:15, 13:15], turned[13:15, 13:15], atol=1e-3)
    np.testing.assert_allclose(twisted[1, 1], ramp[0, 0, 1, 1], atol=1e-2)
    controls = [[20, 1.1, 1, 2]]
    np.testing.assert_allclose(
        warp(image, controls, 55)[..., ::2, ::2], warp(image, controls), atol=1e-6
    )


def test_more_cases_than_digits_never_borrow_a_validation_digit():
    images = np.arange(1, 11, dtype="f").reshape(10, 1, 1, 1)
    task = warp_task(images[:8], images[8:], cases=20, validation_cases=3)
    train, validation = (set(cases.images.ravel()) for cases in task[:2])
    assert len(train) == 5 and not train & validation and len(task.train.controls) == 20


def test_a_saved_straightener_still_has_the_trained_warper():
    model = straighten.Straightener(
        straighten.locator(np.random.default_rng(0)), layers.Dense(121, 3)
    )
    scratchnet.save(model, "model.npz")
    image = data.load("digits").train.images[:1]
    assert_same([scratchnet.load("model.npz").predict(image)], [model.predict(image)], 0)
