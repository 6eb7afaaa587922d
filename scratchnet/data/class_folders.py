"""A user's own pictures, in a folder for each class."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np

from scratchnet.data.arrays import take_split
from scratchnet.data.dataset import Dataset, hold_out
from scratchnet.data.entries import Entry, archive_entries, naming_damage
from scratchnet.data.npz import MAX_BYTES
from scratchnet.data.pictures import SUFFIXES, opened_picture, read_pixels
from scratchnet.errors import InputError

SIDE, LARGEST_KEPT_SIDE = 32, 64
"""Pictures become SIDE x SIDE, as CIFAR-10's are, unless most of them share one small size."""

MAX_FILES = 200_000
NAMED_FAULTS = 5

PARTS = {"train": "train|training", "test": "test|testing", "val": "val|valid|validation"}
PART_FOLDER = r"(.*[-_ ])?({})([-_ ]?(set|data|images))?"
SYSTEM_FILES = re.compile(r"\..*|__MACOSX|@eaDir|Thumbs\.db|desktop\.ini", re.IGNORECASE)
LAYOUT = "Put each class's pictures in a folder of its name: pets/cat/1.jpg, pets/dog/1.jpg."

Tree: TypeAlias = dict[Entry, tuple[str, ...]]
"""Pictures, each with the names of the folders that lead to it."""


class NoPicturesError(InputError):
    """The place holds no picture at all, so it may be meant as another kind of data."""


def read_class_folders(path: Path) -> Dataset:
    """If there is no test folder, a fifth of each class is held out, the same at every load."""
    with ExitStack() as stack:
        files = list(_walk(path)) if path.is_dir() else archive_entries(path, stack)
        files = [file for file in files if not _is_the_systems(file)]
        names = {file: _plain_name(file) for file in files}
        tree = {f: PurePosixPath(names[f]).parts[:-1] for f in files if _is_picture(f)}
        if not tree:
            raise NoPicturesError(f"Found no PNG or JPEG pictures in {path}. {LAYOUT}")
        train, test, test_folder = _parts(_inside_wrappers(tree), path)
        classes = _classes(train, test, path)
        used = [file for file in files if file in train or file in test]  # a tar's own order
        images = _read_all(used)

    number, folders = {name: k for k, name in enumerate(classes)}, train | test
    labels = np.array([number[folders[file][0]] for file in used], np.int64)
    by_name = np.array(sorted(range(len(used)), key=lambda k: names[used[k]]))
    if test:
        for_test = np.array([used[k] in test for k in by_name])
        chosen, origin = (by_name[~for_test], by_name[for_test]), f"its {test_folder}"
    else:
        kept, held = hold_out(labels[by_name])
        chosen, origin = (by_name[kept], by_name[held]), "a fixed fifth of each class"
        if not len(held):
            raise InputError(f"Cannot hold out test pictures: no class in {path} has two.")
    splits = [take_split(images, labels, 255, cases) for cases in chosen]
    description = (
        f"the user's pictures in {path.resolve().name}, at {images.shape[3]} x {images.shape[2]}:"
        f" {len(splits[0]):,} training and {len(splits[1]):,} test images ({origin})"
    )
    if unused := sorted(names[file] for file in files if file not in folders):
        description += f", leaving out {len(unused):,} of the files, such as {unused[0]}"
    return Dataset("pictures", splits[0], splits[1], classes, description)


def pictures_in(folder: Path) -> list[Path]:
    """The pictures in a folder and below it."""
    found = [f.on_disk for f in _walk(folder) if _is_picture(f) and not _is_the_systems(f)]
    if not found:
        raise InputError(f"Found no PNG or JPEG pictures in {folder}.")
    return found


def _is_the_systems(file: Entry) -> bool:
    return any(map(SYSTEM_FILES.fullmatch, file.name.parts))


def _plain_name(file: Entry) -> str:
    """macOS spells an accent as two characters, and on Linux a name need not be text at all."""
    text = str(file.name).encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", text)


def _is_picture(file: Entry) -> bool:
    return file.name.suffix.lower() in SUFFIXES


def _walk(root: Path) -> Iterator[Entry]:
    """Every file below `root`. Links are followed, but no folder is visited twice."""

    def refuse(error: OSError) -> None:
        if Path(error.filename).name != "lost+found":
            raise error

    visited, count = set(), 0
    for folder, subfolders, files in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not SYSTEM_FILES.fullmatch(name))
        if (count := count + len(files) + 1) > MAX_FILES:
            raise InputError(f"{root} holds more than {MAX_FILES:,} files. Name a smaller folder.")
        inside = PurePosixPath(Path(folder).relative_to(root).as_posix())
        for name in sorted(files):
            path = Path(folder, name)
            yield Entry(inside / name, str(path), path, partial(path.open, "rb"))


def _inside_wrappers(tree: Tree) -> Tree:
    """Go down through folders that hold one folder only, as unzipping leaves them."""
    tree = {file: folders for file, folders in tree.items() if folders}
    if len({f[0] for f in tree.values()}) == 1 and any(len(f) > 1 for f in tree.values()):
        return _inside_wrappers({file: folders[1:] for file, folders in tree.items()})
    return tree


def _parts(tree: Tree, path: Path) -> tuple[Tree, Tree, str]:
    """The training pictures, any test pictures, and the name of the latter's folder."""
    # A folder called train that has no subfolders is a class, beside car and bus.
    parents, found = sorted({folders[0] for folders in tree.values() if len(folders) > 1}), {}
    for part, spelling in PARTS.items():
        names = [n for n in parents if re.fullmatch(PART_FOLDER.format(spelling), n.lower())]
        if len(names) > 1:
            raise InputError(f"In {path}, both {names[0]} and {names[1]} could be the {part} set.")
        found[part] = names[0] if names else ""
    test_folder = found["test"] or found["val"]
    if not found["train"]:
        if test_folder:
            raise InputError(f"{path} has a folder {test_folder}, but none called train beside it.")
        tops = {folders[0].lower() for folders in tree.values()}
        if len(tops) > 1 and all(re.fullmatch("|".join(PARTS.values()), top) for top in tops):
            raise InputError(f"The pictures in {path} are split, but not by class. {LAYOUT}")
        return tree, {}, ""
    train, test = (
        _inside_wrappers({file: f[1:] for file, f in tree.items() if f[0] == top})
        for top in (found["train"], test_folder)
    )
    return train, test, test_folder


def _classes(train: Tree, test: Tree, path: Path) -> tuple[str, ...]:
    names = {folders[0] for folders in train.values()}
    if len(names) < 2:
        raise InputError(f"Expected two or more classes in {path}, got {sorted(names)}. {LAYOUT}")
    if unknown := {folders[0] for folders in test.values()} - names:
        raise InputError(
            f"{path} has test pictures of {min(unknown)!r}, but no training folder of that name."
        )
    numbered = all(name.isdecimal() for name in names)
    return tuple(sorted(names, key=lambda name: (int(name) if numbered else 0, name)))


def _read_all(files: list[Entry]) -> np.ndarray:
    """8-bit images (N, C, H, W), with one channel if all of them are grey."""

    def size_of(file: Any, label: str) -> tuple[int, int]:
        with opened_picture(file, label) as picture:
            return picture.size

    (width, height), count = Counter(_each(files, size_of)).most_common(1)[0]
    if 2 * count <= len(files) or max(width, height) > LARGEST_KEPT_SIDE:
        width = height = SIDE
    if (size := len(files) * 3 * height * width * 4) > MAX_BYTES:
        raise InputError(
            f"{len(files):,} pictures of {width} x {height} would take {size / 1e9:,.1f} GB of"
            f" memory, and the limit is {MAX_BYTES / 1e9:g} GB. Use fewer or smaller ones."
        )
    images, grey = np.empty((len(files), 3, height, width), np.uint8), True
    for k, pixels in enumerate(_each(files, partial(read_pixels, shape=images.shape[1:]))):
        images[k], grey = pixels, grey and bool((pixels == pixels[0]).all())
    return images[:, :1] if grey else images


def _each(files: list[Entry], read: Callable[[Any, str], Any]) -> Iterator[Any]:
    """`read` of each file. Those that cannot be read are reported together, at the end."""
    faults = []
    for entry in files:
        try:
            with naming_damage(entry.label), entry.open() as file:
                yield read(file, entry.label)
        except InputError as error:
            faults.append(f"  {error}")
    if faults:
        heading = f"{len(faults):,} of {len(files):,} pictures cannot be used. Remove or mend them."
        raise InputError("\n".join([heading, *faults[:NAMED_FAULTS]]))
