"""The shipped models' published results.

CIFAR-10 cannot be had offline. So the BSconvnet is held to the answers that the weights which
scored 76.0% give on drawn pictures, and is scored itself only where the data is at hand.
"""

import os

import numpy as np
import pytest

import scratchnet
from scratchnet import data, layers, models, ops, optim, to_backend, to_host
from scratchnet.data.warp import entropy_floor, warp_cases
from scratchnet.errors import InputError
from scratchnet.training import batch_gradient
from tests.twins import assert_same

SKY, SEA, GRASS = (0.5, 0.7, 0.95), (0.1, 0.25, 0.5), (0.3, 0.5, 0.15)
WHITE, BROWN, RED = (0.9, 0.9, 0.9), (0.45, 0.3, 0.15), (0.8, 0.1, 0.1)


def scenes():
    """16 pictures, enough for the fused path: an ellipse before two bands of rippled colour."""
    row, column = np.mgrid[:32, :32]
    pictures = []
    for above, below in (SKY, SKY), (SKY, SEA), (GRASS, GRASS), (WHITE, BROWN):
        for colour, height, width in (WHITE, 3, 12), (BROWN, 9, 5), (RED, 6, 13), (BROWN, 12, 12):
            inside = ((row - 17) / height) ** 2 + ((column - 16) / width) ** 2 < 1
            ground = np.where(row[..., None] < 19, above, below)
            ripple = 0.05 * np.sin(row * column)[..., None]
            pictures.append(np.where(inside[..., None], colour, ground) + ripple)
    return np.float32(pictures).transpose(0, 3, 1, 2)


def test_the_bsconvnet_answers_as_the_weights_that_were_scored(backend):
    model = scratchnet.pretrained("bsconvnet")
    assert (model.n_params, model.backend) == (34_954, backend)
    assert all(float(p.min()) >= 0 for name, p in model.params.items() if "nonneg" in name)
    p = model.predict(scenes())
    assert " ".join(model.class_names[k] for k in p.argmax(axis=1)) == (
        "ship bird ship frog ship ship ship ship airplane deer ship deer airplane truck ship frog"
    )
    then = [
        [0.896, 0.784, 0.928, 0.949, 0.917, 0.843, 0.998, 0.674],
        [0.819, 0.891, 0.355, 0.637, 0.534, 0.446, 0.906, 0.784],
    ]
    assert p.max(axis=1) == pytest.approx(np.ravel(then), abs=2e-3)


def test_the_bsconvnet_of_the_papers_recipe_answers_as_the_weights_that_were_scored(backend):
    model = scratchnet.pretrained("bsconvnet-paper")
    p = model.predict(scenes()[:4])
    names = [model.class_names[k] for k in p.argmax(axis=1)]
    assert names == ["ship", "bird", "ship", "cat"]
    assert p.max(axis=1) == pytest.approx([0.203, 0.232, 0.232, 0.202], abs=2e-3)


@pytest.mark.skipif("CIFAR10" not in os.environ, reason="set CIFAR10 to the data's folder")
@pytest.mark.parametrize(("name", "score"), [("bsconvnet", 0.76), ("bsconvnet-paper", 0.691)])
def test_the_bsconvnets_score_as_published(name, score):
    test = data.load("cifar10", os.environ["CIFAR10"]).test
    guesses = scratchnet.pretrained(name).predict(test.images).argmax(axis=1)
    assert (guesses == test.labels).mean() > score - 0.01


def test_the_cwnl_warps_unseen_digits(backend):
    model, cases = (
        scratchnet.pretrained("cwnl"),
        warp_cases(data.load("digits").test.images[:16], 1),
    )
    logits = to_host(model.infer(*map(to_backend, cases[:2])))
    excess = ops.binary_cross_entropy(logits, cases.targets)[0] - entropy_floor(cases.targets)
    assert 0 < excess < 0.013  # the published figure, on 10,000 digits, is 0.0104
    assert model.drawing_at(4, 5).predict(*cases[:2]).shape == (16, 1, 4, 5)


def test_the_cwnl_that_rprop_trained_warps_unseen_digits(backend):
    cases = warp_cases(data.load("digits").test.images[:16], 1)
    logits = to_host(scratchnet.pretrained("cwnl-paper").infer(*map(to_backend, cases[:2])))
    excess = ops.binary_cross_entropy(logits, cases.targets)[0] - entropy_floor(cases.targets)
    assert 0.02 < excess < 0.03  # the published figure, on 1,000 digits, is 0.0261


def test_training_the_head_leaves_the_frozen_body_as_it_was(backend):
    model, x = scratchnet.pretrained("bsconvnet"), scenes()
    optimizer = optim.SGD(model, 0.01, momentum=0.9, weight_decay=0.1)
    body = layers.Sequential(*model.layers[:-1]).freeze()
    before, logits = body.predict(x), to_host(model.infer(to_backend(x)))
    losses = []
    for _ in range(3):
        loss, grads = batch_gradient(model, ops.softmax_cross_entropy, [x], np.arange(16) % 10)
        optimizer.step(grads)
        losses.append(loss)
    assert_same([body.predict(x)], [before], 0)
    assert losses[0] == pytest.approx(ops.softmax_cross_entropy(logits, np.arange(16) % 10)[0])
    assert losses[2] < losses[0]


def test_one_images_saliency(backend):
    model, x = scratchnet.pretrained("bsconvnet").astype("float64"), scenes()[:1].astype(float)
    with scratchnet.evaluating():
        _, cache = model.forward(to_backend(x))
    dx, _ = model.backward(to_backend(np.eye(10)[:1]), cache)
    nudge = 1e-8 * np.random.default_rng(0).normal(size=x.shape)
    up, down = (float(model.infer(to_backend(x + way * nudge))[0, 0]) for way in (1, -1))
    assert (to_host(dx) * nudge).sum() == pytest.approx((up - down) / 2, rel=1e-4, abs=0)


def test_eight_bit_pixels_are_refused_before_they_reach_the_statistics(backend):
    model = scratchnet.pretrained("bsconvnet")
    before = [to_host(array).copy() for array in model.state.values()]
    with pytest.raises(InputError, match="Divide 8-bit images by 255"):
        model.forward(to_backend(255 * scenes()))
    assert_same(map(to_host, model.state.values()), before, 0)


def test_centred_pixels_are_refused_and_a_little_noise_is_not():
    digit, still = data.load("digits").test.images[:1], [[0, 1, 0, 0]]
    with pytest.raises(InputError, match="do not centre"):
        scratchnet.pretrained("bsconvnet").predict(2 * scenes() - 1)
    with pytest.raises(InputError, match="do not centre"):
        scratchnet.pretrained("cwnl").predict(2 * digit - 1, still)
    noisy = digit + np.random.default_rng(0).normal(0, 0.08, digit.shape)
    assert abs(scratchnet.pretrained("cwnl").predict(noisy, still) - digit).mean() < 0.05


@pytest.mark.parametrize("build", [lambda: scratchnet.pretrained("cwnl"), models.dense_warp])
@pytest.mark.parametrize(
    ("controls", "name"),
    [([90, 1, 0, 0], "angle"), ([0, 0, 0, 0], "scale"), ([0, 1, 0, -20], "shift y")],
)
def test_controls_far_outside_their_range_are_refused(build, controls, name):
    images = np.zeros((2, 1, 28, 28))
    with pytest.raises(InputError, match=f"Expected the {name} to lie between"):
        build().predict(images, [[0, 1, 0, 0], controls])
    assert build().predict(images, [[50, 1.3, 4, 4], [-60, 0.6, -9, 9]]).shape == images.shape
