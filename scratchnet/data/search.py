"""Finding one data set's files in a folder or an archive, as people really have them."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from scratchnet.data import cifar, idx
from scratchnet.data.catalog import PUBLISHED
from scratchnet.data.entries import Entry, archive_entries, folder_entries
from scratchnet.errors import InputError

FORMATS = {"idx": idx.FILES, "cifar": cifar.FILES, "pickled": cifar.PICKLED_FILES}
ARCHIVE = re.compile(r"\.(zip|tgz|tar|tar\.gz|tar\.xz|tar\.bz2)$")


class MissingFilesError(InputError):
    """No place holds all the files, so a download may help."""


class NothingFoundError(MissingFilesError):
    """No place holds any of them."""


class Found(NamedTuple):
    """The files of one format that lie together, by their standard names."""

    format: str
    place: PurePosixPath
    files: dict[str, Entry]

    @property
    def missing(self) -> list[str]:
        return [name for name in FORMATS[self.format] if name not in self.files]


def standard_file_name(name: str) -> str:
    """Undo what browsers and 7-Zip do: train-images.idx3-ubyte.gz -> train-images-idx3-ubyte."""
    return name.lower().removesuffix(".gz").replace(".idx", "-idx")


def find(path: Path, name: str | None, stack: ExitStack) -> Found:
    """The files of the data set `name`, or of the only one there is. `stack` closes archives."""
    if path.is_dir():
        entries = list(folder_entries(path))
        found = _group(entries)
        for entry in entries:  # an archive counts only if it has not been unpacked
            suggested = _suggested_by(entry.name.name)
            wanted = suggested and name in (None, suggested) and ARCHIVE.search(entry.name.name)
            if wanted and all(group.missing for group in _fitting(found, suggested)):
                found += _group(archive_entries(entry.on_disk, stack), entry.name)
    else:
        entries = archive_entries(path, stack)
        found = _group(entries)

    fitting = _fitting(found, name)
    pickled = [group for group in found if group.format == "pickled"]
    complete = [group for group in fitting if not group.missing]
    if pickled and name in (None, "cifar10") and all(g.format != "cifar" for g in complete):
        raise MissingFilesError(*cifar.refuse_pickle(next(iter(pickled[0].files.values()))).args)
    if not complete:
        error = MissingFilesError if fitting else NothingFoundError
        raise error(_what_is_missing(path, name, fitting, entries))
    complete = [group for group in complete if not group.place.parts] or complete
    if len(complete) > 1:
        places = ", ".join(f"{group.place} ({group.format.upper()} files)" for group in complete)
        raise InputError(f"{path} holds several data sets: {places}. Name the folder of one.")
    return complete[0]


def _group(entries: Iterable[Entry], inside: PurePosixPath | None = None) -> list[Found]:
    groups: dict[tuple[str, PurePosixPath], dict[str, Entry]] = {}
    for entry in entries:
        name, place = standard_file_name(entry.name.name), entry.name.parent
        if standard_file_name(place.name) == name:  # unzipped into a folder of its own
            place = place.parent
        for kind, names in FORMATS.items():
            if name in names:
                key = kind, inside / place if inside else place
                groups.setdefault(key, {}).setdefault(name, entry)
    return [Found(*key, files) for key, files in groups.items()]


def _suggested_by(text: str) -> str | None:
    """The data set that the name of a folder or an archive suggests."""
    hints = {"fashion-mnist": "fashion", "mnist": "(?<![a-z])mnist", "cifar10": "cifar.?10(?!0)"}
    return next((name for name, hint in hints.items() if re.search(hint, text.lower())), None)


def _fitting(found: list[Found], name: str | None) -> list[Found]:
    """MNIST and Fashion-MNIST use the same file names, so their folders must tell them apart."""
    if name is None:
        return [group for group in found if group.format != "pickled"]
    groups = [group for group in found if group.format == PUBLISHED[name].format]
    groups = [group for group in groups if _suggested_by(str(group.place)) in (None, name)]
    named = [group for group in groups if _suggested_by(str(group.place)) and not group.missing]
    return [group for group in groups if not group.place.parts] + named if named else groups


def _what_is_missing(path: Path, name: str | None, found: list[Found], entries: list[Entry]) -> str:
    if found:
        best = min(found, key=lambda group: len(group.missing))
        return (
            f"{path / best.place} holds only part of a data set. It lacks"
            f" {', '.join(best.missing)} (zipped or not). Put all the files in one folder."
        )
    expected = {
        "idx": f"the four files of MNIST or Fashion-MNIST (such as {idx.FILES[0]}.gz)",
        "cifar": f"cifar-10-binary.tar.gz or its six batches (such as {cifar.FILES[0]})",
    }
    message = (
        f"Found no {PUBLISHED[name].title} in {path}. Expected {expected[PUBLISHED[name].format]}."
        if name
        else f"Found no data set in {path}. Expected {', or '.join(expected.values())}."
    )
    for entry in entries:
        if entry.on_disk != path and (entry.name.suffix == ".npz" or ARCHIVE.search(entry.label)):
            return f"{message} To use {entry.label}, name that file itself."
    return (
        f"{message} For your own images, use a folder of PNGs or JPEGs for each class, or an .npz."
    )
