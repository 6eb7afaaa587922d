"""The stand-in's device array. It hides a NumPy array and is not a subclass of one."""

# ruff: noqa: SIM905

import operator
from dataclasses import dataclass

import numpy as np


@dataclass
class Counts:
    calls: int = 0
    uploads: int = 0
    downloads: int = 0
    syncs: int = 0
    values_up: int = 0
    values_down: int = 0

    def reset(self):
        self.calls = self.uploads = self.downloads = self.syncs = self.values_up = (
            self.values_down
        ) = 0


counts = Counts()

SCALARS = (bool, int, float, complex, np.number, np.bool_)

# Keywords that NumPy takes and CuPy does not: everywhere, and in particular functions.
NEVER = {"where", "initial", "like", "device", "subok", "stable", "correction", "mean"}
REFUSED = {
    "argpartition": {"kind", "order"},
    "argsort": {"order"},
    "astype": {"casting"},
    "clip": {"casting", "dtype"},
    "count_nonzero": {"keepdims"},
    "einsum": {"out", "order", "casting"},
    "indices": {"sparse"},
    "isin": {"kind"},
    "lexsort": {"axis"},
    "partition": {"kind", "order"},
    "percentile": {"weights"},
    "quantile": {"weights"},
    "sort": {"order"},
    "take": {"mode"},
    "unique": {"sorted"},
}

# These launch nothing. (Reshaping a strided array does copy, which is not counted.)
VIEWS = set(
    """as_strided atleast_1d atleast_2d atleast_3d array_split broadcast_arrays broadcast_to
    diagonal empty empty_like expand_dims flip fliplr flipud hsplit matrix_transpose moveaxis
    permute_dims ravel reshape rollaxis sliding_window_view split squeeze swapaxes transpose view
    vsplit""".split()
)

# The host must wait for these, mostly because the size of the result depends on the values.
WAITS = set(
    """argwhere bincount compress extract flatnonzero histogram nonzero sliding_window_view
    unique""".split()
)


def wrap(value):
    """Put a NumPy result on the device. Scalars become 0-d arrays."""
    if isinstance(value, tuple | list):
        items = [wrap(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else type(value)(items)
    if value is None:
        return None
    host = np.asarray(value)
    if host.dtype.kind not in "biufc" or host.dtype.char in "gG":
        raise ValueError(f"Unsupported dtype {host.dtype}")
    array = object.__new__(ndarray)
    array._host = host
    return array


def unwrap(value):
    """The NumPy arrays behind an argument. A host array is refused wherever it is."""
    if isinstance(value, ndarray):
        return value._host
    if isinstance(value, np.ndarray):
        raise TypeError(f"Unsupported type {type(value)}: a host array met a device operation")
    if type(value) in (tuple, list):
        return type(value)(unwrap(item) for item in value)
    return value


def require_operand(value):
    if not isinstance(value, (ndarray, *SCALARS)):
        raise TypeError(f"Unsupported type {type(value)}: expected a device array or a scalar")


def run(name, function, args, kwargs):
    """Call a NumPy function on device arrays, with the checks that all operations share."""
    refused = kwargs.keys() & (NEVER | REFUSED.get(name, set()))
    if refused:
        raise TypeError(f"CuPy's {name}() takes no argument {sorted(refused)}")
    counts.calls += name not in VIEWS
    counts.syncs += name in WAITS
    with np.errstate(all="ignore"):  # a GPU never warns of overflow or of division by zero
        result = function(*unwrap(args), **{key: unwrap(value) for key, value in kwargs.items()})
    for given in (kwargs.get("out"), *args):
        if isinstance(given, ndarray) and given._host is result:
            return given
    return wrap(result)


def host_index(index):
    """CuPy takes an index array from the device, or uploads one from the host or from a list."""
    if isinstance(index, ndarray):
        return index._host
    if isinstance(index, np.ndarray | list | tuple | range):
        counts.uploads += 1
        return np.asarray(index, dtype=None if np.size(index) else int)
    return index


def host_key(key, shape):
    """A subscript for NumPy, in which index arrays wrap around as they do in CuPy."""
    parts = [host_index(part) for part in (key if isinstance(key, tuple) else (key,))]
    if not any(part is ... for part in parts):
        parts.append(...)  # so that a[0, 0] is a 0-d view, not a scalar

    def axes_used(part):
        if isinstance(part, np.ndarray) and part.dtype == bool:
            return part.ndim
        return 0 if part is None or part is ... else 1

    axis, spare = 0, len(shape) - sum(map(axes_used, parts))
    for k, part in enumerate(parts):
        if isinstance(part, np.ndarray):
            counts.syncs += part.dtype == bool
            if part.dtype.kind in "iu" and spare >= 0 and shape[axis]:
                parts[k] = part.astype(np.int64) % shape[axis]
        axis += spare if part is ... else axes_used(part)
    return tuple(parts)


class ndarray:
    __slots__ = ("__weakref__", "_host")
    __hash__ = None
    __array_ufunc__ = None  # np.exp(a) raises, and `host + a` is handed to a.__radd__, which does

    def __array__(self, *args, **kwargs):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Use `.get()`.")

    def __array_function__(self, function, types, args, kwargs):
        raise TypeError(f"np.{function.__name__} was given a device array. Use xp instead of np.")

    def get(self, stream=None, order="C", out=None, blocking=True):
        counts.downloads += 1
        counts.values_down += self.size
        counts.syncs += 1
        if out is None:
            return self._host.copy(order)
        np.copyto(out, self._host, casting="no")
        return out

    def set(self, arr, stream=None):
        if not isinstance(arr, np.ndarray) or (arr.shape, arr.dtype) != (self.shape, self.dtype):
            raise TypeError("set() takes a host array of the same shape and dtype")
        counts.uploads += 1
        self._host[...] = arr

    def take(self, indices, axis=None, out=None):
        def take(a, out):
            return a.take(host_index(indices), axis, out, mode="wrap")

        return run("take", take, (self,), {"out": out})

    def __getitem__(self, key):
        key = host_key(key, self.shape)
        counts.calls += any(isinstance(part, np.ndarray) for part in key)
        return wrap(self._host[key])

    def __setitem__(self, key, value):
        if not isinstance(value, (ndarray, *SCALARS)):
            raise ValueError(f"A {type(value)} on the host cannot be used to fill a device array")
        key, value = host_key(key, self.shape), unwrap(value)
        if isinstance(value, np.ndarray) and not any(isinstance(p, np.ndarray) for p in key):
            target = self._host[key]
            if target.__array_interface__ == value.__array_interface__:
                return  # the second half of a[key] += b
            contiguous = target.flags.c_contiguous and value.flags.c_contiguous
            if contiguous and np.may_share_memory(target, value):
                raise ValueError("CuPy copies contiguous arrays with no check for this overlap")
        counts.calls += 1
        with np.errstate(all="ignore"):
            self._host[key] = value

    def __len__(self):
        return len(self._host)

    def __iter__(self):
        return (self[k] for k in range(len(self)))

    def __copy__(self):
        return self.copy()

    def __deepcopy__(self, memo):
        return self.copy()

    def __reduce__(self):
        return wrap, (self.get(),)

    @property
    def base(self):
        return wrap(self._host.base) if isinstance(self._host.base, np.ndarray) else None


def _attribute(name, convert):
    return property(lambda self: convert(getattr(self._host, name)))


def _method(name):
    return lambda *args, **kwargs: run(name, getattr(np.ndarray, name), args, kwargs)


def _download(name):
    return lambda self, *args: getattr(self.get(), name)(*args)


def _number(kind):
    def convert(self):
        if self.ndim:
            raise TypeError("Only 0-d arrays can be converted to Python scalars")
        return kind(self.get())

    return convert


def _operator(function, reflected=False):
    def apply(*args):
        for arg in args:
            require_operand(arg)
        return run(function.__name__, function, args[::-1] if reflected else args, {})

    return apply


def _fill_in_class():
    members = {}
    for name in "shape dtype ndim size itemsize nbytes strides flags".split():
        members[name] = _attribute(name, lambda value: value)
    for name in ("T", "mT", "real", "imag"):
        members[name] = _attribute(name, wrap)
    for name in """all any argmax argmin argpartition argsort astype clip compress conj conjugate
        copy cumprod cumsum diagonal dot fill flatten max mean min nonzero partition prod ravel
        repeat reshape round searchsorted sort squeeze std sum swapaxes trace transpose var
        view""".split():
        members[name] = _method(name)
    for name in ("item", "tolist", "tobytes", "__bool__", "__repr__", "__str__", "__format__"):
        members[name] = _download(name)
    for kind in (int, float, complex):
        members[f"__{kind.__name__}__"] = _number(kind)
    for name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
        members[f"__{name}__"] = _operator(getattr(operator, name))
    for name in "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split():
        members[f"__{name}__"] = _operator(getattr(operator, f"__{name}__"))
        members[f"__r{name}__"] = _operator(getattr(operator, f"__{name}__"), reflected=True)
        if name != "matmul":  # in CuPy, a @= b binds the name to a new array
            members[f"__i{name}__"] = _operator(getattr(operator, f"__i{name}__"))
    for name, member in members.items():
        setattr(ndarray, name, member)


_fill_in_class()
