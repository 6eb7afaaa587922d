"""The gradient of a loss, on one batch or on a whole training set."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from scratchnet import expect
from scratchnet.backend import Array, to_backend
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads

Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]


def batch_gradient(
    model: Layer, loss: Loss, inputs: Sequence[Array], targets: Array, **options: Any
) -> tuple[float, Grads]:
    """Forward, loss, backward. The arrays are moved to the model's backend."""
    backend = model.backend
    y, cache = model.forward(*(to_backend(array, backend) for array in inputs), **options)
    value, dy = loss(y, to_backend(targets, backend))
    _, grads = model.backward(dy, cache, input_grad=False)
    return float(value), grads


def full_batch_gradient(
    model: Layer,
    loss: Loss,
    inputs: Sequence[Array],
    targets: Array,
    chunk: int = 4,
    **per_case: Array,
) -> tuple[float, Grads]:
    """The mean loss over all the cases and its gradient, in the memory that `chunk` cases need.

    A mean over cases is the weighted mean of the chunks' means, so this is exact unless the model
    mixes cases: batch norm takes its statistics from each chunk. `per_case` holds options of the
    model's `forward` that have a row for each case.
    """
    n = len(targets)
    expect.counts(chunk=chunk, **{"the number of cases": n})
    for position, array in enumerate(inputs, start=1):
        expect.shape(f"input {position}", array, n, *array.shape[1:])
    mean_loss, total = 0.0, dict.fromkeys(model.params, 0.0)
    for start in range(0, n, chunk):
        cases = slice(start, start + chunk)
        options = {name: array[cases] for name, array in per_case.items()}
        value, grads = batch_gradient(
            model, loss, [x[cases] for x in inputs], targets[cases], **options
        )
        share = len(targets[cases]) / n
        mean_loss += share * value
        total = {name: total[name] + share * grads[name] for name in total}
    return mean_loss, total
