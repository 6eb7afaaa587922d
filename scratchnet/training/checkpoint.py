"""Checkpoints: a saved model, plus everything else that the next training step depends on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from scratchnet.errors import CheckpointError
from scratchnet.layers import Layer
from scratchnet.optim import Optimizer
from scratchnet.training.archive import PathLike, open_archive, write_archive
from scratchnet.training.saving import describe, fill


def save_checkpoint(
    path: PathLike,
    model: Layer,
    optimizer: Optimizer,
    rng: np.random.Generator,
    notes: Mapping[str, Any] | None = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Save the three, and `notes`: anything of your own that JSON can hold, and `extra` arrays."""
    header, arrays = _describe(model, optimizer)
    arrays |= extra or {}
    header["optimizer"] = {"kind": type(optimizer).__name__, "steps": optimizer.steps}
    write_archive(path, header | {"rng": rng.bit_generator.state, "notes": notes or {}}, arrays)


def restore_checkpoint(
    path: PathLike, model: Layer, optimizer: Optimizer, rng: np.random.Generator
) -> dict[str, Any]:
    """Put a checkpoint back into the three, built as they first were. Returns the notes."""
    with open_archive(path) as (header, arrays):
        if "optimizer" not in header:
            raise CheckpointError(f"{path} holds a model only. Open it with scratchnet.load.")
        kind, (expected_header, expected) = header["optimizer"]["kind"], _describe(model, optimizer)
        if kind != type(optimizer).__name__:
            raise CheckpointError(f"{path} was trained by {kind}, not {type(optimizer).__name__}.")
        fits = _shapes(arrays).items() >= _shapes(expected).items()
        if header["model"] != expected_header["model"] or not fits:
            raise CheckpointError(f"{path} holds another model than the one to be restored.")
        for name, w in model.params.items():
            if (stored := arrays[f"params/{name}"].dtype) != w.dtype:
                raise CheckpointError(
                    f"{path} holds a {stored} model, but the one to be restored is {w.dtype}."
                    f" Convert it with .astype('{stored}') before making its optimiser."
                )
        rng.bit_generator.state = header["rng"]
        fill(model, arrays)
        optimizer.steps = int(header["optimizer"]["steps"])
        for name, state in optimizer.state.items():
            state.update({slot: arrays[f"optimizer/{name}/{slot}"] for slot in state})
        return dict(header["notes"])


def _describe(model: Layer, optimizer: Optimizer) -> tuple[dict[str, Any], dict[str, Any]]:
    header, arrays = describe(model)
    for name, state in optimizer.state.items():
        arrays |= {f"optimizer/{name}/{slot}": array for slot, array in state.items()}
    return header, arrays


def _shapes(arrays: Mapping[str, Any]) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in arrays.items()}
