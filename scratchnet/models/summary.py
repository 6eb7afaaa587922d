"""A printed table of a model's layers."""

import numpy as np

from scratchnet.layers import Layer, Sequential


def summary(model: Layer, input_shape: tuple[int, ...] | None = None) -> str:
    """A table of a chain's layers with their output shapes, or of any other model's parameters.

    `input_shape` is that of one case. A classifier knows its own.
    """
    input_shape = input_shape or model.config.get("image_shape")
    if isinstance(model, Sequential) and input_shape and not model.takes_signals:
        rows = [("Layer", "Output", "Parameters")]
        x = model.as_input(np.zeros((1, *input_shape), np.uint8))
        for layer in model.layers:
            x = layer.infer(x)
            rows.append((_title(layer), _shape(x.shape[1:]), f"{layer.n_params:,}"))
    else:
        rows = [("Array", "Shape", "Parameters")]
        rows += [(name, _shape(p.shape), f"{p.size:,}") for name, p in model.params.items()]
    rows.append(("Total", "", f"{model.n_params:,}"))
    left, middle = (max(len(row[k]) for row in rows) for k in (0, 1))
    lines = [f"{a:<{left}}  {b:>{middle}}  {c:>10}" for a, b, c in rows]
    rule = "-" * len(lines[0])
    return "\n".join([lines[0], rule, *lines[1:-1], rule, lines[-1]])


def _title(layer: Layer) -> str:
    details = [str(layer.config[k]) for k in ("kernel", "size", "amount") if k in layer.config]
    return " ".join([type(layer).__name__, *details])


def _shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
