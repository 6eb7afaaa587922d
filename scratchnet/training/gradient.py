"""A loss and its gradient, on one batch or on a whole training set."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from scratchnet import expect
from scratchnet.backend import Array, to_backend
from scratchnet.layers import Layer
from scratchnet.layers.base import Grads
from scratchnet.layers.modes import evaluating
from scratchnet.training.batches import Batch

Loss: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]

Metrics: TypeAlias = Mapping[str, Callable[[Array, Array], Any]]
"""By name, functions of the outputs and the targets that give a mean over the cases."""

Figures: TypeAlias = dict[str, float]
"""The mean "loss", and each of the metrics."""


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
    expect.counts(chunk=chunk, **{"the number of cases": len(targets)})
    for position, array in enumerate(inputs, start=1):
        expect.shape(f"input {position}", array, len(targets), *array.shape[1:])
    figures, grads = measure(model, loss, {}, Batch(inputs, targets, {}, per_case), chunk)
    return figures["loss"], grads


def measure(
    model: Layer, loss: Loss, metrics: Metrics, batch: Batch, chunk: int | None = None
) -> tuple[Figures, Grads]:
    """A batch's figures and gradient, taken `chunk` cases at a time."""
    figures: Figures = {}
    grads: Grads = {}

    def measuring_loss(y: Array, targets: Array) -> tuple[Array, Array]:
        value, dy = loss(y, targets := _like(y, targets))
        _add(figures, _figures(value, metrics, y, targets), len(targets) / batch.size)
        return value, dy

    for part in batch.chunks(chunk or batch.size):
        inputs, options = [*map(model.as_input, part.inputs)], {**part.options, **part.per_case}
        _, part_grads = batch_gradient(model, measuring_loss, inputs, part.targets, **options)
        if part.size == batch.size:
            return figures, part_grads
        _add(grads, part_grads, part.size / batch.size)
    return figures, model.gradients(grads)


def evaluate(model: Layer, loss: Loss, metrics: Metrics, batch: Batch, chunk: int = 128) -> Figures:
    """A batch's figures in evaluation mode."""
    figures: Figures = {}
    for part in batch.chunks(chunk):
        with evaluating():
            y = model.infer(*map(model.as_input, part.inputs))
        targets = _like(y, to_backend(part.targets, model.backend))
        _add(figures, _figures(loss(y, targets)[0], metrics, y, targets), part.size)
    return {name: total / batch.size for name, total in figures.items()}


def accuracy(logits: Array, labels: Array) -> float:
    """A metric: the share of the cases whose largest logit is their label's."""
    return int((logits.argmax(axis=-1) == labels).sum()) / labels.size


def _like(y: Array, targets: Array) -> Array:
    """Targets in the outputs' dtype, unless they are class numbers, which have an axis fewer."""
    labels = targets.dtype.kind != "f" and targets.shape != y.shape
    return targets if labels else targets.astype(y.dtype, copy=False)


def _figures(loss: Array, metrics: Metrics, y: Array, targets: Array) -> Figures:
    return {"loss": float(loss)} | {name: float(f(y, targets)) for name, f in metrics.items()}


def _add(totals: dict[str, Any], values: Mapping[str, Any], weight: float) -> None:
    for name, value in values.items():
        totals[name] = totals.get(name, 0.0) + weight * value
