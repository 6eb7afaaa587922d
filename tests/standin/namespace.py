"""The stand-in's functions. Only names that CuPy 14 has are listed; any other is an error."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from tests.standin.array import (
    Function,
    counts,
    cupy,
    host_key,
    ndarray,
    refusal,
    require_operand,
    run,
    tolerate,
    unwrap,
    upload,
    wrap,
)

# CuPy exports NumPy's own objects under these names.
SHARED = """bool bool_ broadcast_shapes complex64 complex128 complexfloating double dtype e finfo
    float16 float32 float64 floating generic iinfo index_exp inexact inf int8 int16 int32 int64
    int_ integer intp isdtype isscalar issubdtype nan ndindex newaxis number pi promote_types s_
    signedinteger single uint8 uint16 uint32 uint64 unsignedinteger byte half intc iterable long
    longlong short ubyte uint ushort"""

UFUNCS = """abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and
    bitwise_not bitwise_or bitwise_xor cbrt ceil conj conjugate copysign cos cosh deg2rad degrees
    divide divmod equal exp exp2 expm1 fabs float_power floor floor_divide fmax fmin fmod frexp
    greater greater_equal heaviside hypot invert isfinite isinf isnan ldexp left_shift less
    less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or
    logical_xor matmul maximum minimum mod modf multiply negative nextafter not_equal positive pow
    power rad2deg radians reciprocal remainder right_shift rint sign signbit sin sinh sqrt square
    subtract tan tanh true_divide trunc acos acosh asin asinh atan atan2 atanh bitwise_invert
    bitwise_left_shift bitwise_right_shift gcd lcm"""

# Functions by the number of leading arguments that must be device arrays.
FUNCTIONS = {
    0: """arange eye full identity indices linspace logspace ones tri tril_indices triu_indices
        zeros diag_indices""",
    1: """all amax amin any argmax argmin argpartition argsort argwhere around array_split
        ascontiguousarray asfortranarray astype atleast_1d atleast_2d atleast_3d average bincount
        broadcast_arrays broadcast_to copy corrcoef count_nonzero cov cumprod cumsum diag diagonal
        diff expand_dims fill_diagonal flatnonzero flip fliplr flipud full_like gradient histogram
        hsplit imag isneginf isposinf lexsort matrix_transpose max mean median meshgrid min
        moveaxis nan_to_num nanargmax nanargmin nanmax nanmean nanmin nanstd nansum nanvar nonzero
        ones_like partition percentile permute_dims prod ptp quantile ravel real repeat reshape
        roll rollaxis rot90 round sort split squeeze std sum swapaxes tile trace transpose tril
        triu unique unravel_index var vsplit zeros_like choose delete diagflat dsplit resize""",
    2: """array_equal compress convolve correlate cross digitize dot extract inner isin kron outer
        searchsorted tensordot vdot append""",
}
# The exceptions. CuPy uploads a list or a host array for the first group. For the second it needs
# only a shape and a dtype. For the third it calls a host array's own method, on the host.
UPLOADING = """append around atleast_1d atleast_2d atleast_3d average diag diagflat diff imag real
    resize round tile tril triu"""
LIKE = "empty_like full_like ones_like zeros_like"
BY_METHOD = """amax amin copy diagonal flip fliplr flipud matrix_transpose max mean min permute_dims
    prod ravel repeat reshape rot90 squeeze std sum swapaxes trace transpose var"""

JOINS = "column_stack concat concatenate dstack hstack stack vstack"
QUESTIONS = "can_cast may_share_memory ndim result_type shape shares_memory size"
LINALG = "cholesky det eigh eigvalsh inv lstsq matrix_power norm pinv qr slogdet solve svd"


def require_arrays(name: str, values: Any) -> None:
    for value in values:
        if not isinstance(value, ndarray):
            raise TypeError(f"{name}(): {refusal(value)}")


class ufunc:
    def __init__(self, host: np.ufunc) -> None:
        self.host, self.name = host, host.__name__
        self.__name__ = f"cupy_{self.name}"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if unknown := kwargs.keys() - {"out", "dtype", "casting"}:
            raise TypeError(f"CuPy's {self.name}() takes no argument {sorted(unknown)}")
        for arg in args[: self.host.nin]:
            require_operand(arg)
        return run(self.name, self.host, args, kwargs)

    def _method(self, method: str, supported: Any, args: Any, kwargs: Any) -> Any:
        if self.name not in supported:
            raise NotImplementedError(f"`cupy.{self.name}.{method}` is not supported yet")
        require_arrays(method, args[:1])
        return run(method, getattr(self.host, method), args, kwargs)

    def reduce(self, *args: Any, **kwargs: Any) -> Any:
        return self._method("reduce", ("add", "multiply"), args, kwargs)

    def accumulate(self, *args: Any, **kwargs: Any) -> Any:
        return self._method("accumulate", ("add", "multiply"), args, kwargs)

    def reduceat(self, array: Any, indices: Any, *args: Any, **kwargs: Any) -> Any:
        return self._method("reduceat", ("add",), (array, asarray(indices), *args), kwargs)

    def outer(self, a: Any, b: Any, **kwargs: Any) -> Any:
        return self._method("outer", (self.name,), (upload(a), upload(b)), kwargs)

    def at(self, a: Any, indices: Any, b: Any) -> None:
        if self.name not in ("add", "subtract", "maximum", "minimum"):
            raise NotImplementedError(f"`cupy.{self.name}.at` is not supported yet")
        require_arrays("at", (a,))
        require_operand(b)
        if a.dtype.kind == "f" if self.name == "subtract" else a.dtype.itemsize < 4:
            raise TypeError(f"cupy.{self.name}.at does not support {a.dtype}")
        counts.calls += 1
        self.host.at(unwrap(a), host_key(indices, a.shape), unwrap(b))


def function(host: Function, arrays: int) -> Function:
    name = host.__name__
    uploading, like, by_method = (name in group.split() for group in (UPLOADING, LIKE, BY_METHOD))

    def call(*args: Any, **kwargs: Any) -> Any:
        on_host = bool(args) and isinstance(args[0], np.ndarray)
        if by_method and on_host:
            tolerate(f"cupy.{name} on a host array")
            return host(*args, **kwargs)
        if uploading or (like and on_host):
            args = (*map(upload, args[:arrays]), *args[arrays:])
        require_arrays(name, args[:arrays])
        return run(name, host, args, kwargs)

    return call


def join(host: Function) -> Function:
    def call(tup: Any, *args: Any, **kwargs: Any) -> Any:
        require_arrays(host.__name__, tup)
        return run(host.__name__, host, (list(tup), *args), kwargs)

    return call


def question(host: Function) -> Function:
    return lambda *args: host(*unwrap(args))


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: int = 0,
) -> Any:
    first = obj
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, ndarray):
        if isinstance(obj, list | tuple) and not all(isinstance(p, type(obj[0])) for p in obj):
            raise TypeError("CuPy cannot make one array from GPU arrays and other things.")
        result = np.array(unwrap(obj), dtype, copy=copy or None, order=order, ndmin=ndmin)
        if isinstance(obj, ndarray) and result is unwrap(obj):
            return obj
        counts.calls += 1
        return wrap(result)
    counts.uploads += 1
    counts.values_up += np.size(obj)
    return wrap(np.array(obj, dtype, order=order, ndmin=ndmin))  # never shares the host's memory


def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool = False) -> Any:
    return array(a, dtype, copy=copy, order=order or "K")


def asnumpy(a: Any, stream: Any = None, order: Any = "C") -> Any:
    return a.get(order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def get_array_module(*args: Any) -> Any:
    return cupy if any(isinstance(arg, ndarray) for arg in args) else np


def _poisoned(a: Any) -> Any:
    """Fresh GPU memory holds whatever was there before, where NumPy's often holds zeros."""
    unwrap(a).fill(np.nan if a.dtype.kind in "fc" else 85)
    return a


def empty(*args: Any, **kwargs: Any) -> Any:
    return _poisoned(function(np.empty, 0)(*args, **kwargs))


def empty_like(*args: Any, **kwargs: Any) -> Any:
    return _poisoned(function(np.empty_like, 1)(*args, **kwargs))


def where(condition: Any, *choices: Any) -> Any:
    require_arrays("where", (condition,))
    for choice in choices:
        require_operand(choice)
    return run("where" if choices else "nonzero", np.where, (condition, *choices), {})


def clip(a: Any, a_min: Any, a_max: Any, out: Any = None) -> Any:
    require_arrays("clip", (a,))
    for bound in a_min, a_max:
        require_operand(0 if bound is None else bound)
    return a.clip(a_min, a_max, out=out)


def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = None) -> None:
    require_arrays("copyto", (dst,))
    mask = True if where is None else where
    require_operand(src)
    require_operand(mask)
    run("copyto", np.copyto, (dst, src, casting, mask), {})


def isclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Any:
    return run("isclose", np.isclose, (upload(a), upload(b), rtol, atol, equal_nan), {})


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return isclose(a, b, rtol, atol, equal_nan).all()


def einsum(subscripts: str, *operands: Any, **kwargs: Any) -> Any:
    return run("einsum", np.einsum, (subscripts, *map(upload, operands)), kwargs)


def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if mode == "median":
        raise ValueError("mode 'median' is not supported")
    return function(np.pad, 1)(array, pad_width, mode, **kwargs)


def take(a: Any, indices: Any, axis: Any = None, out: Any = None) -> Any:
    require_arrays("take", (a,))
    return a.take(indices, axis, out)


def put(a: Any, ind: Any, v: Any, mode: Any = "wrap") -> Any:
    require_arrays("put", (a,))
    a.put(ind, v, mode)


def ix_(*args: Any) -> Any:
    return run("ix_", np.ix_, [asarray(arg) for arg in args], {})


class Subscripted:
    """`r_`, `c_`, `mgrid` and `ogrid`."""

    def __init__(self, host: Any) -> None:
        self.host = host

    def __getitem__(self, key: Any) -> Any:
        parts = key if isinstance(key, tuple) else (key,)
        if self.host in (np.r_, np.c_) and any(isinstance(part, slice) for part in parts):
            raise NotImplementedError("CuPy's r_ and c_ take no slices.")
        return run("r_", lambda: self.host[unwrap(key)], (), {})


def _lacking(name: str) -> Any:
    raise AttributeError(
        f"The stand-in for CuPy has no {name!r}. CuPy lacks some of NumPy's functions, and the"
        " stand-in lacks some of CuPy's rarer ones."
    )


def _wrapped(a: Any, indices: Any, axis: Any) -> Any:
    indices = upload(indices) if isinstance(indices, np.ndarray) else indices
    require_arrays("an along-axis function", (a, indices))
    return wrap(unwrap(indices) % (a.size if axis is None else a.shape[axis]))


def take_along_axis(a: Any, indices: Any, axis: Any) -> Any:
    return run("take_along_axis", np.take_along_axis, (a, _wrapped(a, indices, axis), axis), {})


def put_along_axis(arr: Any, indices: Any, values: Any, axis: Any) -> None:
    args = arr, _wrapped(arr, indices, axis), upload(values), axis
    run("put_along_axis", np.put_along_axis, args, {})


def as_strided(x: Any, shape: Any = None, strides: Any = None) -> Any:
    return function(np.lib.stride_tricks.as_strided, 1)(x, shape, strides)


def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False
) -> Any:
    if writeable:
        raise NotImplementedError("Writeable views are not supported.")
    if isinstance(axis, tuple | list) and (axes := [k % x.ndim for k in axis]) != sorted(axes):
        raise ValueError("CuPy sorts `axis` without reordering the window: pass it ascending")
    return function(np.lib.stride_tricks.sliding_window_view, 1)(x, window_shape, axis)


class Device:
    def __init__(self, device: Any = None) -> None:
        self.id = device or 0

    def synchronize(self) -> None:
        counts.syncs += 1

    def use(self) -> None:
        runtime.in_use = self.id


runtime = SimpleNamespace(
    in_use=0, getDeviceCount=lambda: 2, getDeviceProperties=lambda device: {"name": b"a stand-in"}
)

vars(cupy).update(
    {name: getattr(np, name) for name in SHARED.split()}
    | {name: ufunc(getattr(np, name)) for name in UFUNCS.split()}
    | {name: function(getattr(np, name), n) for n in FUNCTIONS for name in FUNCTIONS[n].split()}
    | {name: join(getattr(np, name)) for name in JOINS.split()}
    | {name: question(getattr(np, name)) for name in QUESTIONS.split()}
    | {f.__name__: f for f in (ndarray, array, asarray, asnumpy, get_array_module, empty)}
    | {f.__name__: f for f in (empty_like, where, clip, copyto, isclose, allclose, einsum, pad)}
    | {f.__name__: f for f in (take, take_along_axis, put, put_along_axis, ix_)}
    | {name: Subscripted(getattr(np, name)) for name in ("r_", "c_", "mgrid", "ogrid")},
    asanyarray=asarray,
    __getattr__=_lacking,
    linalg=SimpleNamespace(**{n: function(getattr(np.linalg, n), 1) for n in LINALG.split()}),
    lib=SimpleNamespace(
        stride_tricks=SimpleNamespace(
            as_strided=as_strided, sliding_window_view=sliding_window_view
        )
    ),
    cuda=SimpleNamespace(is_available=lambda: True, Device=Device, runtime=runtime),
    counts=counts,
    __version__="14.0.0+standin",
)
