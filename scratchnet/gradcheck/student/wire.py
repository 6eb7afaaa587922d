"""Messages between the checker and a student's process: JSON, then the bytes of the arrays.

Nothing is pickled, so reading a message cannot run code.
"""

import json
import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from scratchnet.backend import to_host
from scratchnet.gradcheck.arguments import is_array, is_numeric

MAX_BYTES = 256 * 2**20
LENGTHS = struct.Struct("<QQ")


@dataclass(frozen=True)
class Handle:
    """Stands for an object, such as a cache, that stays in the student's process."""

    number: int
    type_name: str


def encode(value: Any, keep: Callable[[Any], Handle] | None = None) -> bytes:
    """One message. `keep` is given each object that is not plain data."""
    body = bytearray()

    def pack(item: Any) -> Any:
        if (is_array(item) or isinstance(item, np.generic)) and is_numeric(item):
            array, start = to_host(item), len(body)
            body.extend(array.tobytes())
            return {"array" if is_array(item) else "scalar": [array.dtype.str, array.shape, start]}
        if item is None or isinstance(item, int | float | str):
            return item
        if isinstance(item, list):
            return [pack(part) for part in item]
        if isinstance(item, tuple):
            return {"tuple": [pack(part) for part in item]}
        if isinstance(item, dict):
            return {"dict": [[pack(key), pack(part)] for key, part in item.items()]}
        if isinstance(item, Handle):
            return {"handle": [item.number, item.type_name]}
        if keep is None:
            raise TypeError(f"Expected arrays, numbers or strings, got {type(item).__name__}.")
        return pack(keep(item))

    head = json.dumps(pack(value)).encode()
    if len(head) + len(body) > MAX_BYTES:
        raise ValueError(f"These arrays take more than {MAX_BYTES >> 20} MB. Use smaller ones.")
    return LENGTHS.pack(len(head), len(body)) + head + body


def read(stream: IO[bytes], fetch: Callable[[Handle], Any] = lambda handle: handle) -> Any:
    """The next message. Raises EOFError if the other side is gone and ValueError for nonsense."""
    head_size, body_size = LENGTHS.unpack(_exactly(stream, LENGTHS.size))
    if head_size + body_size > MAX_BYTES:
        raise ValueError("the message is too long")
    head, body = _exactly(stream, head_size), _exactly(stream, body_size)

    def unpack(item: dict[str, Any]) -> Any:
        ((tag, content),) = item.items()
        if tag == "handle":
            return fetch(Handle(*content))
        if tag in ("tuple", "dict"):
            return tuple(content) if tag == "tuple" else dict(content)
        dtype, shape, start = content
        if np.dtype(dtype).kind not in "fiub":
            raise ValueError("an array must hold real numbers")
        array = np.frombuffer(body, dtype, math.prod(shape), start).reshape(shape).copy()
        return array if tag == "array" else array[()]

    try:
        return json.loads(head, object_hook=unpack)
    except (TypeError, OverflowError, RecursionError) as error:
        raise ValueError("the message is malformed") from error


def _exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
