"""The stand-in is only worth having if it refuses what CuPy refuses, and agrees elsewhere."""

import copy
import socket
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import scratchnet
from scratchnet.backend import backend_of, synchronize
from tests.offline import guard_connect, guard_lookup
from tests.standin import cupy as xp

HOST = np.arange(6, dtype=np.float32).reshape(2, 3)


def execute(code):
    """Run a line in which `a` is a device array and `h` the same values on the host."""
    exec(code, {"xp": xp, "np": np, "a": xp.asarray(HOST), "h": HOST.copy()})


REFUSALS = {
    TypeError: """a + h; h + a; h @ a.T; a += h; h += a; a == h; a * [1, 2, 3]; xp.maximum(a, h)
        xp.add(a, a, out=h); xp.concatenate([a, h]); xp.where(a > 0, a, h); xp.dot(a, h.T)
        xp.einsum('ij,ij', a, h); xp.sum(h); xp.sum([1, 2]); xp.prod(a.shape); xp.copyto(a, h)
        np.asarray(a); np.array([a, a]); np.exp(a); np.sum(a); np.stack([a]); h[...] = a
        h[xp.arange(2)]; hash(a.sum()); round(a.sum()); range(a.argmax()); float(a[0, :1])
        xp.exp(a, where=a > 0); a.sum(where=a > 0); xp.max(a, initial=0); xp.clip(a, 0)
        xp.einsum('ij->ij', a, out=a); xp.take_along_axis(a, a.argsort()); xp.sort(a, stable=True)
        xp.take(a, [0], mode='clip'); xp.subtract.at(a, [0], 1); xp.count_nonzero(a, keepdims=1)
        xp.lib.stride_tricks.as_strided(a, (1,), (4,), writeable=False)""",
    ValueError: """a[...] = h; a[0] = [1, 2, 3]; a.ravel()[1:] = a.ravel()[:-1]
        xp.pad(a, 1, 'median'); xp.asarray(['one'])
        xp.lib.stride_tricks.sliding_window_view(a, (2, 1), (1, 0))""",
    AttributeError: """xp.errstate; xp.seterr; xp.nditer; xp.ndenumerate; xp.insert; xp.block
        xp.vecdot; xp.linalg.vector_norm; a.setflags""",
    NotImplementedError: """xp.maximum.reduce(a)
        xp.lib.stride_tricks.sliding_window_view(a, (1, 1), writeable=True)""",
    IndexError: "a[2]; a[0, 0, [0]]",
}


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (error, code.strip())
        for error, lines in REFUSALS.items()
        for code in lines.replace("\n", ";").split(";")
    ],
)
def test_refuses(error, code):
    with pytest.raises(error):
        execute(code)


@pytest.mark.parametrize(
    "code",
    [
        "np.float32(2) * a - 1 / (a + 1) ** 2",
        "a @ a.T",
        "a.sum()",
        "a[1, 2]",
        "a.mean(axis=0, dtype='float64', keepdims=True)",
        "xp.where(a > 2, a, 0)",
        "xp.einsum('ij,kj->ik', a, a)",
        "xp.stack(xp.split(a, [1], axis=0))",
        "xp.asarray([a[0], a[1]])",
        "xp.pad(a, ((1, 0), (0, 2)), constant_values=7)",
        "xp.take_along_axis(a, a.argmax(axis=1, keepdims=True), axis=1)",
        "xp.lib.stride_tricks.sliding_window_view(a, (2, 2), (0, 1))",
        "xp.linalg.norm(a)",
        "xp.add.reduceat(a, [0, 2], axis=1)",
        "a[np.array([1, 0]), [2, 2]]",
        "a[a > 2]",
    ],
)
def test_agrees_with_numpy_and_stays_on_the_device(code):
    got = eval(code, {"xp": xp, "np": np, "a": xp.asarray(HOST)})
    want = np.asarray(eval(code, {"xp": np, "np": np, "a": HOST}))
    np.testing.assert_array_equal(got.get(), want, strict=True)


@given(st.data(), hnp.array_shapes(max_dims=4))
def test_indexing_agrees_with_numpy(data, shape):
    host = np.arange(np.prod(shape)).reshape(shape)
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True) | hnp.integer_array_indices(shape))
    np.testing.assert_array_equal(xp.asarray(host)[key].get(), host[key], strict=True)


def test_index_arrays_wrap_around():
    a = xp.asarray(HOST)
    assert a[..., None, xp.asarray([4])].tolist() == [[[1]], [[4]]]
    assert xp.take(a, xp.asarray([7])).tolist() == [1]
    xp.add.at(a, (xp.asarray([2, 0]), xp.asarray([0, 3])), 5)
    assert a[0, 0].item() == 10


def test_writing_in_place_reaches_views_but_not_copies():
    host = HOST.copy()
    a = xp.asarray(host)
    row, twin, fetched = a[1], copy.deepcopy({"a": a, "same": a}), a.get()
    assert xp.multiply(a, 2, out=a) is a
    a[1] += 1
    assert row.tolist() == [7, 9, 11]
    assert twin["a"] is twin["same"]
    assert twin["a"].tolist() == fetched.tolist() == host.tolist() == HOST.tolist()


def test_no_warnings_and_no_clean_memory():
    assert xp.isinf(xp.ones(1) / 0).all()
    assert xp.isnan(xp.empty(3)).all()


def test_counts(standin):
    scratchnet.set_backend("cupy")
    a = scratchnet.to_backend(HOST)
    total = (a.T.reshape(-1)[1:] * 2).sum()
    expected = {"calls": 2, "uploads": 1, "downloads": 0, "syncs": 0}
    assert vars(standin.counts) == expected | {"values_up": 6, "values_down": 0}
    assert float(total) == 30
    assert total > 0
    a[a > 1]
    synchronize()
    assert (standin.counts.downloads, standin.counts.syncs) == (2, 4)


def test_backend_fixture(backend):
    assert backend_of(scratchnet.to_backend(HOST)) == backend


def test_offers_nothing_that_cupy_lacks():
    cupy = pytest.importorskip("cupy", minversion="14")  # needs no GPU
    pairs = [(xp, cupy), (xp.ndarray, cupy.ndarray), (xp.linalg, cupy.linalg)]
    extra = {name for ours, real in pairs for name in vars(ours) if not hasattr(real, name)}
    assert {name for name in extra if not name.startswith("_")} == {"counts"}


@pytest.mark.parametrize("host", ["example.invalid", "192.0.2.1"])
def test_network_guard(host):
    """The guards wrap recorders here, so no socket is opened."""
    seen = []
    connect = guard_connect(lambda sock, address: seen.append(address[0]))
    lookup = guard_lookup(seen.append)
    sock = SimpleNamespace(family=socket.AF_INET)
    with pytest.raises(pytest.fail.Exception, match=host):
        connect(sock, (host, 80))
    with pytest.raises(pytest.fail.Exception, match=host):
        lookup(host)
    connect(sock, ("127.0.0.1", 80))
    lookup("localhost")
    assert seen == ["127.0.0.1", "localhost"]
