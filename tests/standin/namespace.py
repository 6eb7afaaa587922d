"""The stand-in's functions. Only names that CuPy 14 has are listed; any other is an error."""

from types import ModuleType, SimpleNamespace

import numpy as np

from tests.standin.array import counts, host_key, ndarray, require_operand, run, unwrap, wrap

# CuPy exports NumPy's own objects under these names.
SHARED = """bool bool_ broadcast_shapes complex64 complex128 complexfloating double dtype e finfo
    float16 float32 float64 floating generic iinfo index_exp inexact inf int8 int16 int32 int64
    int_ integer intp isdtype isscalar issubdtype nan ndindex newaxis number pi promote_types s_
    signedinteger single uint8 uint16 uint32 uint64 unsignedinteger"""

UFUNCS = """abs absolute add arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and
    bitwise_not bitwise_or bitwise_xor cbrt ceil conj conjugate copysign cos cosh deg2rad degrees
    divide divmod equal exp exp2 expm1 fabs float_power floor floor_divide fmax fmin fmod frexp
    greater greater_equal heaviside hypot invert isfinite isinf isnan ldexp left_shift less
    less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or
    logical_xor matmul maximum minimum mod modf multiply negative nextafter not_equal positive pow
    power rad2deg radians reciprocal remainder right_shift rint sign signbit sin sinh sqrt square
    subtract tan tanh true_divide trunc"""

# Functions by the number of leading arguments that must be device arrays.
FUNCTIONS = {
    0: """arange eye full identity indices linspace logspace ones tri tril_indices triu_indices
        zeros""",
    1: """all amax amin any argmax argmin argpartition argsort argwhere around array_split
        ascontiguousarray asfortranarray astype atleast_1d atleast_2d atleast_3d average bincount
        broadcast_arrays broadcast_to copy corrcoef count_nonzero cov cumprod cumsum diag diagonal
        diff expand_dims fill_diagonal flatnonzero flip fliplr flipud full_like gradient histogram
        hsplit imag isneginf isposinf lexsort matrix_transpose max mean median meshgrid min
        moveaxis nan_to_num nanargmax nanargmin nanmax nanmean nanmin nanstd nansum nanvar nonzero
        ones_like partition percentile permute_dims prod ptp quantile ravel real repeat reshape
        roll rollaxis rot90 round sort split squeeze std sum swapaxes tile trace transpose tril
        triu unique unravel_index var vsplit zeros_like""",
    2: """array_equal compress convolve correlate cross digitize dot extract inner isin kron outer
        searchsorted tensordot vdot""",
}
JOINS = "column_stack concat concatenate dstack hstack stack vstack"
QUESTIONS = "can_cast may_share_memory ndim result_type shape shares_memory size"
LINALG = "cholesky det eigh eigvalsh inv lstsq matrix_power norm pinv qr slogdet solve svd"


def require_arrays(name, values):
    for value in values:
        if not isinstance(value, ndarray):
            raise TypeError(f"Unsupported type {type(value)}: {name}() takes device arrays")


class ufunc:
    def __init__(self, host):
        self.host, self.name = host, host.__name__

    def __call__(self, *args, **kwargs):
        if unknown := kwargs.keys() - {"out", "dtype", "casting"}:
            raise TypeError(f"CuPy's {self.name}() takes no argument {sorted(unknown)}")
        for arg in args[: self.host.nin]:
            require_operand(arg)
        return run(self.name, self.host, args, kwargs)

    def _method(self, method, supported, args, kwargs):
        if self.name not in supported:
            raise NotImplementedError(f"`cupy.{self.name}.{method}` is not supported yet")
        require_arrays(method, args[:1])
        return run(method, getattr(self.host, method), args, kwargs)

    def reduce(self, *args, **kwargs):
        return self._method("reduce", ("add", "multiply"), args, kwargs)

    def accumulate(self, *args, **kwargs):
        return self._method("accumulate", ("add", "multiply"), args, kwargs)

    def reduceat(self, array, indices, *args, **kwargs):
        return self._method("reduceat", ("add",), (array, asarray(indices), *args), kwargs)

    def outer(self, a, b, **kwargs):
        require_arrays("outer", (a, b))
        return self._method("outer", (self.name,), (a, b), kwargs)

    def at(self, a, indices, b):
        if self.name not in ("add", "subtract", "maximum", "minimum"):
            raise NotImplementedError(f"`cupy.{self.name}.at` is not supported yet")
        require_arrays("at", (a,))
        require_operand(b)
        if a.dtype.kind == "f" if self.name == "subtract" else a.dtype.itemsize < 4:
            raise TypeError(f"cupy.{self.name}.at does not support {a.dtype}")
        counts.calls += 1
        self.host.at(unwrap(a), host_key(indices, a.shape), unwrap(b))


def function(host, arrays):
    def call(*args, **kwargs):
        require_arrays(host.__name__, args[:arrays])
        return run(host.__name__, host, args, kwargs)

    return call


def join(host):
    def call(tup, *args, **kwargs):
        require_arrays(host.__name__, tup)
        return run(host.__name__, host, (list(tup), *args), kwargs)

    return call


def question(host):
    return lambda *args: host(*unwrap(args))


def array(obj, dtype=None, copy=True, order="K", ndmin=0):
    first = obj
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if isinstance(first, ndarray):
        result = np.array(unwrap(obj), dtype, copy=copy or None, order=order, ndmin=ndmin)
        if isinstance(obj, ndarray) and result is unwrap(obj):
            return obj
        counts.calls += 1
        return wrap(result)
    counts.uploads += 1
    counts.values_up += np.size(obj)
    return wrap(np.array(obj, dtype, order=order, ndmin=ndmin))  # never shares the host's memory


def asarray(a, dtype=None, order=None):
    return array(a, dtype, copy=False, order=order or "K")


def asnumpy(a, stream=None, order="C"):
    return a.get(order=order) if isinstance(a, ndarray) else np.asarray(a, order=order)


def get_array_module(*args):
    return cupy if any(isinstance(arg, ndarray) for arg in args) else np


def _poisoned(a):
    """Fresh GPU memory holds whatever was there before, where NumPy's often holds zeros."""
    unwrap(a).fill(np.nan if a.dtype.kind in "fc" else 85)
    return a


def empty(*args, **kwargs):
    return _poisoned(function(np.empty, 0)(*args, **kwargs))


def empty_like(*args, **kwargs):
    return _poisoned(function(np.empty_like, 1)(*args, **kwargs))


def where(condition, *choices):
    require_arrays("where", (condition,))
    for choice in choices:
        require_operand(choice)
    return run("where" if choices else "nonzero", np.where, (condition, *choices), {})


def clip(a, a_min, a_max, out=None):
    require_arrays("clip", (a,))
    return a.clip(a_min, a_max, out=out)


def copyto(dst, src, casting="same_kind", where=None):
    require_arrays("copyto", (dst,))
    mask = True if where is None else where
    require_operand(src)
    require_operand(mask)
    run("copyto", np.copyto, (dst, src, casting, mask), {})


def isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    require_operand(a)
    require_operand(b)
    return run("isclose", np.isclose, (a, b, rtol, atol, equal_nan), {})


def allclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    return isclose(a, b, rtol, atol, equal_nan).all()


def einsum(subscripts, *operands, **kwargs):
    require_arrays("einsum", operands)
    return run("einsum", np.einsum, (subscripts, *operands), kwargs)


def pad(array, pad_width, mode="constant", **kwargs):
    if mode == "median":
        raise ValueError("mode 'median' is not supported")
    return function(np.pad, 1)(array, pad_width, mode, **kwargs)


def take(a, indices, axis=None, out=None):
    require_arrays("take", (a,))
    return a.take(indices, axis, out)


def _wrapped(a, indices, axis):
    require_arrays("an along-axis function", (a, indices))
    return wrap(unwrap(indices) % (a.size if axis is None else a.shape[axis]))


def take_along_axis(a, indices, axis):
    return run("take_along_axis", np.take_along_axis, (a, _wrapped(a, indices, axis), axis), {})


def put_along_axis(arr, indices, values, axis):
    require_operand(values)
    run("put_along_axis", np.put_along_axis, (arr, _wrapped(arr, indices, axis), values, axis), {})


def as_strided(x, shape=None, strides=None):
    return function(np.lib.stride_tricks.as_strided, 1)(x, shape, strides)


def sliding_window_view(x, window_shape, axis=None, *, writeable=False):
    if writeable:
        raise NotImplementedError("Writeable views are not supported.")
    if isinstance(axis, tuple | list) and (axes := [k % x.ndim for k in axis]) != sorted(axes):
        raise ValueError("CuPy sorts `axis` without reordering the window: pass it ascending")
    return function(np.lib.stride_tricks.sliding_window_view, 1)(x, window_shape, axis)


class Device:
    def __init__(self, device=None):
        self.id = device or 0

    def synchronize(self):
        counts.syncs += 1

    def use(self):
        runtime.in_use = self.id


runtime = SimpleNamespace(
    in_use=0, getDeviceCount=lambda: 2, getDeviceProperties=lambda device: {"name": b"a stand-in"}
)

cupy = ModuleType("cupy", "A strict stand-in for CuPy, for tests only.")
vars(cupy).update(
    {name: getattr(np, name) for name in SHARED.split()}
    | {name: ufunc(getattr(np, name)) for name in UFUNCS.split()}
    | {name: function(getattr(np, name), n) for n in FUNCTIONS for name in FUNCTIONS[n].split()}
    | {name: join(getattr(np, name)) for name in JOINS.split()}
    | {name: question(getattr(np, name)) for name in QUESTIONS.split()}
    | {f.__name__: f for f in (ndarray, array, asarray, asnumpy, get_array_module, empty)}
    | {f.__name__: f for f in (empty_like, where, clip, copyto, isclose, allclose, einsum, pad)}
    | {f.__name__: f for f in (take, take_along_axis, put_along_axis)},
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
