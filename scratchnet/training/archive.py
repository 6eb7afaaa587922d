"""The file format of saved models and checkpoints: an .npz of plain arrays with a JSON header."""

import json
import math
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from scratchnet.backend import Array, to_host
from scratchnet.errors import BackendError, CheckpointError, DivergedError, InputError
from scratchnet.files import atomic_write

PathLike: TypeAlias = str | os.PathLike[str]

FORMAT_VERSION = 1


def write_archive(path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write atomically. Arrays are stored from the host, so either backend can read them."""
    stored: dict[str, Any] = {name: to_host(array) for name, array in arrays.items()}
    check_finite(path, stored)
    text = json.dumps({"format": "scratchnet", "version": FORMAT_VERSION, **header})
    with atomic_write(path) as file:
        np.savez(file, header=np.array(text), **stored)


def check_finite(path: PathLike, arrays: Mapping[str, Array]) -> None:
    """Refuse arrays that `open_archive` would refuse."""
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} holds {array.dtype}, not real numbers, and cannot be saved.")
        if not np.isfinite(to_host(array)).all():
            raise DivergedError(f"{name} holds NaN or infinity, so nothing was written to {path}.")


@contextmanager
def open_archive(path: PathLike) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Read the header and the arrays. A failure while using them is reported as damage."""
    with open(path, "rb") as file:
        try:
            if not zipfile.is_zipfile(file):
                raise ValueError("it is not a complete .npz archive")
            file.seek(0)
            with np.load(file, allow_pickle=False) as archive:
                _check_sizes(archive.zip, os.path.getsize(path))
                if "header" not in archive:
                    raise ValueError("it has no scratchnet header")
                header = json.loads(archive["header"].item())
                if header["version"] > FORMAT_VERSION:
                    raise CheckpointError(
                        f"{path} comes from a newer scratchnet (format version"
                        f" {header['version']}; this one reads up to {FORMAT_VERSION})."
                        " Upgrade scratchnet to open it."
                    )
                arrays = {name: archive[name] for name in archive.files if name != "header"}
            for name, array in arrays.items():
                if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
                    raise ValueError(f"{name} does not hold finite numbers")
            yield header, arrays
        except (CheckpointError, BackendError):
            raise
        except Exception as error:  # damaged bytes can raise nearly anything in zipfile or NumPy
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
            raise CheckpointError(
                f"{path} is damaged, or is not a scratchnet file: {cause.rstrip('.')}."
                " Use another copy of it, or train again."
            ) from error


def _check_sizes(archive: zipfile.ZipFile, file_bytes: int) -> None:
    """NumPy sets aside whatever memory an array's header asks for, so look at the headers first."""
    if sum(member.file_size for member in archive.infolist()) > max(20 * file_bytes, 2**27):
        raise ValueError("it claims to unpack to more than 20 times its size")
    for member in archive.infolist():
        with archive.open(member) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if not 0 <= math.prod(shape) * dtype.itemsize <= member.file_size:
            raise ValueError(f"{member.filename} claims shape {shape}, which it does not hold")
