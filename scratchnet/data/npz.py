"""A user's own .npz file: which array is which, and reading them without trusting the file."""

import io
import math
import re
import zipfile
from pathlib import Path
from tokenize import TokenError

import numpy as np

from scratchnet.data.arrays import Named, as_images, as_labels, take_split
from scratchnet.data.dataset import Dataset, hold_out
from scratchnet.data.entries import naming_damage, require_data
from scratchnet.errors import InputError

MAX_BYTES = 2_000_000_000  # of all the arrays that are used, as stored or as float32

# What people call their arrays, as regular expressions for names without case, - and _.
CONTENTS = {"images": "x|images?|imgs?|data|inputs?", "labels": "y|labels?|targets?"}
PARTS = {"train": "(train|training)?", "test": "test|testing", "val": "val|valid|validation"}
EXTRAS = {"classes": "classes|classnames|labelnames|targetnames", "layout": "layout"}
SPELLINGS = EXTRAS | {
    f"{part} {content}": f"({which})({what})|({what})({which})"
    for part, which in PARTS.items()
    for content, what in CONTENTS.items()
}
HOW_TO_SAVE = (
    "Save it with np.savez(file, images=..., labels=...), or with x_train, y_train, x_test and"
    " y_test."
)


def read_npz(path: Path) -> Dataset:
    """If the file has no test part, a fifth of each class is held out, the same at every load."""
    with naming_damage(str(path)), path.open("rb") as file:
        start = file.read(64)
        require_data(str(path), start)
        if not start.startswith(b"PK"):
            raise InputError(f"{path} is not an .npz file. {HOW_TO_SAVE}")
        with zipfile.ZipFile(file) as archive:
            # With a damaged length, a name or comment swallows the zip's next records unnoticed.
            if any(b"PK\1\2" in i.filename.encode() + i.comment for i in archive.infolist()):
                raise zipfile.BadZipFile("its list of arrays is garbled")
            keys = [name[:-4] for name in archive.namelist() if name.endswith(".npy")]
            roles, parts = _assign_roles(keys, path)
            arrays = _read_arrays(archive, roles, path)

    labels, classes = as_labels([arrays[f"{part} labels"] for part in parts], arrays.get("classes"))
    images, white = as_images(
        [arrays[f"{part} images"] for part in parts], [len(y) for y in labels], arrays.get("layout")
    )
    if len(parts) == 2:
        train, test = (
            take_split(x, y, scale, np.arange(len(y)))
            for x, y, scale in zip(images, labels, white, strict=True)
        )
        origin = f"its {roles[f'{parts[1]} images']}"
    else:
        train, test = (take_split(images[0], labels[0], white[0], k) for k in hold_out(labels[0]))
        origin = "a fixed fifth of each class"
        if not len(test):
            raise InputError(
                f"Cannot hold out test images from {path}: no class has more than one image."
                " Add more images, or save x_test and y_test too."
            )
    description = (
        f"the user's {path.name}: {len(train):,} training and {len(test):,} test images ({origin})"
    )
    return Dataset("npz", train, test, classes, description)


def _assign_roles(keys: list[str], path: Path) -> tuple[dict[str, str], list[str]]:
    """The key for each role, such as "test labels", and the parts: train, then any to test on."""
    if sorted(keys) == ["arr_0", "arr_1"]:  # np.savez(file, images, labels)
        return {"train images": "arr_0", "train labels": "arr_1"}, ["train"]
    roles: dict[str, str] = {}
    for key in keys:
        for role, spelling in SPELLINGS.items():
            if re.fullmatch(spelling, re.sub(r"[-_ ]", "", key.lower())):
                if role in roles:
                    raise InputError(
                        f"In {path}, both {roles[role]!r} and {key!r} could be the {role}."
                        " Save it again with only one of them."
                    )
                roles[role] = key
    given = {role.split()[0] for role in roles}
    parts = ["train", *[part for part in ("test", "val") if part in given][:1]]
    needed = [f"{part} {content}" for part in parts for content in CONTENTS]
    if missing := [role for role in needed if role not in roles]:
        raise InputError(
            f"Found no {' or '.join(missing)} among the arrays {keys[:20]} in {path}. {HOW_TO_SAVE}"
        )
    return {role: roles[role] for role in (*needed, *EXTRAS) if role in roles}, parts


def _read_arrays(archive: zipfile.ZipFile, roles: dict[str, str], path: Path) -> dict[str, Named]:
    labels = {key: f"{key!r} in {path}" for key in roles.values()}
    size = sum(_checked_size(archive, f"{key}.npy", label) for key, label in labels.items())
    if size > MAX_BYTES:
        raise InputError(
            f"The arrays in {path} would take {size / 1e9:,.1f} GB of memory, and the limit is"
            f" {MAX_BYTES / 1e9:g} GB. Save fewer or smaller images."
        )
    arrays = {}
    for role, key in roles.items():
        with archive.open(f"{key}.npy") as file:
            arrays[role] = Named(labels[key], np.lib.format.read_array(file, allow_pickle=False))
    return arrays


def _checked_size(archive: zipfile.ZipFile, member: str, label: str) -> int:
    """The memory that an array will need, from its header alone."""
    with archive.open(member) as file:
        header = io.BytesIO(file.read(1 << 14))
    try:
        if np.lib.format.read_magic(header) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(header)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(header)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError(f"The header of {label} is damaged. {HOW_TO_SAVE}") from error
    if dtype.hasobject:
        raise InputError(
            f"{label} is an object array, which is pickled, and scratchnet never unpickles. Give"
            " all images one size, and save arrays of numbers (or .astype(str) for names)."
        )
    claimed = math.prod(shape) * dtype.itemsize
    held = archive.getinfo(member).file_size - header.tell()
    if claimed != held:
        raise InputError(
            f"{label} is cut off or damaged: its header claims shape {shape}, or {claimed:,} bytes,"
            f" but it holds {held:,}. Save or copy the file again."
        )
    return max(claimed, math.prod(shape) * 4)
