"""The switch between NumPy and CuPy. No other module knows that CuPy exists."""

import os
import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from scratchnet.errors import BackendError

Array: TypeAlias = Any
"""A NumPy or a CuPy array. The two share an interface but no base class."""

BACKENDS = ("numpy", "cupy")

_current = os.environ.get("SCRATCHNET_BACKEND") or "numpy"


def set_backend(name: str) -> None:
    """Choose where new models and batches go: "numpy" (CPU) or "cupy" (NVIDIA GPU)."""
    global _current
    _module_named(name)
    _current = name


def get_backend() -> str:
    """The name of the backend that new models and batches go to."""
    return _current


def backend_of(array: Array) -> str:
    """The name of the backend that holds `array`."""
    cupy = sys.modules.get("cupy")  # if it was never imported, it made no array
    return "cupy" if cupy is not None and isinstance(array, cupy.ndarray) else "numpy"


def array_module(array: Array) -> ModuleType:
    """`numpy` or `cupy`, whichever holds `array`. By convention the result is called `xp`."""
    return sys.modules[backend_of(array)]


def to_host(array: Array) -> np.ndarray:
    """`array` as a NumPy array. Copies only if it is on the GPU."""
    return array.get() if backend_of(array) == "cupy" else np.asarray(array)


def to_backend(array: Array, name: str | None = None) -> Array:
    """`array` on the named backend, by default the current one. Copies only if it has to."""
    name = name or _current
    return to_host(array) if name == "numpy" else _module_named(name).asarray(array)


def synchronize() -> None:
    """Wait for the GPU to finish its queue. Call this before reading a clock."""
    if _current == "cupy":
        _module_named("cupy").cuda.Device().synchronize()


def choose_gpu(number: int) -> None:
    """Make this process use the machine's GPU of that number, counting round if it has fewer."""
    if _current == "cupy":
        cuda = _module_named("cupy").cuda
        cuda.Device(number % cuda.runtime.getDeviceCount()).use()


def gpu_name() -> str:
    """The card that CuPy would use."""
    cuda = _module_named("cupy").cuda
    return str(cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode())


def _module_named(name: str) -> ModuleType:
    if name not in BACKENDS:
        raise BackendError(f"Unknown backend {name!r}. Choose 'numpy' or 'cupy'.")
    if name == "numpy":
        return np
    try:
        import cupy
    except ImportError as error:
        raise BackendError(
            "The cupy backend needs CuPy, which is not installed. On a machine with an NVIDIA GPU,"
            ' run: pip install "cupy-cuda12x[ctk]" (for CUDA 13: "cupy-cuda13x[ctk]").'
            " To stay on the CPU, use the numpy backend."
        ) from error
    if not cupy.cuda.is_available():
        raise BackendError(
            "CuPy is installed but finds no GPU. Check that nvidia-smi lists one and that the"
            " driver is new enough for your CuPy. To stay on the CPU, use the numpy backend."
        )
    return cupy
