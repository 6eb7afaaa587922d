import copy

import numpy as np
import pytest

import scratchnet
from scratchnet import assert_gradients, check_layer, layers, models, ops, to_backend, to_host
from scratchnet.errors import InputError
from scratchnet.training import full_batch_gradient
from tests.twins import assert_same, tree, upstream


def every_image_layer():
    rng = np.random.default_rng(0)
    return layers.Sequential(
        layers.Standardise([0.5, 0.1], [2, 3]),
        layers.Conv2D(2, 2, (3, 2), padding="same", rng=rng),
        layers.ELU(),
        layers.BatchNorm(2),
        layers.AvgPool(2),
        layers.ConvTranspose2D(2, 2, 3, 2, "same", rng=rng),
        layers.Tanh(),
        layers.BSConv2D(2, 2, (1, 3), padding=(0, 1), rng=rng),
        layers.BSMaxPool(2),
        layers.MaxPool((1, 2)),
        layers.Shift(),
        layers.Reshape([-1]),
        layers.BSDense(8, 3, rng=rng),
        layers.ReLU(),
        layers.Dense(3, 2, rng=rng),
        layers.Sigmoid(),
    )


def test_a_chain_of_every_layer(backend, monkeypatch):
    monkeypatch.setattr("scratchnet.fast.conv.FEWEST_CASES", 1)
    assert_gradients(check_layer(every_image_layer(), to_backend(upstream((2, 2, 4, 4), float))))


def test_a_layer_used_twice_has_one_set_of_weights(backend):
    dense = layers.Dense(3, 3, rng=0)
    model = layers.Sequential(dense, layers.Tanh(), layers.Sequential(dense))
    assert list(model.params) == list(copy.deepcopy(model).params) == ["0.w", "0.b"]
    assert_gradients(check_layer(model, to_backend(upstream((2, 3), float))))


def test_skipping_the_input_gradient_changes_no_other(backend):
    model = every_image_layer()
    y, cache = model.forward(to_backend(upstream((16, 2, 4, 4), "f")))
    (_, grads), (dx, same) = model.backward(y, cache), model.backward(y, cache, input_grad=False)
    assert dx is None and list(same) == list(model.params)
    assert_same(map(to_host, same.values()), map(to_host, grads.values()), 0)


@pytest.mark.parametrize("shape", [(5, 3), (5, 3, 2, 4)])
def test_running_statistics_follow_pytorch(backend, shape):
    torch = pytest.importorskip("torch")
    ours = layers.BatchNorm(3, dtype="float64")
    theirs = (torch.nn.BatchNorm1d if len(shape) == 2 else torch.nn.BatchNorm2d)(3).double()
    for x in 2 + 3 * upstream((4, *shape), float):
        ours.forward(to_backend(x))
        theirs(torch.tensor(x))
    for _ in range(2):  # predicting must not move them
        assert_same(
            [ours.predict(x, batch_size=2)], [theirs.eval()(torch.tensor(x)).detach().numpy()]
        )


def test_chunks_of_uneven_size_give_the_full_batch_gradient(backend):
    model = layers.Dense(3, 4, rng=0, dtype="float64")
    x, labels = upstream((7, 3), float), np.arange(7) % 4
    whole, chunked = (
        full_batch_gradient(model, ops.softmax_cross_entropy, [x], labels, chunk)
        for chunk in (7, 3)
    )
    assert chunked[0] == pytest.approx(whole[0])
    assert_same(map(to_host, chunked[1].values()), map(to_host, whole[1].values()))


def test_assigning_to_params_reaches_the_layer():
    model = layers.Sequential(layers.Dense(2, 1))
    model.params["0.w"] = np.float32([[2], [3]])
    assert model.predict([[1, 1]]).tolist() == [[5]]


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((2, 28, 28)), r"shape \(N, 1, 28, 28\)"),
        (np.full((2, 1, 28, 28), np.nan), "NaN"),
        (np.full((2, 1, 28, 28), 255, np.uint8), "Divide 8-bit images by 255"),
        (np.zeros((0, 1, 28, 28)), "one or more cases"),
    ],
)
def test_predict_refuses_bad_images(images, message):
    with pytest.raises(InputError, match=message):
        models.bsconvnet(image_shape=(1, 28, 28)).predict(images)
    with pytest.raises(InputError, match=message):
        models.cwnl_warp().predict(images, np.ones((len(images), 4)))


def test_a_seed_gives_the_same_model_on_both_backends(standin):
    x, on_host = upstream((2, 2, 4, 4), "f"), every_image_layer()
    scratchnet.set_backend("cupy")
    on_device = every_image_layer()
    assert (on_host.backend, on_device.backend) == ("numpy", "cupy")
    assert_same(tree(to_host, [*on_device.params.values()]), on_host.params.values(), 0)
    assert_same([on_device.predict(x)], [on_host.predict(x)], 1e-6)
    with pytest.raises(InputError, match="cupy backend but its input is on numpy"):
        on_device.forward(x)
    assert_same([on_device.to("numpy").forward(x)[0]], [on_host.forward(x)[0]], 0)
