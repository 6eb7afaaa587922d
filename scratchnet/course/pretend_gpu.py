"""Just enough of a pretend CuPy to check the exercise backend_neutral without a GPU."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

MIXED = "A NumPy array meets a GPU array here. Make every new array with xp = array_module(...)."


class DeviceArray(NDArrayOperatorsMixin):
    """Acts as the NumPy array inside it, but neither turns into one nor mixes with one."""

    def __init__(self, array: Any) -> None:
        self._array = np.asarray(array)

    def get(self) -> np.ndarray:
        return self._array.copy()

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError(MIXED)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        return _on_device(getattr(ufunc, method), *args, **options)

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        return _on_device(function, *args, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._array, name)
        return functools.partial(_on_device, value) if callable(value) else _wrap(value)

    def __getitem__(self, index: Any) -> Any:
        return _wrap(self._array[_unwrap(index, strict=False)])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[_unwrap(index, strict=False)] = _unwrap(value)

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self._array)

    def __float__(self) -> float:
        return float(self._array)


class _Namespace(ModuleType):
    ndarray = DeviceArray

    def __getattr__(self, name: str) -> Any:
        value = getattr(np, name)
        if name in ("array", "asarray"):  # the way onto the device
            return lambda a, *args, **options: _wrap(value(_unwrap(a, False), *args, **options))
        is_function = callable(value) and not isinstance(value, type)
        return functools.partial(_on_device, value) if is_function else value


def on_backend(function: Callable[..., Any], backend: str, *args: Any) -> tuple[Any, str, str]:
    """Call a function with its arrays on "numpy" or "cupy": its result, backend and dtype."""
    if backend == "numpy":
        result = function(*args)
    else:
        real, sys.modules["cupy"] = sys.modules.get("cupy"), _Namespace("cupy")
        try:
            result = function(*_wrap(args))
        finally:
            del sys.modules["cupy"]
            if real is not None:
                sys.modules["cupy"] = real
    where = "cupy" if isinstance(result, DeviceArray) else "numpy"
    return _unwrap(result, strict=False), where, str(getattr(result, "dtype", None))


def _on_device(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    return _wrap(function(*_unwrap(args), **{k: _unwrap(v) for k, v in options.items()}))


def _wrap(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_wrap, value))
    return DeviceArray(value) if isinstance(value, np.ndarray) else value


def _unwrap(value: Any, strict: bool = True) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_unwrap(part, strict) for part in value)
    if strict and isinstance(value, np.ndarray):
        raise TypeError(MIXED)
    return value._array if isinstance(value, DeviceArray) else value
