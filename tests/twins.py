"""Running an op's plain form, its tuned form and PyTorch on the same arguments."""

import numpy as np
import pytest

from scratchnet import to_backend, to_host
from scratchnet.fast.layout import cases_first, cases_last


def tree(function, value):
    """Apply `function` to every array in nested lists and tuples."""
    if isinstance(value, list | tuple):
        return type(value)(tree(function, item) for item in value)
    return function(value) if hasattr(value, "dtype") else value


def leaves(value):
    found = []
    tree(found.append, value)
    return found


def as_a_tuned_op_leaves_it(array):
    return cases_first(cases_last(array)) if array.ndim == 4 else array


def upstream(shape, dtype):
    return np.random.default_rng(1).standard_normal(shape).astype(dtype)


def run_pair(module, name, args, layout=lambda array: array):
    """[y, *gradients] on the host, having checked that no argument changed."""
    given = tree(lambda array: to_backend(layout(array.copy())), args)
    y, cache = getattr(module, f"{name}_forward")(*given)
    dy = to_backend(layout(upstream(y.shape, y.dtype)))
    results = leaves([y, getattr(module, f"{name}_backward")(dy, cache)])
    after, before = leaves([given, dy]), leaves([args, upstream(y.shape, y.dtype)])
    for changed, original in zip(after, before, strict=True):
        np.testing.assert_array_equal(to_host(changed), original)
    assert {result.dtype for result in results} == {
        a.dtype for a in leaves(args) if a.dtype.kind == "f"
    }
    return [to_host(result) for result in results]


def run_torch(function, arrays):
    """[y, *gradients] by autograd. `function` takes torch and then the tensors."""
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)  # on arrays this small, its threads only wait for each other
    tensors = tree(lambda array: torch.tensor(array, requires_grad=True), list(arrays))
    y = function(torch, *tensors)
    dy = torch.tensor(upstream(y.shape, arrays[0].dtype))
    grads = torch.autograd.grad(y, leaves(tensors), dy, materialize_grads=True)
    return [result.detach().numpy() for result in (y, *grads)]


def assert_same(ours, theirs, tolerance=1e-10):
    for mine, other in zip(ours, theirs, strict=True):
        assert mine.shape == other.shape
        scale = max(np.abs(other).max(initial=0), 1)
        np.testing.assert_allclose(mine, other, rtol=0, atol=tolerance * scale, equal_nan=False)


def both_passes(model, *inputs):
    y, cache = model.forward(*map(to_backend, inputs))
    dx, grads = model.backward(to_backend(upstream(y.shape, y.dtype)), cache)
    return [to_host(array) for array in leaves([y, dx, *grads.values()])]
