"""What Python 2, NumPy 1, pandas 1 and scikit-learn 0 had, when much coursework was written."""

import builtins
import functools
import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

import numpy as np

from scratchnet.gradcheck.student.standins import after_import

RETIRED = {
    **{"float": float, "int": int, "object": object, "str": str, "complex": complex},
    **{"Inf": np.inf, "infty": np.inf, "NaN": np.nan, "NINF": -np.inf, "float_": np.float64},
    **{"Infinity": np.inf, "PINF": np.inf, "NAN": np.nan, "alltrue": np.all, "sometrue": np.any},
    "longfloat": np.float64,
    **{"mat": np.asmatrix, "product": np.prod, "round_": np.round, "row_stack": np.vstack},
}
RENAMED = {"sklearn.cross_validation": "sklearn.model_selection"}
"""Modules, each with the one that has its functions now."""


def asfarray(values: Any, dtype: Any = float) -> np.ndarray:
    return np.asarray(values, dtype)


def asscalar(array: Any) -> Any:
    return array.item()


asfarray.__module__ = asscalar.__module__ = "numpy"  # so that they are recorded as its functions
_LACKING = {
    name: value
    for name, value in (RETIRED | {"asfarray": asfarray, "asscalar": asscalar}).items()
    if name not in vars(np)
}


def _take_sparse(preprocessing: ModuleType) -> None:
    """OneHotEncoder's `sparse` is now called `sparse_output`."""
    make = preprocessing.OneHotEncoder.__init__

    @functools.wraps(make)
    def made(self: object, **options: Any) -> None:
        make(self, **{"sparse_output" if k == "sparse" else k: v for k, v in options.items()})

    if "sparse" not in inspect.signature(make).parameters:
        preprocessing.OneHotEncoder.__init__ = made


def _as_pandas_1(pandas: ModuleType) -> None:
    """A column of words could be given numbers, and `drop` took its axis by position."""
    with suppress(AttributeError):  # the option is new
        pandas.options.future.infer_string = False
    drop = pandas.DataFrame.drop

    @functools.wraps(drop)
    def dropping(self: object, labels: Any = None, axis: Any = 0, **options: Any) -> Any:
        return drop(self, labels, axis=axis, **options)

    pandas.DataFrame.drop = dropping


def supply_numpy() -> None:
    after_import("sklearn.preprocessing", _take_sparse)
    after_import("pandas", _as_pandas_1)
    vars(np).update(_LACKING)
    vars(time)["clock"] = time.perf_counter
    exported = (name for name in _LACKING if not hasattr(builtins, name))
    np.__all__[:] = dict.fromkeys([*np.__all__, *exported])


def withdraw_numpy() -> None:
    vars(time).pop("clock", None)
    for name in _LACKING:
        vars(np).pop(name, None)
    np.__all__[:] = [name for name in np.__all__ if name not in _LACKING]


def built_ins(is_python_2: bool) -> dict[str, Any]:
    """The built-in names that a student's module gets beside today's."""
    names: dict[str, Any] = {"xrange": range}
    if is_python_2:
        names |= {"reduce": functools.reduce, "unicode": str, "long": int}
        names |= {function.__name__: _listing(function) for function in (zip, map, filter)}
        names |= {"xrange": _whole_range, "range": _listing(_whole_range)}
    return names


def _whole_range(*ends: Any) -> range:
    """In Python 2, len(x) / batch_size was a whole number."""
    return range(*map(int, ends))


def _listing(function: Any) -> Callable[..., list[Any]]:
    def listing(*args: Any) -> list[Any]:
        return list(function(*args))

    vars(listing)["iterates"] = function
    return listing
